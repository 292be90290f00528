"""What the lean design of `run` saves, and whether its intervals hold, also when it stops on their width.

    python benchmarks/run_designs.py savings|coverage|shares [--replicates N]

The studies are simulated with a pool of 30 formats, whose mean is the lean design's reference.
"""

import argparse

import numpy as np
import pandas as pd

import refcal_bayes as rb
from refcal_bayes.outcomes.table import ITEMS_A_REPEAT, LEAN_FORMATS
from refcal_bayes.running.rounds import FIRST_ROUND, next_round, widest_headline

ITEM = ["benchmark", "item_id"]
POOL = 30
SHORT = rb.load_spec(chains=2, tune=150, draws=400, retries=0)
EDITS = ["typos_k3", "sequence_spaces", "drop_stopwords"]
POOLED, CELLS = "model == '(all)' and benchmark == '(all)'", "model != '(all)' and benchmark != '(all)'"


def full(outcomes):
    """The ten standard conditions, with three of the pool's formats."""
    formats = outcomes["condition"][outcomes["family"] == "format"].unique()[:3]
    return outcomes[(outcomes["family"] != "format") | outcomes["condition"].isin(formats)]


def lean(outcomes, rng, share=1.0, formats=LEAN_FORMATS, items_a_repeat=ITEMS_A_REPEAT):
    """The calls of the lean design on a share of the items. `turn` is their random order."""
    items = outcomes[ITEM].drop_duplicates().groupby("benchmark").sample(frac=share, random_state=rng)
    calls = outcomes.merge(items.assign(turn=np.arange(len(items))))
    pool = pd.Index(calls["condition"][calls["family"] == "format"].unique().tolist())
    places = rng.random((len(items), len(pool))).argsort(axis=1)
    is_drawn = (calls["family"] == "format") & (places[calls["turn"], pool.get_indexer(calls["condition"])] < formats)
    is_repeated = (calls["condition"] == "repeat_1") & (calls["turn"] % items_a_repeat == 0)
    kept = calls[calls["family"].isin(["baseline", "perturbation"]) | is_drawn | is_repeated]
    names = kept["condition"].astype(str).str.replace("fmt_", "fmt_pool_").replace("repeat_1", "repeat_of_some")
    return kept.assign(condition=names)


def shares(seed):
    """The calls that each design needs for a given width of the bootstrap's intervals, over the full grid's."""
    pool = rb.simulate(models=2, benchmarks=1, items=3000, formats=POOL, seed=seed).outcomes

    def cost(calls):
        rows = rb.report(calls).estimates.query(f"{POOLED} and condition in {EDITS}")
        widths = (rows["boot_upper"] - rows["boot_lower"]).groupby(rows["measure"]).mean()
        return len(calls) * widths[["beyond_format", "net_beyond_format", "beyond_repeat"]] ** 2

    of_full, found = cost(full(pool)), {}
    for formats, items in [(1, 3), (2, 3), (3, 3), (4, 3), (2, 1), (2, 6)]:
        calls = lean(pool, np.random.default_rng(seed), 1.0, formats, items).drop(columns="turn")
        found |= {f"{name}, {formats} formats, repeat of 1/{items}": x for name, x in (cost(calls) / of_full).items()}
    return dict(sorted(found.items()))


def against_truth(result, simulation):
    rows = result.estimates.merge(simulation.truth).query(f"condition in {EDITS}")
    return rows[rows["measure"].isin(["beyond_format", "net_beyond_format"])]


def squared_error_of_the_grid(fit, simulation):
    """Of its observed headline in each cell, whose truth is against its own three formats."""
    rates = fit.estimates.merge(simulation.truth).query(f"{CELLS} and measure == 'new_failure'")
    errors = rates.eval("error = observed - truth").pivot(index=["model", "benchmark"], columns="condition")["error"]
    return (errors[EDITS].sub(errors.filter(like="fmt_").mean(axis=1), axis=0) ** 2).mean(axis=None)


def savings(seed):
    simulation = rb.simulate("published", formats=POOL, seed=seed)
    grid = full(simulation.outcomes)
    calls = lean(simulation.outcomes, np.random.default_rng(seed), share=0.52).drop(columns="turn")
    fits, share = (rb.fit(grid, spec=SHORT), rb.fit(calls, spec=SHORT)), len(calls) / len(grid)
    of_grid, of_lean = (against_truth(fit, simulation) for fit in fits)
    error = of_lean.query(f"{CELLS} and measure == 'beyond_format'").eval("(mean - truth) ** 2").mean()
    lean_width, grid_width = (
        rows.query(POOLED).eval("width = upper - lower").groupby("measure")["width"].mean()
        for rows in (of_lean, of_grid)
    )
    return {
        "share of calls": share,
        "cells' squared error over the grid's": error / squared_error_of_the_grid(fits[0], simulation),
        **{f"calls for the same width of {name}": share * x**2 for name, x in (lean_width / grid_width).items()},
        "covered": of_lean["truth"].between(of_lean["lower"], of_lean["upper"]).mean(),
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
        rows = against_truth(fit, simulation).query(POOLED)
        covered = rows["truth"].between(rows["lower"], rows["upper"]).groupby(rows["measure"]).mean()
        found |= {f"{name}: {measure}": value for measure, value in covered.items()} | {f"{name}: passed": fit.passed}
    headline = rows[rows["measure"] == "beyond_format"]
    return found | {"items": items, "widest": (headline["upper"] - headline["lower"]).max()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["savings", "coverage", "shares"])
    parser.add_argument("--replicates", type=int, default=3)
    options = parser.parse_args()
    study = {"savings": savings, "coverage": coverage, "shares": shares}[options.study]
    print(
        pd.DataFrame(map(study, range(options.replicates))).astype(float).agg(["mean", "sem", "min", "max"]).T.round(3)
    )
