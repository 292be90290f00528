"""A second thread, for array work and compression while a core would be idle."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec


@contextmanager
def helper_thread(*packages: str) -> Iterator[ThreadPoolExecutor]:
    """Its jobs must write no file, since after an error or Ctrl-C nothing waits for them.

    Two threads that import at once can deadlock. So name the `packages` that its jobs would import, if installed.
    """
    for package in filter(find_spec, packages):
        import_module(package)
    helper = ThreadPoolExecutor(1)
    try:
        yield helper
    finally:
        helper.shutdown(wait=False, cancel_futures=True)
