"""A C callback gets its data as one pointer. These pack nested tuples of arrays behind it, and read them in Numba."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from refcal_bayes.arrays import Array

_HEADER = 3  # 64-bit words for each array: its first byte, and its first and last dimension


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
    """A Numba function from the address of a buffer to a record like this one. It copies nothing."""
    return _reader(example, count(0, _HEADER))


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for member in value:
            yield from _leaves(member)
    else:
        yield value


def _reader(example: Any, header_places: Iterator[int]) -> Any:
    if not isinstance(example, tuple):
        return _leaf_reader(np.asarray(example), next(header_places))
    members = numba.njit(lambda address: ())
    for member in example:
        members = _appending(members, _reader(member, header_places))
    record_type = type(example)
    return members if record_type is tuple else numba.njit(lambda address: record_type(*members(address)))


def _appending(earlier: Any, last: Any) -> Any:
    return numba.njit(lambda address: earlier(address) + (last(address),))  # noqa: RUF005 (Numba cannot unpack here)


def _leaf_reader(example: Array, place: int) -> Any:
    dtype, rank = example.dtype.type, example.ndim

    @numba.njit
    def read(address: int) -> Any:
        header = numba.carray(_pointer(address), place + _HEADER, np.int64)
        start = _pointer(address + header[place])
        if rank == 0:
            return numba.carray(start, 1, dtype)[0]
        return numba.carray(start, (header[place + 1], header[place + 2])[:rank], dtype)

    return read


def _as_pointer(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(numba.types.voidptr))

    return numba.types.voidptr(address), generate


_pointer: Any = intrinsic(_as_pointer)
