"""Sparse products and triangular solves in Numba."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.jit import part


class Csr(NamedTuple):
    """Compressed sparse rows. Unsigned indices spare Numba its test for negative ones."""

    start: Ints
    column: Ints
    value: Floats


def as_csr(matrix: sparse.sparray | Floats) -> Csr:
    csr = sparse.csr_array(matrix)
    csr.sort_indices()
    return Csr(csr.indptr.astype(np.uint64), csr.indices.astype(np.uint32), csr.data.astype(float))


@part
def multiply_add(matrix: Csr, vector: Floats, offset: Floats) -> Floats:
    start, column, value = matrix
    result = np.empty(len(offset))
    for row in range(len(result)):
        total = offset[row]
        for entry in range(start[row], start[row + 1]):
            total += value[entry] * vector[column[entry]]
        result[row] = total
    return result


@part
def multiply_transposed(matrix: Csr, vector: Floats, n_columns: int) -> Floats:
    start, column, value = matrix
    result = np.zeros(n_columns)
    for row in range(len(vector)):
        weight = vector[row]
        for entry in range(start[row], start[row + 1]):
            result[column[entry]] += value[entry] * weight
    return result


@part
def substitute(matrix: Csr, diagonal: Floats, order: Ints, right: Floats) -> None:
    """Solve (diagonal + matrix) x = right in place, where each row refers only to those before it in `order`."""
    start, column, value = matrix
    for row in order:
        total = right[row]
        for entry in range(start[row], start[row + 1]):
            total -= value[entry] * right[column[entry]]
        right[row] = total / diagonal[row]


@part
def substitute_transposed(matrix: Csr, diagonal: Floats, order: Ints, right: Floats) -> None:
    start, column, value = matrix
    for position in range(len(order) - 1, -1, -1):
        row = order[position]
        solved = right[row] = right[row] / diagonal[row]
        for entry in range(start[row], start[row + 1]):
            right[column[entry]] -= value[entry] * solved
