"""Sparse products and triangular solves in Numba, on matrices held as three plain arrays."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.jit import kernel


class Rows(NamedTuple):
    """Compressed sparse rows. Unsigned indices spare Numba its test for negative ones."""

    start: Ints
    column: Ints
    value: Floats


def as_rows(matrix: sparse.sparray) -> Rows:
    csr = sparse.csr_array(matrix)
    csr.sort_indices()
    return Rows(csr.indptr.astype(np.uint64), csr.indices.astype(np.uint32), csr.data.astype(float))


@kernel
def multiply(vector: Floats, start: Ints, column: Ints, value: Floats) -> Floats:
    result = np.empty(len(start) - 1)
    for row in range(len(result)):
        total = 0.0
        for entry in range(start[row], start[row + 1]):
            total += value[entry] * vector[column[entry]]
        result[row] = total
    return result


@kernel
def multiply_transposed(vector: Floats, like: Floats, start: Ints, column: Ints, value: Floats) -> Floats:
    result = np.zeros(len(like))
    for row in range(len(vector)):
        weight = vector[row]
        for entry in range(start[row], start[row + 1]):
            result[column[entry]] += value[entry] * weight
    return result


@kernel
def substitute(right: Floats, diagonal: Floats, order: Ints, start: Ints, column: Ints, value: Floats) -> Floats:
    """Solve (diagonal + matrix) x = right, where each row refers only to those before it in `order`."""
    result = np.empty(len(right))
    for row in order:
        total = right[row]
        for entry in range(start[row], start[row + 1]):
            total -= value[entry] * result[column[entry]]
        result[row] = total / diagonal[row]
    return result


@kernel
def substitute_transposed(
    right: Floats, diagonal: Floats, order: Ints, start: Ints, column: Ints, value: Floats
) -> Floats:
    result = right.copy()
    for row in order[::-1]:
        solved = result[row] = result[row] / diagonal[row]
        for entry in range(start[row], start[row + 1]):
            result[column[entry]] -= value[entry] * solved
    return result
