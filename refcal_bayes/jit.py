"""How the Numba kernels are compiled, and cached so that no cache outlives a change to their code.

Numba builds into a kernel the constants and functions that it uses, but renews the cache only when the kernel's file
changes. So each kernel is cached under a name that holds a digest of all that its module has imported.
"""

import hashlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import numba
import numpy as np
from numba.extending import is_jitted

from refcal_bayes import elementary, lanes
from refcal_bayes.private import NUMBA_WITHOUT_REFERENCE_COUNTS

# Reordering sums lets the loops over nodes vectorise. NaN and infinity keep their meaning,
# because the sampler relies on them to reject a step.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_OPTIONS: dict[str, Any] = {"fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}
_INTERNAL: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}


def kernel[F: Callable[..., Any]](function: F) -> F:
    return cast(F, numba.njit(cache=True, nogil=True, **_OPTIONS)(versioned(function)))


def part[F: Callable[..., Any]](function: F) -> F:
    """A function that only kernels call. Without a way in from Python, it compiles much sooner.

    It is compiled into its caller. Else fresh and cached code call two builds of it, which round differently.
    """
    return cast(F, numba.njit(**_INTERNAL)(versioned(function)))


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A part that cannot allocate, and so counts no references."""
    return cast(F, numba.njit(**_INTERNAL, **NUMBA_WITHOUT_REFERENCE_COUNTS)(versioned(function)))


def versioned[F: Callable[..., Any]](function: F, also: object = "") -> F:
    """Append the digest to the function's qualified name, by which Numba finds its cache and links its code.

    Every closure needs this. Numba tells functions of one name apart by a counter that starts again in each process,
    so code from the cache could otherwise call another closure than its own.
    """
    function.__qualname__ += "_" + digest(function.__module__, also)
    return function


def digest(module: str, also: object = "") -> str:
    """Of all that Numba could build into a function of this module."""
    parts = [
        *(Path(file).read_bytes() for file in (__file__, lanes.__file__, elementary.__file__)),
        repr(also).encode(),
        *_contents(sys.modules[module], set()),
    ]
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def _contents(module: ModuleType, seen: set[str]) -> Iterator[bytes]:
    """Its source and constants, and those of the modules whose compiled functions it can call."""
    if module.__name__ in seen:
        return
    seen.add(module.__name__)
    yield Path(str(module.__file__)).read_bytes()
    package = module.__name__.partition(".")[0]
    for name, value in sorted(vars(module).items()):
        if is_jitted(value):
            yield from _contents(sys.modules[value.__module__], seen)
        elif isinstance(value, ModuleType) and value.__name__.startswith(f"{package}."):
            yield from _contents(value, seen)
        elif not name.startswith("__") and (constant := _as_constant(value)) is not None:
            yield f"{name}={constant}".encode()


def _as_constant(value: object) -> str | None:
    """The text of a value that Numba can freeze into code. For a named tuple's class, that is its fields."""
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{value.tolist()}"
    if isinstance(value, tuple):
        return repr([_as_constant(member) for member in value])
    if isinstance(value, type) and issubclass(value, tuple):
        return repr(getattr(value, "_fields", ()))
    return repr(value) if isinstance(value, int | float | str | np.generic) else None
