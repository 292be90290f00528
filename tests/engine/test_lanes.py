import numba
import numpy as np

from refcal_bayes.lanes import WIDTH, in_lanes, powers, summed


@numba.njit
def mixed(values, out):
    blocks, result, total = in_lanes(values), in_lanes(out), 0.0
    for k in range(len(result)):
        result[k] = (2 - blocks[0, k]) / (blocks[1, k] + 0.5) * powers(0.9) - blocks[0, k]
        total += result[k]
    return summed(total)


def test_blocks_compute_as_numpy_does_wherever_they_start():
    values = np.random.default_rng(0).random(6 * WIDTH + 1)[1:].reshape(2, -1)
    expected = (2 - values[0]) / (values[1] + 0.5) * 0.9 ** (np.arange(3 * WIDTH) % WIDTH) - values[0]
    total = mixed(values, out := np.empty(3 * WIDTH))
    np.testing.assert_allclose([*out, total], [*expected, expected.sum()], atol=1e-12)
