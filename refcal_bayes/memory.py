"""A stage of a fit leaves much freed memory, in pieces or in threads where the next stage cannot use it."""

import ctypes
import sys

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's settings
_LARGE = 2**22  # bytes


def return_freed_memory() -> None:
    """To the system, which glibc does only when asked."""
    _call_glibc("malloc_trim", 0)


def never_hoard_memory() -> None:
    """For the whole process. Else each thread comes to keep up to 64 MB that it has freed, even when asked."""
    _call_glibc("mallopt", _MMAP_THRESHOLD, _LARGE)
    _call_glibc("mallopt", _TRIM_THRESHOLD, 2 * _LARGE)


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
