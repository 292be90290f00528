import numba
import numpy as np

from refcal_bayes.elementary import exp, log
from refcal_bayes.lanes import WIDTH, in_lanes, largest, powers, summed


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


@numba.njit(fastmath={"reassoc", "contract", "arcp", "nsz"})
def elementary(values, out):
    for k in range(len(values) // WIDTH):
        in_lanes(out)[0, k] = exp(in_lanes(values)[k])
        in_lanes(out)[1, k] = log(in_lanes(out)[0, k])
    for index in range(len(values)):
        out[2, index] = exp(values[index])
        out[3, index] = log(out[2, index])
    return largest(in_lanes(values)[1])


def test_exp_and_log_agree_with_numpy_over_the_whole_range():
    values = np.random.default_rng(0).uniform(-1, 1, 64 * WIDTH) ** 5 * 700
    values[:3] = np.nan, 0, -np.inf
    out = np.empty((4, len(values)))
    assert elementary(values, out) == values[WIDTH : 2 * WIDTH].max()
    cut_off = values.clip(-700)
    np.testing.assert_allclose(out[::2], [np.exp(cut_off)] * 2, rtol=1e-13)
    np.testing.assert_allclose(out[1::2], [cut_off] * 2, rtol=1e-13, atol=1e-13)
