"""What the lean design of `run` saves, and whether its intervals hold, also when it stops on their width.

    python benchmarks/run_designs.py savings|coverage [--replicates N]

The studies are simulated with a pool of 30 formats, whose mean is the lean design's reference.
"""

import argparse

import numpy as np
import pandas as pd

import refcal_bayes as rb
from refcal_bayes.running.rounds import FIRST_ROUND, next_round, widest_headline

ITEM = ["benchmark", "item_id"]
POOL = 30


def lean(outcomes, rng, share=1.0):
    """Two formats for each item and a repeat of every third, on a share of the items. `turn` is their random order."""
    items = outcomes[ITEM].drop_duplicates().groupby("benchmark").sample(frac=share, random_state=rng)
    items = items.assign(turn=np.arange(len(items)))
    calls = outcomes.merge(items)
    formats = rng.permutation(calls["condition"][calls["family"] == "format"].unique().tolist())
    first = rng.permutation(len(items)) % len(formats)
    second = (first + rng.integers(1, len(formats), len(items))) % len(formats)
    is_drawn = (calls["condition"] == formats[first][calls["turn"]]) | (
        calls["condition"] == formats[second][calls["turn"]]
    )
    is_repeated = (calls["condition"] == "repeat_1") & (calls["turn"] % 3 == 0)
    kept = calls[calls["family"].isin(["baseline", "perturbation"]) | is_drawn | is_repeated]
    names = kept["condition"].astype(str).str.replace("fmt_", "fmt_pool_").replace("repeat_1", "repeat_of_some")
    return kept.assign(condition=names)


def against_truth(result, simulation):
    rows = result.estimates.merge(simulation.truth)
    return rows[rows["measure"].isin(["beyond_format", "net_beyond_format"])]


def savings(seed):
    full, pool = (rb.simulate("published", formats=count, seed=seed) for count in (3, POOL))
    calls = lean(pool.outcomes, np.random.default_rng(seed), share=0.52).drop(columns="turn")
    fits = rb.fit(full.outcomes), rb.fit(calls)
    of_full, of_lean = (against_truth(*pair) for pair in zip(fits, (full, pool), strict=True))
    cells = "model != '(all)' and benchmark != '(all)' and measure == 'beyond_format'"
    errors = [
        ((rows[column] - rows["truth"]) ** 2).mean()
        for rows, column in ((of_lean.query(cells), "mean"), (of_full.query(cells), "observed"))
    ]
    share = len(calls) / len(full.outcomes)
    found = {"share of calls": share, "cells' squared error over the grid's": errors[0] / errors[1]}
    lean_width, full_width = (
        rows.query("model == '(all)' and benchmark == '(all)'")
        .eval("width = upper - lower")
        .groupby("measure")["width"]
        .mean()
        for rows in (of_lean, of_full)
    )
    found |= {
        f"calls for the same width of {name}": share * ratio**2 for name, ratio in (lean_width / full_width).items()
    }
    return found | {
        "covered": of_lean["truth"].between(of_lean["lower"], of_lean["upper"]).mean(),
        "passed": fits[1].passed,
    }


def coverage(seed, width=0.12):
    mechanism = ("threshold", "mixture")[seed % 2]
    simulation = rb.simulate(models=1, benchmarks=1, items=2000, formats=POOL, mechanism=mechanism, seed=seed)
    calls = lean(simulation.outcomes, np.random.default_rng(seed))

    def first(items):
        return calls[calls["turn"] < items].drop(columns="turn")

    items = FIRST_ROUND
    while items < 2000 and (wanted := next_round(items, widest_headline(first(items)), width)) > items:
        items = wanted
    found = {}
    for name, count in (("fixed", 300), ("stopped", items)):
        fit = rb.fit(first(count), seed=seed)
        rows = against_truth(fit, simulation).query("model == '(all)' and benchmark == '(all)'")
        covered = rows["truth"].between(rows["lower"], rows["upper"]).groupby(rows["measure"]).mean()
        found |= {f"{name}: {measure}": value for measure, value in covered.items()} | {f"{name}: passed": fit.passed}
    headline = rows[rows["measure"] == "beyond_format"]
    return found | {"items": items, "widest": (headline["upper"] - headline["lower"]).max()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["savings", "coverage"])
    parser.add_argument("--replicates", type=int, default=3)
    options = parser.parse_args()
    study = {"savings": savings, "coverage": coverage}[options.study]
    print(
        pd.DataFrame(map(study, range(options.replicates))).astype(float).agg(["mean", "sem", "min", "max"]).T.round(3)
    )
