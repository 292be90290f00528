"""How the Numba kernels are compiled.

Numba renews a kernel's cache when the kernel's own file changes. After editing an `inlined` part,
touch the files of the kernels that call it.
"""

from collections.abc import Callable
from typing import Any, cast

import numba

# Reordering sums lets the loops over nodes vectorise. NaN and infinity keep their meaning,
# because the sampler relies on them to reject a step.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel[F: Callable[..., Any]](function: F) -> F:
    return cast(F, numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function))


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A part of a kernel, compiled into its caller. It cannot allocate, and so counts no references."""
    options: dict[str, Any] = {"forceinline": True, "_nrt": False}
    return cast(F, numba.njit(fastmath=_FAST_MATH, error_model="numpy", **options)(function))
