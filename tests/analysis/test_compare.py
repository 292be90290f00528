import numpy as np
import pandas as pd
import pytest
from helpers import flipped, row

import refcal_bayes as rb


def overall(contrast):
    return contrast.query("model == '(all)' and benchmark == '(all)'").iloc[0]


def cell(rng, model, benchmark, added, accuracy=0.8, items=600):
    rates = {"fmt_a": 0.03, "edit": 0.03 + added}
    return flipped(
        rng.random(items) < accuracy, model, benchmark, **{name: rng.random(items) < p for name, p in rates.items()}
    )


def test_two_perturbations_differ_by_their_two_estimates(example):
    contrast = overall(rb.compare(example, perturbations=["drop_stopwords", "typos_k3"]))
    first, second = (row(example, name, "beyond_format") for name in ("drop_stopwords", "typos_k3"))
    assert contrast["mean"] == pytest.approx(first["mean"] - second["mean"])
    assert contrast["observed"] == pytest.approx(first["observed"] - second["observed"])
    assert 0.75 < contrast["sd_ratio"] < 1.25


def test_two_models_are_not_drawn_together(example):
    contrast = rb.compare(example, models=["simulated_3", "simulated_1"]).set_index(["benchmark", "condition"])
    first, second = (row(example, "typos_k3", "beyond_format", f"simulated_{n}", "benchmark_2") for n in (3, 1))
    assert contrast.loc["benchmark_2", "typos_k3"]["mean"] == pytest.approx(first["observed"] - second["observed"])
    assert contrast.loc["(all)"]["sd_ratio"].between(1, 1.1).all()


def test_two_models_without_a_flip_are_not_called_equal():
    fit = rb.fit(pd.concat(flipped(np.arange(100) < right, str(right), edit=np.zeros(100, bool)) for right in (50, 60)))
    difference = overall(rb.compare(fit, models=["50", "60"]))
    assert difference["upper"] - difference["lower"] > 0.06


def test_neither_a_lacking_benchmark_nor_the_mix_of_benchmarks_makes_a_difference():
    rng = np.random.default_rng(0)
    cells = [
        ("a", "quiet", 0, 0.9),
        ("a", "noisy", 0.3, 0.2),
        ("b", "quiet", 0, 0.2),
        ("b", "noisy", 0.3, 0.9),
        ("b", "extra", 0.6, 0.9),
    ]
    fit = rb.fit(pd.concat(cell(rng, *given) for given in cells))
    contrast = rb.compare(fit, models=["a", "b"])
    assert row(fit, "edit", "beyond_format", "b")["mean"] - row(fit, "edit", "beyond_format", "a")["mean"] > 0.2
    assert set(contrast["benchmark"]) == {"(all)", "noisy", "quiet"}
    assert abs(overall(contrast)["mean"]) < 3 * overall(contrast)["sd"] < 0.1


def test_groups_are_not_shrunk_together_and_ranks_follow_the_truth():
    rng = np.random.default_rng(0)
    added = {"a": 0, "b": 0.05, "c": 0.05, "d": 0.3}
    fit = rb.fit(pd.concat(cell(rng, model, "x", value) for model, value in added.items()))
    contrast = overall(rb.compare(fit, groups={"first": ["b", "c"], "second": ["a"]}))
    assert contrast["mean"] == pytest.approx(contrast["observed"])
    assert 0.999 < contrast["sd_ratio"] < 1.25
    ranks = rb.rank_models(fit).pivot(index="model", columns="rank", values="probability")
    np.testing.assert_allclose([ranks.sum(axis=0), ranks.sum(axis=1)], 1)
    assert ranks.loc["a", 1] > 0.8
    assert ranks.loc["d", 4] > 0.99


@pytest.mark.parametrize(
    ("sides", "message"),
    [
        ({"models": ["simulated_1"]}, "exactly two"),
        ({"models": ["simulated_1", "simulated_9"]}, "Did you mean"),
        ({"groups": {"a": ["simulated_1"], "b": ["simulated_1", "simulated_2"]}}, "both groups"),
    ],
)
def test_bad_sides_are_refused(example, sides, message):
    with pytest.raises(rb.InputError, match=message):
        rb.compare(example, **sides)
