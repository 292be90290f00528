"""The curvature and its factor, against dense linear algebra."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg

import refcal_bayes as rb
from refcal_bayes.engine.curvature import curvature_at, structure_of
from refcal_bayes.engine.factor import factored, pivots, solved_backwards, solved_forwards, tiers_of
from refcal_bayes.engine.posterior import BoundKernel
from refcal_bayes.model.model import prepare_model


def dense(block_places, blocks, size):
    total = np.zeros((size, size))
    for places, matrix in zip(block_places, blocks, strict=True):
        total[np.ix_(places, places)] += matrix
    return total


@pytest.mark.parametrize("tier_start", [[0, 30], [0, 1, 2, 9, 10, 22, 30], range(31)])
def test_the_factor_is_cholesky_s_however_the_tiers_are_cut(tier_start):
    rng = np.random.default_rng(0)
    roots = [rng.normal(size=(3, size)) for size in rng.integers(1, 8, 12)]
    places = [np.sort(rng.choice(30, root.shape[1], replace=False)) for root in roots]
    blocks = [root.T @ root for root in roots]
    diagonal, right = rng.uniform(0.1, 2, 30), rng.normal(size=(30, 2))
    upper = np.linalg.cholesky(dense(places, blocks, 30) + np.diag(diagonal), upper=True)
    factor = factored(tiers_of(places, np.array(tier_start)), blocks, diagonal)
    np.testing.assert_allclose(pivots(factor), upper.diagonal())
    np.testing.assert_allclose(solved_backwards(factor, right), np.linalg.solve(upper, right))
    np.testing.assert_allclose(solved_forwards(factor, right), np.linalg.solve(upper.T, right))


def test_many_branches_are_not_held_at_once():
    """Like models, each with two tiers of its own, over the effects of many benchmarks."""
    models, shared = 50, 300
    places = [np.r_[model, models + model, 2 * models + np.arange(shared)] for model in range(models)]
    tiers = tiers_of(places, np.r_[: 2 * models + 1, 2 * models + shared])
    arguments = tiers, [np.eye(2 + shared)] * models, np.ones(2 * models + shared)
    factored(*arguments)
    tracemalloc.start()
    factored(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * 8 * shared**2


def test_the_curvature_of_a_quadratic_is_exact():
    study = rb.read_outcomes(rb.simulate(models=3, benchmarks=2, items=60).outcomes)
    posterior = prepare_model(study, rb.load_spec()).posterior

    def quadratic(rows):
        """Of -(sum of squares + square of the sum) / 2 in each group."""
        return None, -rows - rows.sum(axis=1, keepdims=True)

    posterior = replace(posterior, kernels=tuple(BoundKernel(quadratic, each.shape, ()) for each in posterior.kernels))
    widths = [each.shape[1] for each in posterior.kernels for _ in range(each.shape[0])]
    structure = structure_of(posterior)
    matrix = posterior.matrix.toarray()[:, structure.order]
    exact = matrix.T @ linalg.block_diag(*(np.eye(width) + 1 for width in widths)) @ matrix
    blocks = curvature_at(np.zeros(len(exact)), posterior, structure)
    np.testing.assert_allclose(
        dense([reach.places for reach in structure.reaches], blocks, len(exact)), exact, atol=1e-6
    )
