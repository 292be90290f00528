"""A second thread, for array work and compression while a core would be idle."""

from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from importlib.util import find_spec


def helper_thread() -> ThreadPoolExecutor:
    """Two threads that import one package at once can deadlock, so give it no work before the imports that they share.

    xarray imports Dask on first use, wherever that is installed.
    """
    if find_spec("dask"):
        import_module("dask")
    return ThreadPoolExecutor(1)
