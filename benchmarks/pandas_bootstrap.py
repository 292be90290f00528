"""The paired item bootstrap of the main measures, by cell, by model and overall, as one would write it in pandas.

python pandas_bootstrap.py OUTCOMES RESAMPLES
"""

import sys

import numpy as np
import pandas as pd


def bootstrap(calls, resamples):
    wide = calls.pivot(index=["benchmark", "item_id", "model"], columns="condition", values="correct")
    right = wide.pop("baseline")
    flips = pd.concat({"failed": (1 - wide).mul(right, axis=0), "recovered": wide.mul(1 - right, axis=0)}, axis=1)
    counts = pd.DataFrame(np.column_stack([right, 1 - right, flips]), wide.index).reset_index()
    items = calls[["benchmark", "item_id"]].drop_duplicates()
    is_format = wide.columns.isin(calls.query("family == 'format'")["condition"])

    rng, resampled = np.random.default_rng(0), []
    for _ in range(resamples):
        drawn = items.groupby("benchmark").sample(frac=1, replace=True, random_state=rng).merge(counts)
        cells = drawn.drop(columns="item_id").groupby(["model", "benchmark"]).sum()
        resampled.append(np.vstack([cells, cells.groupby("model").sum(), cells.sum()]))

    correct, wrong, failed, recovered = np.split(np.array(resampled), [1, 2, 2 + len(is_format)], axis=-1)
    new_failure = failed / correct
    beyond_format = new_failure - new_failure[..., is_format].mean(axis=-1, keepdims=True)
    measures = [new_failure, recovered / wrong, (recovered - failed) / (correct + wrong), beyond_format]
    return np.quantile(measures, [0.025, 0.975], axis=1)


if __name__ == "__main__":
    print(bootstrap(pd.read_csv(sys.argv[1]), int(sys.argv[2]))[:, -1, -1])
