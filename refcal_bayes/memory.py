"""A stage of a fit leaves much freed memory, in pieces or in threads where the next stage cannot use it."""

import ctypes
import sys


def return_freed_memory() -> None:
    """To the system, which glibc does only when asked."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
