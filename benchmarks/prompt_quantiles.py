"""Quantiles of accuracy over prompts from a share of the calls, against two rivals on the same calls.

    python benchmarks/prompt_quantiles.py TABLE [--shares 0.02 0.1] [--subsamples 20]

TABLE is a full grid, with the columns model, item_id, condition and correct. Its own quantiles are the truth.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.linear_model import LogisticRegression

import refcal_bayes as rb

QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95]


def rasch(seen, grid):
    """An effect for each prompt and item by logistic regression, which fills in the calls that were not seen."""
    prompts, items = (pd.Index(grid[name].unique()) for name in ("condition", "item_id"))

    def indicators(calls):
        parts = [(prompts, calls["condition"]), (items, calls["item_id"])]
        return sparse.hstack([sparse.eye_array(len(of), format="csr")[of.get_indexer(names)] for of, names in parts])

    model = LogisticRegression(alpha=1 / 100, fit_intercept=False, max_iter=1000).fit(indicators(seen), seen["correct"])
    filled = (
        seen["correct"].reindex(grid.index).fillna(pd.Series(model.predict_proba(indicators(grid))[:, 1], grid.index))
    )
    return filled.groupby(grid["condition"]).mean().quantile(QUANTILES).to_numpy()


def fixed_spread(seen, grid):
    return seen["correct"].mean() + 0.03 * stats.norm.ppf(QUANTILES)


def errors(table, share, seed):
    seen = table.groupby("model").sample(frac=share, random_state=seed)
    fit = rb.fit(seen, baseline="none", seed=seed)
    for model, grid in table.groupby("model"):
        truth = grid.groupby("condition")["correct"].mean().quantile(QUANTILES).to_numpy()
        ours = {
            name: rows[(rows["model"] == model) & (rows["benchmark"] == "(all)")]["mean"].to_numpy()
            for name, rows in {"ours": fit.prompt_quantiles, "ours, without luck": fit.true_quantiles}.items()
        }
        rivals = {rival.__name__: rival(seen[seen["model"] == model], grid) for rival in (rasch, fixed_spread)}
        found = {name: 100 * np.abs(value - truth).mean() for name, value in (ours | rivals).items()}
        yield {"share": share, "model": model, **found, "passed": fit.passed}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--shares", type=float, nargs="+", default=[0.02, 0.1])
    parser.add_argument("--subsamples", type=int, default=20)
    options = parser.parse_args()
    table = pd.read_csv(options.table).dropna(subset="correct")
    for share in options.shares:
        rows = pd.DataFrame(row for seed in range(options.subsamples) for row in errors(table, share, seed))
        by_model = rows.groupby("model").mean()
        print(pd.concat([by_model, by_model.mean().to_frame("(all)").T]).round(2), flush=True)
