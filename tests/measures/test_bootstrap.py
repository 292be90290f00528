import numpy as np
import pandas as pd
import pytest
from helpers import flipped, row

import refcal_bayes as rb
from refcal_bayes.measures.summary import quantiles

RIGHT = np.ones(400, bool)
FAILS = np.arange(400) < 100


def width(result, measure="new_failure"):
    estimate = row(result, "edit", measure)
    return estimate["boot_upper"] - estimate["boot_lower"]


def test_a_rate_gets_its_binomial_width():
    assert width(rb.report(flipped(RIGHT, edit=FAILS))) == pytest.approx(3.92 * np.sqrt(0.25 * 0.75 / 400), rel=0.08)


def test_copies_of_a_model_add_no_precision():
    copies = pd.concat(flipped(RIGHT, model, edit=FAILS) for model in "abcde")
    assert width(rb.report(copies)) == pytest.approx(width(rb.report(flipped(RIGHT, edit=FAILS))))


def test_conditions_stay_paired():
    assert width(rb.report(flipped(RIGHT, fmt_a=FAILS, edit=FAILS)), "beyond_format") == 0


def test_items_are_drawn_within_benchmarks_and_across_domains():
    sure = pd.concat([flipped(RIGHT, "m", "a", edit=RIGHT), flipped(RIGHT, "m", "b", edit=~RIGHT)])
    assert width(rb.report(sure)) == 0
    assert (
        width(
            rb.report(sure.assign(domain=sure["benchmark"], item_id=sure["benchmark"] + sure["item_id"], benchmark="c"))
        )
        > 0.05
    )


def test_quantiles_match_numpy():
    samples = np.random.default_rng(0).normal(size=(5, 101))
    samples[samples > 1] = np.nan
    np.testing.assert_allclose(quantiles(samples, [0.025, 0.5]), np.nanquantile(samples, [0.025, 0.5], axis=1))
