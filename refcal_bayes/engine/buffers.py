"""A C callback gets its data as one pointer. These pack nested tuples of arrays behind it, and read them in Numba."""

from collections.abc import Iterator
from itertools import count, islice
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from refcal_bayes.arrays import Array

_HEADER = 3  # 64-bit words for each array: its first byte, and its first and last dimension
_WORD = ir.IntType(64)


def pack(record: tuple[Any, ...]) -> Array:
    """The members are floats, arrays of one or two dimensions, and further such tuples."""
    arrays = [np.atleast_1d(leaf) for leaf in _leaves(record)]
    header, contents = [], []
    start = 8 * _HEADER * len(arrays)
    for array in arrays:
        header.append([start, array.shape[0], array.shape[-1]])
        contents.append(array.tobytes() + bytes(-array.nbytes % 8))
        start += len(contents[-1])
    return np.frombuffer(b"".join([np.array(header, np.int64).tobytes(), *contents]), np.int64).copy()


def types_of(record: tuple[Any, ...]) -> str:
    """Records with the same text can be read by the same code."""
    return " ".join(f"{np.asarray(leaf).dtype}[{np.ndim(leaf)}]" for leaf in _leaves(record))


def reader(example: tuple[Any, ...]) -> Any:
    """A Numba function from the address of a buffer to a record like this one. It copies nothing.

    It is written straight into its caller's code, which compiles far sooner than a function for each member.
    """
    record_type = _type_of(example)

    def read(typing_context: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _read(context, builder, record_type, arguments[0], count())

        return record_type(types.int64), generate

    return intrinsic(read)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for member in value:
            yield from _leaves(member)
    else:
        yield value


def _type_of(value: Any) -> Any:
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([_type_of(member) for member in value], type(value))
    entry = numba.from_dtype(np.asarray(value).dtype)
    return types.Array(entry, np.ndim(value), "C") if np.ndim(value) else entry


def _read(context: Any, builder: Any, wanted: Any, address: Any, words: Iterator[int]) -> Any:
    """The LLVM code for a value of this type. `words` are the places in the header that are still to be read."""
    if isinstance(wanted, types.BaseTuple):
        members = [_read(context, builder, member, address, words) for member in cast(Any, wanted)]
        return context.make_tuple(builder, wanted, members)
    header = builder.inttoptr(address, _WORD.as_pointer())
    start, *shape = (builder.load(builder.gep(header, [_WORD(word)])) for word in islice(words, _HEADER))
    entry = wanted.dtype if isinstance(wanted, types.Array) else wanted
    pointer = builder.inttoptr(builder.add(address, start), context.get_data_type(entry).as_pointer())
    if not isinstance(wanted, types.Array):
        return context.unpack_value(builder, entry, pointer)
    size = _WORD(context.get_abi_sizeof(context.get_data_type(entry)))
    strides = [builder.mul(shape[1], size), size][-wanted.ndim :]
    array = context.make_array(wanted)(context, builder)
    context.populate_array(
        array, data=pointer, shape=shape[: wanted.ndim], strides=strides, itemsize=size, meminfo=None
    )
    return array._getvalue()
