"""The PyMC model as machine code for nutpie, compiled once for all studies and cached on disk.

nutpie's own route compiles for 20 seconds on every run, because it builds in the sizes and cannot
cache. Here Numba caches two C callbacks whose bodies come from the PyMC model. PyMC is imported
only when the cache misses.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import overload
from nutpie.compile_pymc import CompiledPyMCModel

from refcal_bayes.arrays import Array
from refcal_bayes.inference.design import Design
from refcal_bayes.inference.model import Evidence
from refcal_bayes.inference.sources import source_digest
from refcal_bayes.inference.sparse import as_rows
from refcal_bayes.inference.whitening import Whitening

_DOUBLES = types.CPointer(types.double)
_HEADER = 4  # 64-bit words for each array in the buffer: first byte, last byte and two sizes
_NOT_FINITE = 3  # nutpie takes any positive status as a divergence


def model_data(design: Design, evidence: Evidence, whitening: Whitening) -> dict[str, Array]:
    records: dict[str, Any] = {
        **evidence._asdict(),
        "whitening": whitening,
        "design": as_rows(design.matrix),
        "scale_map": as_rows(design.scale_map),
    }
    return {
        "offset": design.offset,
        "shapes": np.array(design.shapes),
        "log_median": design.log_median,
        "spread": design.spread,
        "n_heavy": np.array([design.n_heavy]),
        "tail_df": np.array([design.tail_df], float),
        "likelihood_power": np.array([design.likelihood_power], float),
    } | {f"{name}_{field}": array for name, record in records.items() for field, array in record._asdict().items()}


def compiled_model(arrays: dict[str, Array], on_compile: Callable[[], None]) -> CompiledPyMCModel:
    """The model with this data, ready for `nutpie.sample`. `on_compile` hears of a cache miss."""
    signature = tuple((name, array.dtype.str, array.ndim) for name, array in arrays.items())
    if signature not in _loaded:
        _loaded[signature] = _callbacks(signature, arrays, on_compile)
    density, expand = _loaded[signature]
    n_scales, n_effects = len(arrays["spread"]), len(arrays["log_median"])
    shapes = {"log_likelihood": (), "deviations": (n_scales,), "effects": (n_effects,)}
    return CompiledPyMCModel(
        compiled_logp_func=density,
        compiled_expand_func=expand,
        initial_point_func=lambda seed: np.random.default_rng(seed).uniform(-1, 1, n_scales + n_effects),
        user_data=_pack(list(arrays.values())),
        n_expanded=1 + n_scales + n_effects,
        shape_info=(list(shapes), None, list(shapes.values())),
        _n_dim=n_scales + n_effects,
        _shapes=shapes,
        _coords={},
        dims={},
        shared_data={},
        shared_var_keys={},
        logp_func=None,
        expand_func=None,
    )


_loaded: dict[tuple[tuple[str, str, int], ...], tuple[Any, Any]] = {}


def _evaluate(point: Array, data: Any) -> tuple[Array, Array, Array]:
    raise TypeError("Only compiled code can call this. `_callbacks` gives it its body.")


def _callbacks(signature: object, example: dict[str, Array], on_compile: Callable[[], None]) -> tuple[Any, Any]:
    @cache
    def body() -> Callable[..., Any]:
        on_compile()
        from refcal_bayes.inference.pymc_model import compile_model

        model, unpack = compile_model(example), _unpacker(list(example.values()))
        return lambda point, data: model(point, *unpack(data))

    overload(_evaluate, strict=False)(lambda point, data: body())

    # Numba's cache key covers the values that a function closes over, but not the code that it calls.
    key = hashlib.sha256(repr((signature, source_digest(), version("pymc"), version("pytensor"))).encode()).hexdigest()

    @numba.cfunc(types.int64(types.uint64, _DOUBLES, _DOUBLES, _DOUBLES, types.voidptr), cache=True)
    def density(size: int, point: Any, gradient: Any, log_density: Any, data: Any) -> int:
        _ = key
        value, slope, _stored = _evaluate(numba.carray(point, size), data)
        log_density[0], total = value.item(), value.item()
        for index in range(len(slope)):
            gradient[index] = slope[index]
            total += slope[index]
        return 0 if np.isfinite(total) else _NOT_FINITE

    @numba.cfunc(types.int64(types.uint64, types.uint64, _DOUBLES, _DOUBLES, types.voidptr), cache=True)
    def expand(size: int, _size_out: int, point: Any, out: Any, data: Any) -> int:
        _ = key
        for index, value in enumerate(_evaluate(numba.carray(point, size), data)[2]):
            out[index] = value
        return 0

    return density, expand


def _pack(arrays: list[Array]) -> Array:
    """All arrays in the one buffer that nutpie hands to the callbacks."""
    header, contents, start = [], [], 8 * _HEADER * len(arrays)
    for array in arrays:
        header.append([start, start + array.nbytes, array.shape[0], array.shape[-1]])
        contents.append(array.tobytes() + bytes(-array.nbytes % 8))
        start += len(contents[-1])
    return np.frombuffer(b"".join([np.array(header, np.int64).tobytes(), *contents]), np.int64).copy()


def _unpacker(arrays: list[Array]) -> Any:
    """A Numba function that undoes `_pack` for arrays of these types, without copying."""
    if not arrays:
        return numba.njit(lambda data: ())
    earlier, at = _unpacker(arrays[:-1]), _HEADER * (len(arrays) - 1)
    dtype, rank = arrays[-1].dtype.type, arrays[-1].ndim

    @numba.njit
    def unpack(data: Any) -> Any:
        header = numba.carray(data, at + _HEADER, np.int64)
        flat = numba.carray(data, header[at + 1], np.uint8)[header[at] :].view(dtype)
        return earlier(data) + (flat.reshape((header[at + 2], header[at + 3])[:rank]),)  # noqa: RUF005

    return unpack
