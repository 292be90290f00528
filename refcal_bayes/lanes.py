"""A Numba type for 32 numbers that are computed on at once, in the processor's vector registers.

Numba vectorises plain loops too, but a loop over a few dozen numbers spends most of its time starting and ending.
`in_lanes` views an array's last axis in blocks of 32. A block then takes + - * / like a number.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable

WIDTH = 32
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_FLAGS = ("reassoc", "contract", "arcp", "nsz")

type Block = Any
type Lanes = Any  # an array of blocks


class _Block(types.Type):
    def can_convert_from(self, typing_context: Any, other: Any) -> Any:
        """A number stands for a block that is filled with it."""
        return typing_context.can_convert(other, types.float64) if isinstance(other, types.Float) else None

    def unify(self, typing_context: Any, other: Any) -> Any:
        return self if isinstance(other, types.Float) else None


_BLOCK = _Block("block")


@register_model(_Block)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, block: Any) -> None:
        super().__init__(manager, block, _VECTOR)


def _repeated(builder: Any, number: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, count)(None), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, count)(None))


@lower_cast(types.Number, _Block)
def _filled(context: Any, builder: Any, source: Any, target: Any, number: Any) -> Any:
    return _repeated(builder, context.cast(builder, number, source, types.float64), WIDTH)


def _define(operators: list[Callable[..., Any]], instruction: str) -> None:
    def typer(context: Any) -> Any:
        return lambda left, right: _BLOCK if _BLOCK in (left, right) else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        blocks = (context.cast(builder, *pair, _BLOCK) for pair in zip(values, signature.args, strict=True))
        return getattr(builder, instruction)(*blocks, flags=_FLAGS)

    for each in operators:
        type_callable(each)(typer)
        for operands in ((_Block, _Block), (_Block, types.Number), (types.Number, _Block)):
            lower_builtin(each, *operands)(generate)


_define([operator.add, operator.iadd], "fadd")
_define([operator.sub, operator.isub], "fsub")
_define([operator.mul, operator.imul], "fmul")
_define([operator.truediv], "fdiv")


def _in_lanes(typing_context: Any, array: Any) -> Any:
    """A view of a C-ordered array of floats, whose last axis is a multiple of WIDTH."""
    blocks = types.Array(_BLOCK, array.ndim, "C", aligned=False)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source, view = (
            context.make_array(array)(context, builder, values[0]),
            context.make_array(blocks)(context, builder),
        )
        *shape, last = cgutils.unpack_tuple(builder, source.shape)
        *strides, _ = cgutils.unpack_tuple(builder, source.strides)
        context.populate_array(
            view,
            data=builder.bitcast(source.data, _VECTOR.as_pointer()),
            shape=[*shape, builder.udiv(last, last.type(WIDTH))],
            strides=[*strides, last.type(8 * WIDTH)],
            itemsize=last.type(8 * WIDTH),
            meminfo=source.meminfo,
        )
        return impl_ret_borrowed(context, builder, blocks, view._getvalue())

    return (blocks(array), generate) if (array.dtype, array.layout) == (types.float64, "C") else None


def _summed(typing_context: Any, block: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), _VECTOR])
        reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{WIDTH}f64")
        return builder.call(reduce, [ir.DoubleType()(-0.0), values[0]], fastmath=_FLAGS)

    return types.float64(_BLOCK), generate


def _largest(typing_context: Any, block: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (rest,) = values
        while (count := rest.type.count // 2) > 0:
            halves = (ir.VectorType(cgutils.int32_t, count)([*range(at, at + count)]) for at in (0, count))
            first, second = map(partial(builder.shuffle_vector, rest, rest), halves)
            rest = builder.select(builder.fcmp_ordered(">", first, second), first, second)
        return builder.extract_element(rest, cgutils.int32_t(0))

    return types.float64(_BLOCK), generate


def _powers(typing_context: Any, base: Any) -> Any:
    """The block of 1, base, base² and so on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # Doubling the vector each time takes far fewer products than working on all its lanes.
        result, square = ir.VectorType(ir.DoubleType(), 1)([1.0]), values[0]
        while (count := result.type.count) < WIDTH:
            higher = builder.fmul(result, _repeated(builder, square, count))
            both = ir.VectorType(cgutils.int32_t, 2 * count)([*range(2 * count)])
            result, square = builder.shuffle_vector(result, higher, both), builder.fmul(square, square)
        return result

    return _BLOCK(types.float64), generate


in_lanes: Any = intrinsic(_in_lanes)
summed: Any = intrinsic(_summed)
largest: Any = intrinsic(_largest)
powers: Any = intrinsic(_powers)
