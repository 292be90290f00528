"""A likelihood as an observed PyMC variable, whose density comes from the likelihood's Numba kernel."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.raise_op import CheckAndRaise
from scipy import sparse

from refcal_bayes.arrays import Array, Floats
from refcal_bayes.jit import digest
from refcal_bayes.likelihoods.interface import Likelihood
from refcal_bayes.private import link_to_numba

_require_even_weights = CheckAndRaise(ValueError, "The kernel gives the gradient of the total log-likelihood only.")
_require_same_data = CheckAndRaise(ValueError, "The kernel holds these outcomes. For others, call pymc_model again.")


class KernelOp(Op):
    """From `rows` and the kernel's data to its vector of log-likelihoods, and the gradient of their sum."""

    __props__ = ("kernel_name",)

    def __init__(self, kernel: Callable[..., tuple[Floats, Floats]]) -> None:
        self.kernel, self.kernel_name = kernel, kernel.__name__

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, [pt.as_tensor(value) for value in inputs], [pt.dvector(), pt.dmatrix()])

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: list[list[Any]]) -> None:
        output_storage[0][0], output_storage[1][0] = self.kernel(*inputs)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[position == 0] * 2 for position in range(len(node.inputs))]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        (values, gradient), weights = outputs, cotangents[0]
        weight = weights[pt.argmax(abs(weights))]
        is_uneven = abs((weights - weight) * values) > 1e-6 * abs(weight * values)
        return [_require_even_weights(weight, ~is_uneven.any()) * gradient, *(disconnected_type() for _ in inputs[1:])]


link_to_numba(KernelOp, lambda op: op.kernel, lambda op: int(digest(op.kernel.__module__), 16))


def times(matrix: sparse.csr_array, vector: Any) -> Any:
    """By indexing, since some of PyTensor's rewrites fail on its sparse constants."""
    entries = matrix.tocoo()
    return pt.zeros(matrix.shape[0])[entries.row].inc(entries.data * vector[entries.col])


def observe(likelihood: Likelihood, rows: Any) -> None:
    """Add its variable to the model at hand. The log density has one value for each unit along the first axis."""
    kernel, observed = likelihood.kernel, likelihood.observed
    data, unit = observed.to_numpy(), ",".join(map(str, observed.dims[1:]))
    shares = likelihood.priors.likelihood_power * likelihood.unit_shares

    def log_density(value: Any, rows: Any, _unit: Any) -> Any:
        values, _ = KernelOp(kernel.function)(rows.reshape(kernel.shape), *kernel.data)  # type: ignore[misc]
        return _require_same_data(times(shares, values), pt.eq(value, data).all())

    def draw(rows: Floats, _unit: Floats, rng: np.random.Generator, size: object) -> Array:
        return likelihood.simulate(np.ascontiguousarray(rows).reshape(kernel.shape), rng)

    pm.CustomDist(
        likelihood.name,
        rows,
        np.zeros(data.shape[1:]),  # PyTensor takes the shape of one unit from an input
        logp=log_density,
        random=draw,
        signature=f"(group,row),({unit})->({unit})",
        dtype="int64" if data.dtype.kind == "i" else "float64",
        class_name=type(likelihood).__name__,
        observed=data,
        dims=observed.dims,
    )
