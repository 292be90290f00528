"""The log density as C callbacks for nutpie. They hold no sizes, so they are compiled once and cached on disk.

Each likelihood's kernel has a callback to itself, which the density calls by its address. So a study compiles only the
likelihoods that it has.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from refcal_bayes.arrays import Array, Floats, Ints
from refcal_bayes.engine import buffers
from refcal_bayes.engine.density import WhitenedPrior, fill_gradient, state_at, whitened_prior
from refcal_bayes.engine.posterior import BoundKernel, Posterior
from refcal_bayes.engine.sparse import Csr, as_csr, multiply_add, multiply_transposed
from refcal_bayes.engine.whitening import Whitening
from refcal_bayes.jit import digest, versioned
from refcal_bayes.private import nutpie_model

_DOUBLES = types.CPointer(types.double)
_NOT_FINITE = 3  # nutpie takes any positive status as a divergence


class _Data(NamedTuple):
    prior: WhitenedPrior
    offset: Floats
    outer: Csr
    inner: Csr
    likelihood_power: float
    kernels: Ints  # (kernel, 4): its callback's address, its groups, their width, and where its data start
    kernel_data: Ints


def compiled_model(posterior: Posterior, whitening: Whitening) -> Any:
    """Ready for `nutpie.sample`. It stores `log_prior`, `log_multipliers` and `effects`."""
    packed = [buffers.pack(kernel.data) for kernel in posterior.kernels]
    starts = np.cumsum([0, *map(len, packed)])
    kernels = [
        [_kernel_callback(kernel).address, *kernel.shape, start]
        for kernel, start in zip(posterior.kernels, starts, strict=False)
    ]
    data = _Data(
        prior=whitened_prior(posterior.prior, whitening),
        offset=posterior.offset,
        outer=as_csr(posterior.outer),
        inner=as_csr(posterior.inner),
        likelihood_power=float(posterior.likelihood_power),
        kernels=np.array(kernels, np.int64),
        kernel_data=np.concatenate(packed),
    )
    sizes = {"log_prior": 1, "log_multipliers": len(data.prior.spread), "effects": len(data.prior.log_median)}
    n_dim = sizes["log_multipliers"] + sizes["effects"] + len(data.prior.heavy_tailed)

    def initial_point(seed: int) -> Array:
        return np.random.default_rng(seed).uniform(-1, 1, n_dim)

    return nutpie_model(*_sampler_callbacks(data), buffers.pack(data), initial_point, n_dim, sizes)


# Numba cannot cache a function that closes over compiled ones. So a callback closes over a key, and finds them here.
_bodies: dict[str, Callable[..., Any]] = {}
_callbacks: dict[str, Any] = {}


def _by_key(key: str, *arguments: Any) -> Any:
    raise TypeError("Only compiled code can call this.")


@overload(_by_key, prefer_literal=True, strict=False)
def _by_key_in_numba(key: Any, *arguments: Any) -> Any:
    return _bodies[key.literal_value] if isinstance(key, types.StringLiteral) else None


def _callback(signature: Any, function: Callable[..., Any], key: str) -> Any:
    return numba.cfunc(signature, cache=True, error_model="numpy")(versioned(function, key))


def _kernel_callback(kernel: BoundKernel) -> Any:
    function = kernel.function
    key = f"{function.__name__} {digest(function.__module__)} {buffers.types_of(kernel.data)}"

    def log_likelihood(parameters: Any, gradient: Any, groups: int, width: int, address: int) -> float:
        values, by_rows = _by_key(key, numba.carray(parameters, (groups, width)), address)
        for group in range(groups):
            for column in range(width):
                gradient[group * width + column] = by_rows[group, column]
        total = 0.0
        for value in values:
            total += value
        return total

    if key not in _callbacks:
        read = buffers.reader(tuple(kernel.data))
        _bodies[key] = versioned(lambda key, *given: function(given[0], *read(given[1])), key)
        signature = types.double(_DOUBLES, _DOUBLES, types.int64, types.int64, types.int64)
        _callbacks[key] = _callback(signature, log_likelihood, key)
    return _callbacks[key]


def _kernel_call(
    typing_context: Any, callback: Any, parameters: Any, gradient: Any, groups: Any, width: Any, data: Any
) -> Any:
    """Call a `_kernel_callback`. All its arguments are given as integers, with arrays as their addresses."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        doubles, integer = ir.DoubleType().as_pointer(), ir.IntType(64)
        function_type = ir.FunctionType(ir.DoubleType(), [doubles, doubles, integer, integer, integer])
        function = builder.inttoptr(arguments[0], function_type.as_pointer())
        arrays = [builder.inttoptr(address, doubles) for address in arguments[1:3]]
        return builder.call(function, [*arrays, *arguments[3:]])

    return types.double(*[types.int64] * 6), generate


_call_kernel: Any = intrinsic(_kernel_call)


def _sampler_callbacks(example: _Data) -> tuple[Any, Any]:
    key = buffers.types_of(example)

    def density(size: int, pointer: Any, gradient_pointer: Any, log_density: Any, address: int) -> int:
        data, point = _by_key(key, address), numba.carray(pointer, size)
        gradient = numba.carray(gradient_pointer, size)
        state = state_at(point, data.prior)
        between = multiply_add(data.inner, state.effects, np.zeros(len(data.inner.start) - 1))
        parameters = multiply_add(data.outer, between, data.offset)

        by_parameters, log_likelihood, first = np.empty(len(parameters)), 0.0, 0
        for row in range(len(data.kernels)):
            callback, groups, width = data.kernels[row, 0], data.kernels[row, 1], data.kernels[row, 2]
            kernel_data = data.kernel_data[data.kernels[row, 3] :].ctypes.data
            rows, by_rows = parameters[first:].ctypes.data, by_parameters[first:].ctypes.data
            log_likelihood += _call_kernel(callback, rows, by_rows, groups, width, kernel_data)
            first += groups * width
        # Reading `parameters` here also keeps Numba from freeing it while the kernels have only its address.
        check = parameters[0]
        for index in range(len(by_parameters)):
            by_parameters[index] *= data.likelihood_power

        by_between = multiply_transposed(data.outer, by_parameters, len(between))
        by_effects = multiply_transposed(data.inner, by_between, len(state.effects))
        fill_gradient(point, data.prior, state, by_effects, gradient)
        log_density[0] = state.log_prior + data.likelihood_power * log_likelihood
        for slope in gradient:
            check += slope
        return 0 if math.isfinite(check + log_density[0]) else _NOT_FINITE

    def expand(size: int, _size_out: int, pointer: Any, stored: Any, address: int) -> int:
        prior = _by_key(key, address).prior
        state = state_at(numba.carray(pointer, size), prior)
        n_multipliers = len(prior.spread)
        stored[0] = state.log_prior
        for index in range(n_multipliers):
            stored[1 + index] = state.log_multipliers[index]
        for index in range(len(state.effects)):
            stored[1 + n_multipliers + index] = state.effects[index]
        return 0

    if key not in _callbacks:
        read = buffers.reader(example)
        _bodies[key] = versioned(lambda key, *given: read(given[0]), key)
        _callbacks[key] = (
            _callback(types.int64(types.uint64, _DOUBLES, _DOUBLES, _DOUBLES, types.int64), density, key),
            _callback(types.int64(types.uint64, types.uint64, _DOUBLES, _DOUBLES, types.int64), expand, key),
        )
    return _callbacks[key]
