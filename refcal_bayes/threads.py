"""Further threads, for array work and compression while a core would be idle."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec

_MOST_THREADS = 4  # each has working arrays of its own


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


def on_several_cores[Job, Result](function: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """`map`, for a function that spends its time in compiled code."""
    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, _MOST_THREADS)) as pool:
        return list(pool.map(function, jobs))
