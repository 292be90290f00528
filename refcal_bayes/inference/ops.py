"""The Numba kernels as differentiable PyTensor operations."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import Op
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key

from refcal_bayes.inference import chains, likelihood, scores, sparse
from refcal_bayes.inference.sources import source_digest

# PyTensor caches compiled graphs on disk, and must not reuse one after a kernel has changed.
_KERNEL_VERSION = int(source_digest()[:12], 16)


class _KernelOp(Op):
    """The leading `n_varying` inputs depend on the parameters. The rest are data."""

    __props__ = ()
    kernel: ClassVar[Callable[..., Any]]
    n_varying: ClassVar[int] = 1
    output_ranks: ClassVar[tuple[int, ...]] = (1,)

    def make_node(self, *inputs: Any) -> Apply:
        outputs = [pt.tensor(dtype="float64", shape=(None,) * rank) for rank in self.output_ranks]
        return Apply(self, [pt.as_tensor(value) for value in inputs], outputs)

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: list[list[Any]]) -> None:
        results = type(self).kernel(*inputs)
        for storage, result in zip(output_storage, results if len(node.outputs) > 1 else [results], strict=True):
            storage[0] = np.asarray(result)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[index < self.n_varying] * len(node.outputs) for index in range(len(node.inputs))]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Variable]:
        gradients = self.gradients(inputs, outputs, cotangents[0])
        return gradients + [disconnected_type() for _ in inputs[self.n_varying :]]

    def gradients(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangent: Any) -> list[Any]:
        raise TypeError(f"{self} is only used within gradients, and has none of its own.")


class MultiplyTransposed(_KernelOp):
    kernel = sparse.multiply_transposed


class Multiply(_KernelOp):
    kernel = sparse.multiply

    def gradients(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangent: Any) -> list[Any]:
        return [MultiplyTransposed()(cotangent, *inputs)]


class SubstituteTransposed(_KernelOp):
    kernel = sparse.substitute_transposed


class Substitute(_KernelOp):
    kernel = sparse.substitute
    n_varying = 2

    def gradients(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangent: Any) -> list[Any]:
        by_right: Any = SubstituteTransposed()(cotangent, *inputs[1:])
        return [by_right, -by_right * outputs[0]]


class _Likelihood(_KernelOp):
    output_ranks = (1, 2)

    def gradients(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangent: Any) -> list[Any]:
        return [cotangent[:, None] * outputs[1]]


class ItemLikelihood(_Likelihood):
    kernel = likelihood.log_likelihood


class ChainLikelihood(_Likelihood):
    kernel = chains.chain_likelihood


class ScoreLikelihood(_Likelihood):
    kernel = scores.score_likelihood


@register_funcify_default_op_cache_key(_KernelOp)
def _compile(op: _KernelOp, **_: Any) -> tuple[Callable[..., Any], int]:
    return type(op).kernel, _KERNEL_VERSION
