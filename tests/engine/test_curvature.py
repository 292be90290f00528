import numpy as np
import pytest
from scipy import linalg, sparse

from refcal_bayes.engine.curvature import by_effects


@pytest.mark.parametrize("width", [5, 80])
def test_the_precision_is_exact_but_between_fine_effects_and_never_smaller(width):
    rng = np.random.default_rng(width)
    noise = rng.normal(0, 0.01, (2, width, width))
    hessian = np.eye(width) - 0.8 / width + noise + noise.mT  # a common shift is far less certain than each part
    fine, coarse = np.vstack([np.eye(width)] * 2), linalg.block_diag(*np.ones((2, width, 1)))
    matrix = np.hstack([fine, coarse])
    exact = matrix.T @ linalg.block_diag(*hessian) @ matrix
    found = by_effects([hessian], sparse.csr_array(matrix), np.ones(width + 2)).toarray()
    np.testing.assert_allclose(found[width:], exact[width:], atol=1e-10)
    assert np.linalg.eigvalsh(found - exact).min() > -1e-10
    assert np.count_nonzero(found[:width, :width]) == (width if width > 64 else width**2)


def test_a_ridge_between_loose_effects_stays_flat():
    hessian = 100 * (np.eye(80) - 0.01 * np.sign(np.random.default_rng(0).normal(size=80))[:, None] * np.ones(80))
    hessian = (hessian + hessian.T) / 2
    family_and_members = np.eye(80)[:, :3] @ np.array([[1, 1, 0, 0], [1, 0, 1, 0], [1, 0, 0, 1]])
    found = by_effects([hessian[None]], sparse.csr_array(family_and_members), np.ones(4)).toarray()
    np.testing.assert_allclose(found @ [1, -1, -1, -1], 0, atol=1e-9)
