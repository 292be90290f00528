"""`exp` and `log` for kernels, to 13 digits. Unlike the C library's, they run in vector registers.

Each takes a number or a block of `lanes`. NaN stays NaN, and the other ends of the range are cut off.
"""

import math
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_MOST_EXPONENT = 700.0
_FRACTION_BITS, _BIAS = 52, 1023
_ONE, _ROOT_HALF = 0x3FF0000000000000, 0x3FE6A09E667F3BCD  # as bits
_LOW_BITS_ARE_WHOLE = 2.0**_FRACTION_BITS


def _like(value: Any, entry: Any) -> Any:
    return ir.VectorType(entry, value.type.count) if isinstance(value.type, ir.VectorType) else entry


def _series(builder: Any, coefficients: Sequence[float], x: Any) -> Any:
    """The lowest power comes first."""
    total = x.type(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = builder.fadd(builder.fmul(total, x), x.type(coefficient))
    return total


def _exp(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """2ⁿ times a series in what is left."""
    (x,), real, word = values, values[0].type, _like(values[0], ir.IntType(64))
    for comparison, limit in (("<", real(-_MOST_EXPONENT)), (">", real(_MOST_EXPONENT))):
        x = builder.select(builder.fcmp_ordered(comparison, x, limit), limit, x)
    name = f"llvm.rint.{f'v{real.count}' if isinstance(real, ir.VectorType) else ''}f64"
    rounded = cgutils.get_or_insert_function(builder.module, ir.FunctionType(real, [real]), name)
    n = builder.call(rounded, [builder.fmul(x, real(1 / math.log(2)))])
    left = builder.fsub(x, builder.fmul(n, real(math.log(2))))
    exponent = builder.bitcast(builder.fadd(n, real(_LOW_BITS_ARE_WHOLE + _BIAS)), word)
    power = builder.bitcast(builder.shl(exponent, word(_FRACTION_BITS)), real)
    return builder.fmul(power, _series(builder, [1 / math.factorial(k) for k in range(12)], left))


def _log(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Of 2ⁿ m, with m within a factor √2 of 1. The logarithm of m is 2 artanh((m − 1) / (m + 1))."""
    (x,), real, word = values, values[0].type, _like(values[0], ir.IntType(64))
    bits = builder.add(builder.bitcast(x, word), word(_ONE - _ROOT_HALF))
    exponent = builder.sub(builder.lshr(bits, word(_FRACTION_BITS)), word(_BIAS))
    n = builder.sitofp(builder.trunc(exponent, _like(x, ir.IntType(32))), real)
    m = builder.bitcast(builder.add(builder.and_(bits, word(2**_FRACTION_BITS - 1)), word(_ROOT_HALF)), real)
    s = builder.fdiv(builder.fsub(m, real(1.0)), builder.fadd(m, real(1.0)))
    of_m = builder.fmul(s, _series(builder, [2 / k for k in range(1, 17, 2)], builder.fmul(s, s)))
    result = builder.fadd(builder.fmul(n, real(math.log(2))), of_m)
    return builder.fadd(result, builder.fmul(x, real(0.0)))  # which passes on a NaN


def _typed(generate: Any) -> Any:
    def typer(typing_context: Any, value: Any) -> Any:
        kind = types.float64 if isinstance(value, types.Number) else value
        return kind(kind), generate

    return intrinsic(typer)


exp: Any = _typed(_exp)
log: Any = _typed(_log)
