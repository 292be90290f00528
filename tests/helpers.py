"""Small tables and programs for the tests."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

from refcal_bayes.cli.main import main

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public tables are not beside this checkout")
HOSTILE = ["<b>x</b> & $y_1$ 50% #{", "[red]", "=1+1", "../a/b"]


def table(model="m", benchmark="b", **conditions):
    """One string a condition, one character an item: 1, 0, `.` for no verdict, a space for no row.

    `T` and `F` are 1 and 0 where the edit was not applied.
    """
    value = {"1": 1, "0": 0, "T": 1, "F": 0, ".": np.nan}
    rows = [
        (model, benchmark, f"i{item}", name, _family(name), value[mark], int(mark not in "TF"))
        for name, marks in conditions.items()
        for item, mark in enumerate(marks)
        if mark != " "
    ]
    return pd.DataFrame(rows, columns=["model", "benchmark", "item_id", "condition", "family", "correct", "applied"])


def flipped(right, model="m", benchmark="b", unedited=None, **flips):
    """A table from boolean arrays: the baseline, and where each condition differs from it."""
    outcomes = {"baseline": right} | {name: right ^ flip for name, flip in flips.items()}
    marks = {
        name: "".join(np.array(list("01FT"))[correct + 2 * (unedited or {}).get(name, 0)])
        for name, correct in outcomes.items()
    }
    return table(model, benchmark, **marks)


def counted(right, wrong, model="m", seed=0, **conditions):
    """So many items right and wrong at baseline. Each condition has exactly (new failures, recoveries), at random."""
    rng = np.random.default_rng(seed)
    flips = {
        name: np.r_[rng.permutation(right) < lost, rng.permutation(wrong) < gained]
        for name, (lost, gained) in conditions.items()
    }
    return flipped(np.arange(right + wrong) < right, model, **flips)


def _family(name):
    return {"baseline": "baseline", "repeat": "repeat", "fmt": "format"}.get(name.split("_")[0], "perturbation")


def row(result, condition, measure, model="(all)", benchmark="(all)"):
    return result.estimates.set_index(["model", "benchmark", "condition", "measure"]).loc[
        (model, benchmark, condition, measure)
    ]


def status(result, check):
    return result.checks.set_index("check")["status"][check]


def run(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def program(name):
    found = shutil.which(name)
    if not found and not os.environ.get("CI"):
        pytest.skip(f"{name} is not installed")
    assert found, f"{name} is not installed"
    return found


def tracked(outcomes):
    """Perturbations named like `t_2` become dose 2 of the track `t`."""
    parts = outcomes["condition"].where(outcomes["family"] == "perturbation").str.extract(r"^(.+)_(\d+)$")
    return outcomes.assign(track=parts[0], dose=parts[1].astype(float))


def stated_log_density(model, log_multipliers, effects):
    """The engine's posterior, by SciPy's densities."""
    posterior, prior = model.posterior, model.prior
    scale = prior.scales(log_multipliers)
    of_effects = np.where(
        prior.is_heavy_tailed, stats.t.logpdf(effects, prior.tail_df, 0, scale), stats.norm.logpdf(effects, 0, scale)
    )
    rows = model.rows(model.on_these_items(effects[None]))
    log_likelihood = sum(likelihood.kernel(draws[0])[0].sum() for likelihood, draws in rows)
    of_scales = stats.norm.logpdf(log_multipliers, 0, prior.spread).sum()
    return of_scales + of_effects.sum() + posterior.likelihood_power * log_likelihood
