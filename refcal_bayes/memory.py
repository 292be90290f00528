"""Reading a large table leaves much freed memory in pieces too small for the arrays of a fit."""

import ctypes
import sys


def return_freed_memory() -> None:
    """To the system, which glibc does only when asked."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
