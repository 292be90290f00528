"""How sharply the likelihood bends, by its parameters and by the effects behind them."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.engine.posterior import BoundKernel

_NUDGE = 1e-3
_WIDE = 64  # parameters in a group, past which their many weak links would fill the factor of the precision
_WEAK_LINK = 0.15
_LOOSE = 20  # the data's precision of an effect, over its prior's


def group_hessians(kernel: BoundKernel, rows: Floats) -> Floats:
    """The negative Hessian of each group, made positive. Groups are independent, so all are probed at once."""
    gradient = kernel(rows)[1]
    changes = [gradient - kernel(rows + _NUDGE * unit)[1] for unit in np.eye(rows.shape[1])]
    hessian = np.stack(changes, axis=1) / _NUDGE
    values, vectors = np.linalg.eigh(0.5 * (hessian + hessian.mT))
    positive = (vectors * np.maximum(values, 0)[:, None]) @ vectors.mT
    return np.where(np.abs(positive) < 1e-8, 0, positive)


def by_effects(hessians: Sequence[Floats], matrix: sparse.csr_array, prior_variance: Floats) -> sparse.csr_array:
    """M' H M, or for wide groups a sparser matrix that is no smaller.

    Weak links add up for an effect that moves many of a group's parameters, and so it keeps them all.
    So does one with a loose prior, since only the exact curvature leaves flat a ridge along which it trades off
    against others. The rest are *fine* effects, between which weak links make little difference.
    """
    widths = _widths(hessians)
    groups = sparse.csr_array((np.ones(widths.sum()), np.arange(widths.sum()), np.r_[0, widths.cumsum()]))
    diagonal = np.concatenate([np.diagonal(hessian, axis1=1, axis2=2) for hessian in hessians], axis=None)
    is_loose = (matrix.power(2).T @ diagonal) * prior_variance > _LOOSE
    is_fine = ((groups @ (matrix != 0)).max(axis=0).toarray() <= 1) & ~is_loose
    fine = matrix @ sparse.diags_array(1.0 * is_fine)
    coarse = matrix @ sparse.diags_array(1.0 * ~is_fine)
    by_coarse = _blocks(hessians) @ coarse
    across = fine.T @ by_coarse
    within = fine.T @ (_blocks([_without_weak_links(hessian) for hessian in hessians]) @ fine)
    return sparse.csr_array(within + across + across.T + coarse.T @ by_coarse)


def _without_weak_links(hessian: Floats) -> Floats:
    """The diagonal grows by as much as the links could have added in any direction."""
    if hessian.shape[1] <= _WIDE:
        return hessian
    diagonal = np.diagonal(hessian, axis1=1, axis2=2)
    links = hessian / np.sqrt(diagonal[:, None] * diagonal[..., None]).clip(1e-12)
    is_weak = np.abs(links) < _WEAK_LINK
    growth = np.linalg.eigvalsh(links * is_weak)[:, -1:]
    return np.asarray(hessian * ~is_weak + (growth * diagonal)[:, None] * np.eye(hessian.shape[1]))


def _blocks(stacks: Sequence[Floats]) -> sparse.csr_array:
    """The block-diagonal matrix of all groups."""
    sides = [sparse.csr_array(stack.reshape(-1, stack.shape[1])) for stack in stacks]
    widths = _widths(stacks)
    first_column = np.repeat(widths.cumsum() - widths, widths)
    sizes = np.concatenate([np.diff(side.indptr) for side in sides])
    columns = np.concatenate([side.indices for side in sides]) + np.repeat(first_column, sizes)
    values = np.concatenate([side.data for side in sides])
    return sparse.csr_array((values, columns, np.r_[0, sizes.cumsum()]), shape=(widths.sum(),) * 2)


def _widths(stacks: Sequence[Floats]) -> Ints:
    return np.concatenate([np.full(len(stack), stack.shape[1]) for stack in stacks])
