"""How often the 95% intervals of a study without a baseline, and of repeated trials, cover a simulated truth.

    python benchmarks/prompt_coverage.py [--replicates 30]

An answer is right if the prompt's skill, the item's ease and some noise add up to more than zero, which is not the
model that is fitted. The prompts' accuracies are normal around 70%.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

import refcal_bayes as rb

ITEMS, MEAN, CORRELATION = 300, 0.7, 0.75


def accuracies(rng, count, spread):
    return rng.normal(MEAN, spread, count).clip(0.02, 0.98)


def covered(rows, truth):
    return np.mean((rows["lower"].to_numpy() <= truth) & (truth <= rows["upper"].to_numpy()))


def prompts(count, calls_an_item, spread, seed, kinds=0):
    """With `kinds`, the prompts of a kind share half of their effect, and half of their luck on each item."""
    rng = np.random.default_rng([seed, count, calls_an_item, round(100 * spread)])
    truth = pd.Series(accuracies(rng, count, spread), [f"p{number}" for number in range(count)])
    of_item, luck = rng.normal(size=(ITEMS, 1)), rng.normal(size=(ITEMS, count))
    if kinds:
        kind = np.arange(count) % kinds
        truth = MEAN + (truth + accuracies(rng, kinds, spread)[kind] - 2 * MEAN) / 2**0.5
        luck = (luck + rng.normal(size=(ITEMS, kinds))[:, kind]) / 2**0.5
        spread = truth.std()
    ease = CORRELATION**0.5 * of_item + (1 - CORRELATION) ** 0.5 * luck
    grid = pd.DataFrame(1 * (ease + stats.norm.ppf(truth) > 0), columns=truth.index).rename_axis("item_id")
    calls = grid.melt(var_name="condition", value_name="correct", ignore_index=False).reset_index()
    fit = rb.fit(calls.groupby("item_id").sample(calls_an_item, random_state=seed), baseline="none", seed=seed)
    rows = fit.estimates.query("model == '(all)' and benchmark == '(all)'").set_index(["measure", "condition"])
    each = rows.loc["accuracy"].drop("(prompts)")
    return {
        "accuracy": covered(each, truth[each.index].to_numpy()),
        "mean": covered(rows.loc["accuracy"].loc[["(prompts)"]], truth.mean()),
        "spread": covered(rows.loc["spread"], spread),
        "new prompt": covered(rows.loc["new_prompt"], truth.to_numpy() if kinds else accuracies(rng, 10_000, spread)),
        "passed": fit.passed,
    }


def trials(items, shape, seed, runs=4):
    """An item's chance to pass has a beta distribution, whose moments are the truth."""
    rng = np.random.default_rng([seed, items])
    passes = rng.random((runs, items)) < rng.beta(*shape, items)
    calls = (
        pd.DataFrame(1 * passes).rename_axis("run").melt(var_name="item_id", value_name="correct", ignore_index=False)
    )
    rows = rb.report(calls.reset_index().assign(condition="baseline")).consistency.iloc[:runs]
    return {"all of k": covered(rows, np.array([stats.beta(*shape).moment(k + 1) for k in range(runs)]))}


def summary(label, results):
    table = pd.DataFrame(results).astype(float)
    print(
        label,
        *(f"{name} {100 * column.mean():.1f} ± {100 * column.sem():.1f}" for name, column in table.items()),
        sep=" | ",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=30)
    parser.add_argument("--only-full", action="store_true", help="leave out the sparse designs")
    options = parser.parse_args()
    seeds, shapes = range(options.replicates), [(10, 10), (100, 100), *[(10, 3), (100, 5)] * (not options.only_full)]
    for (count, calls), spread in product(shapes, [0.01, 0.03, 0.1]):
        summary(
            f"{count} prompts, {calls} an item, spread {spread}",
            [prompts(count, calls, spread, seed) for seed in seeds],
        )
    for spread in (0.01, 0.03):
        summary(f"60 prompts of 4 kinds, spread {spread}", [prompts(60, 60, spread, seed, 4) for seed in seeds])
    for items, shape in product([50, 500], [(0.5, 0.7), (8, 1), (1, 6)]):
        summary(f"{items} items, beta{shape}", [trials(items, shape, seed) for seed in range(5 * len(seeds))])
