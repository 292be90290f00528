"""The Numba likelihood against adaptive quadrature of the model as `models/README.md` writes it."""

import numpy as np
import pandas as pd
import pytest
from helpers import flipped
from scipy import integrate, optimize, special, stats

import refcal_bayes as rb
from refcal_bayes.likelihoods.choice import likelihoods_of
from refcal_bayes.likelihoods.flips.patterns import has_several_runs
from refcal_bayes.likelihoods.flips.products import node_posteriors
from refcal_bayes.spec import Priors


def made_model(conditions, rate, items=12, runs=1, awkward=False, lacking=0.2, inverted=False):
    rng = np.random.default_rng(conditions)
    right, risk = np.arange(items) % 4 > 0, rng.beta(1, 1 / rate - 1, items)
    unedited = {"edit_0": np.arange(items) % 3 == 0} if awkward else None
    names = ["fmt_a", *(f"edit_{n}" for n in range(conditions - 1))]
    outcomes = pd.concat(
        flipped(
            right,
            unedited=unedited,
            **{name: (rng.random(items) < risk) ^ (inverted and name == "edit_1") for name in names},
        ).assign(run=run)
        for run in range(runs)
    )
    outcomes = outcomes[(outcomes["family"] == "baseline") | (rng.random(len(outcomes)) > lacking * awkward)]
    model = likelihoods_of(rb.read_outcomes(outcomes), Priors())[0]
    offset = model.layout.flat("offset", 0.0).reshape(model.layout.shape)
    rows = offset + rng.normal(0, 0.3, offset.shape)
    rows[:2, : len(model.prompts.names)] += special.logit(rate) - offset[:2, :1]
    return model, rows


def integral(function):
    return integrate.quad(function, -4.15, 4.65, points=np.arange(-3, 4.5, 0.5), epsabs=0, epsrel=1e-8, limit=200)[0]


class Exact:
    """One direction of a one-cell study."""

    def __init__(self, model, rows, direction):
        self.model, row, width = model, rows[direction], len(model.prompts.names)
        self.pairs = np.flatnonzero(model.study.pair_direction == direction)
        self.log_odds, shift = row[:width], 0
        if "level_shift" in model.layout.blocks:
            row, shift = row[:-1], row[-1]
        self.anchor = self.anchor_at(direction) if model.anchors.size[direction] else 0
        self.loading = model.collapsed.patterns.orientation[direction] * 12 * special.expit(row[width : 2 * width])
        self.overdispersion = np.exp(row[2 * width : 3 * width]) if has_several_runs(model.prompts) else None
        self.shape, tilt = np.split(row[(2 + has_several_runs(model.prompts)) * width :], [4])
        edited = ~model.study.left_unedited
        self.tilts = (edited - edited[self.pairs].mean(axis=0)) @ tilt
        self.totals = {tilt: integral(lambda x, tilt=tilt: self.height(x, tilt)) for tilt in self.tilts[self.pairs]}
        self.intercept = np.array([self.solve(*pair) for pair in zip(self.log_odds + shift, self.loading, strict=True)])

    def anchor_at(self, direction):
        calls, flips = self.model.prompts.calls[self.pairs], self.model.prompts.flips[self.pairs]
        seen, expected = flips.sum() / calls.sum(), np.average(special.expit(self.log_odds), weights=calls.sum(axis=0))
        return -self.model.anchors.size[direction] * stats.entropy([seen, 1 - seen], [expected, 1 - expected])

    def height(self, x, tilt):
        distance = (x - np.array([-0.5, 0.5, 1.5, 2.5])) / 0.6
        distance[3] = min(distance[3], 0)
        return np.exp(-x * x / 2 + tilt * x + self.shape @ np.exp(-(distance**2) / 2))

    def solve(self, log_odds, loading):
        tilts, counts = np.unique(self.tilts[self.pairs], return_counts=True)

        def rate(intercept):
            each = [
                integral(lambda x, t=t: self.height(x, t) * special.expit(intercept + loading * x)) / self.totals[t]
                for t in tilts
            ]
            return np.average(each, weights=counts)

        return optimize.brentq(lambda intercept: np.log(rate(intercept) / special.expit(log_odds)), -40, 20, xtol=1e-7)

    def chance(self, x):
        return special.expit(self.intercept + self.loading * x)

    def joint(self, pair, x):
        n, k, p = self.model.prompts.calls[pair], self.model.prompts.flips[pair], self.chance(x).clip(1e-300, 1 - 1e-15)
        if self.overdispersion is None:
            sequence = p**k * (1 - p) ** (n - k)
        else:
            sequence = stats.betabinom.pmf(k, n, p / self.overdispersion, (1 - p) / self.overdispersion) / special.comb(
                n, k
            )
        return sequence.prod() * self.height(x, self.tilts[pair]) / self.totals[self.tilts[pair]]

    def log_likelihoods(self):
        return [
            np.log(integral(lambda x, pair=pair: self.joint(pair, x))) + self.anchor / len(self.pairs)
            for pair in self.pairs
        ]


CASES = {
    "usual": {"conditions": 7, "rate": 0.1},
    "rates near zero": {"conditions": 4, "rate": 1e-4},
    "100 conditions": {"conditions": 100, "rate": 0.2, "items": 6},
    "missing calls and a partial edit": {"conditions": 3, "rate": 0.3, "awkward": True},
    "most calls absent": {"conditions": 15, "rate": 0.3, "awkward": True, "lacking": 0.6, "runs": 2},
    "many calls on one block of nodes": {"conditions": 16, "rate": 0.4},
    "sparse": {"conditions": 15, "rate": 0.3, "awkward": True, "lacking": 0.7},
    "an inverted prompt": {"conditions": 12, "rate": 0.5, "items": 80, "inverted": True},
    "several runs": {"conditions": 3, "rate": 0.3, "runs": 4, "awkward": True},
}


@pytest.mark.parametrize("case", CASES)
def test_the_value_matches_adaptive_quadrature(case):
    model, rows = made_model(**CASES[case])
    by_pair = model.unit_shares @ model.kernel(rows)[0]
    exact = Exact(model, rows, 0)
    assert (exact.loading < 0).sum() == CASES[case].get("inverted", 0)
    assert by_pair[exact.pairs] == pytest.approx(exact.log_likelihoods(), rel=2e-3, abs=1e-4)


def test_an_anchor_is_as_precise_as_the_mean_over_items():
    model, _ = made_model(conditions=12, rate=0.2, items=400)
    for direction, (_, rate, size) in enumerate(zip(*model.anchors, strict=True)):
        by_item = model.prompts.flips[model.study.pair_direction == direction].mean(axis=1)
        assert rate == pytest.approx(by_item.mean())
        assert rate * (1 - rate) / size == pytest.approx(by_item.var() / len(by_item))


@pytest.mark.parametrize(("conditions", "items", "anchored"), [(8, 400, [0, 0]), (9, 400, [1, 1]), (9, 100, [1, 0])])
def test_an_anchor_needs_many_prompts_and_many_items(conditions, items, anchored):
    assert made_model(conditions, 0.2, items)[0].anchors.is_anchored.tolist() == anchored


@pytest.mark.parametrize("is_selective", [False, True])
def test_calls_that_are_missing_on_fragile_items_leave_the_level_to_the_model_of_the_items(is_selective):
    rng = np.random.default_rng(0)
    risk = rng.beta(0.5, 2, 600)
    flips = {name: rng.random(600) < risk for name in ["fmt_a", *(f"edit_{n}" for n in range(12))]}
    outcomes = flipped(np.ones(600, bool), **flips)
    is_struck = np.tile(flips["fmt_a"] if is_selective else rng.permutation(flips["fmt_a"]), 14)
    is_lost = is_struck & (outcomes["family"] == "perturbation") & (rng.random(len(outcomes)) < 0.5)
    model = likelihoods_of(rb.read_outcomes(outcomes[~is_lost], missing="random"), Priors())[0]
    assert model.anchors.is_anchored[0] != is_selective


def test_the_baseline_is_bernoulli():
    right = np.arange(10) < 7
    baseline = likelihoods_of(rb.read_outcomes(flipped(right, edit=right)), Priors())[-1]
    value, gradient = baseline.kernel(np.array([[0.3]]))
    assert baseline.unit_shares @ value == pytest.approx(stats.bernoulli.logpmf(right, special.expit(0.3)))
    assert gradient[0, 0] == pytest.approx(7 - 10 * special.expit(0.3))


@pytest.mark.parametrize("case", CASES)
def test_the_gradient_matches_finite_differences(case):
    model, rows = made_model(**CASES[case])

    def value(shift):
        return model.kernel(rows + shift)[0].sum()

    numeric = [(value(step) - value(-step)) / 2e-4 for step in 1e-4 * np.eye(rows.size).reshape(-1, *rows.shape)]
    np.testing.assert_allclose(model.kernel(rows)[1].ravel(), numeric, atol=2e-4)


@pytest.mark.parametrize("log_odds", [-25, -8, -2, 0, 3, 12])
@pytest.mark.parametrize("loading", [-6, -1, 1, 8])
def test_loading_and_shape_do_not_move_the_rate(log_odds, loading):
    model, rows = made_model(2, 0.1)
    rows[0, [0, 2]], rows[0, 4:] = (log_odds, loading), [2, -2, 1, -1]
    weights, chances, *_ = model.collapsed.curves(rows)
    stay, flip = chances[0, 0, :2] @ weights[0]
    assert np.log(flip / stay) == pytest.approx(log_odds, abs=1e-4)


@pytest.mark.parametrize("log_odds", [-8, -2, 0, 3])
@pytest.mark.parametrize("loading", [-6, -1, 8])
def test_intercepts_from_the_coarse_grid_give_the_rate_on_the_fine_one(log_odds, loading):
    model, rows = made_model(20, 0.1)
    rows[0, [0, 20]] = log_odds, loading
    weights, chances, *_ = model.collapsed.curves(rows)
    stay, flip = chances[0, 0, :2] @ weights[0]
    assert weights.shape[1] == 128
    assert np.log(flip / stay) == pytest.approx(log_odds, abs=0.01)


@pytest.mark.parametrize("loading", [-1.3, 0, 8])
def test_the_kernel_and_the_nodes_posteriors_agree_with_a_plain_product(loading):
    """The steepest loadings leave the kernel's quick route."""
    model, rows = made_model(12, 0.5, items=40)
    rows[:, 12:24] = loading
    curves, pairs = model.collapsed.curves(rows), np.flatnonzero(model.study.pair_direction == 0)
    joint = curves.weights[0] * curves.chances[0, np.arange(12), model.prompts.flips[pairs]].prod(axis=1)
    assert (model.unit_shares @ model.kernel(rows)[0])[pairs] == pytest.approx(np.log(joint.sum(axis=1)), abs=1e-9)
    posteriors = node_posteriors(*curves, model.collapsed.patterns)[model.collapsed.membership.pair_pattern[pairs]]
    np.testing.assert_allclose(posteriors, joint / joint.sum(axis=1, keepdims=True), atol=1e-9)


def test_recovered_item_effects_match_adaptive_quadrature():
    model, rows = made_model(4, 0.3)
    exact, items = Exact(model, rows, 0), model.item_effects(rows[None], np.random.default_rng(0))
    pair = next(pair for pair in exact.pairs if model.prompts.flips[pair, 1])

    def mean(function):
        return integral(lambda x: function(x) * exact.joint(pair, x)) / integral(lambda x: exact.joint(pair, x))

    def rank(x):
        return integrate.quad(exact.height, -4.15, x, (0,))[0] / exact.totals[0]

    assert float(items.fragility[pair, 0]) == pytest.approx(mean(rank), abs=0.005)
    assert float(items.excess_fraction[pair, 0, 0]) == pytest.approx(
        mean(lambda x: 1 - exact.chance(x)[0] / exact.chance(x)[1]), abs=0.005
    )
