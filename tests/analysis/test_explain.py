import pandas as pd
import pytest
from helpers import row, table

import refcal_bayes as rb

CASES = table(
    "simulated_1",
    "benchmark_1",
    baseline="11",
    repeat_1="01",
    repeat_2="01",
    repeat_3="11",
    fmt_quotes="11",
    fmt_spaces="01",
    fmt_newlines="11",
    typos_k3="01",
    sequence_spaces="11",
    drop_stopwords="10",
).drop(columns="applied")


@pytest.fixture(scope="module", params=["threshold", "mixture"])
def fit(request):
    outcomes = rb.simulate(mechanism=request.param, models=2, benchmarks=2, items=1000).outcomes
    return rb.fit(pd.concat([outcomes, CASES]))


def test_a_shaky_item_is_mostly_background_and_a_steady_one_is_not(fit):
    shaky = rb.explain(fit, "i0").set_index("condition").loc["typos_k3"]
    steady = rb.explain(fit, "i1").set_index("condition").loc["drop_stopwords"]
    assert shaky["reading"] == "mostly background"
    assert steady["reading"] == "mostly beyond background"
    assert steady["excess_fraction"] > shaky["excess_fraction"] + 0.4
    assert shaky["background_risk"] > 10 * steady["background_risk"]


def test_fractions_average_to_the_attributable_share(fit):
    totals = rb.rank_items(fit).groupby("condition")[["excess_failures", "new_failures"]].sum()
    for name, (excess, failures) in totals.iterrows():
        assert excess / failures == pytest.approx(row(fit, name, "attributable_share")["mean"], abs=0.08)


def test_fractions_average_to_zero_where_perturbations_act_like_formats():
    items = rb.rank_items(rb.fit(rb.simulate("like-formats", models=2, benchmarks=2, items=3000).outcomes))
    assert abs(items["excess_failures"].sum() / items["new_failures"].sum()) < 0.1
    assert items["excess_failures"].is_monotonic_decreasing


def test_an_unknown_item_gets_a_hint(example):
    with pytest.raises(rb.InputError, match="Did you mean"):
        rb.explain(example, "1999")
