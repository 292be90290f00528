import numpy as np
import pytest
from helpers import row, table

import refcal_bayes as rb
from refcal_bayes.studies.power import Layout, simulate_planned

STATED = {"effect": 0.04, "accuracy": 0.75, "format_rate": 0.05, "overlap": 0.5, "models": 3, "sharing": 0.3}


@pytest.fixture(scope="module")
def large_pilot():
    return simulate_planned(rb.plan(**STATED).assumptions, Layout(8000, 1, 3), np.random.default_rng(0))


def test_a_pilot_with_no_right_answer_is_refused():
    with pytest.raises(rb.InputError, match="right at baseline"):
        rb.plan(rb.fit(table(baseline="0000", fmt_a="0010", edit="0110")), effect=0.05)


def test_the_width_is_that_of_the_bootstrap_on_such_a_study(large_pilot):
    estimate = row(rb.report(large_pilot), "edit", "beyond_format")
    planned = rb.plan(**STATED, items=[8000], repeats=[1], formats=[3]).designs["width"].item()
    assert estimate["boot_upper"] - estimate["boot_lower"] == pytest.approx(planned, rel=0.08)
    assert estimate["observed"] == pytest.approx(0.04, abs=planned)


def test_a_pilot_gives_back_its_rates(large_pilot):
    found, stated = rb.plan(rb.fit(large_pilot), effect=0.04).assumptions, rb.plan(**STATED).assumptions
    assert found.format_rate == pytest.approx(stated.format_rate, abs=0.005)
    for name in ("accuracy", "overlap", "edit_overlap", "sharing"):
        assert getattr(found, name) == pytest.approx(getattr(stated, name), abs=0.06)


def test_the_recommendation_is_the_cheapest_that_meets_the_target():
    best = rb.plan(**STATED, power=0.9, perturbations=2).recommended
    everything = rb.plan(**STATED, power=0.9, perturbations=2, items=range(1, 2000)).designs
    assert best["calls"] == best["items"] * 3 * (1 + best["repeats"] + best["formats"] + 2)
    assert best["calls"] == pytest.approx(everything.query("power >= 0.9")["calls"].min(), rel=0.02)
    assert rb.plan(**STATED, width=0.02).recommended["width"] == pytest.approx(0.02, rel=0.01)


def test_an_effect_inside_the_negligible_band_cannot_be_planned_for():
    assert rb.plan(**STATED | {"effect": 0.002}).recommended is None


def test_simulating_and_fitting_bears_the_plan_out():
    best = rb.plan(effect=0.08, accuracy=0.8, format_rate=0.04, check=30, runner=rb.Runner(jobs=1)).recommended
    assert best["simulated_power"] == pytest.approx(best["power"], abs=0.22)
    assert best["simulated_width"] == pytest.approx(best["width"], rel=0.15)
