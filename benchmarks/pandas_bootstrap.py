"""The paired item bootstrap of each cell's effect beyond formatting, as one would write it in pandas.

python pandas_bootstrap.py OUTCOMES RESAMPLES
"""

import sys

import numpy as np
import pandas as pd

calls = pd.read_csv(sys.argv[1])
wide = calls.pivot(index=["benchmark", "item_id", "model"], columns="condition", values="correct")
failures = (1 - wide[wide["baseline"] == 1]).drop(columns="baseline").reset_index()
items = calls[["benchmark", "item_id"]].drop_duplicates()
formats = calls.query("family == 'format'")["condition"].unique()
rng = np.random.default_rng(0)

resampled = []
for _ in range(int(sys.argv[2])):
    drawn = items.groupby("benchmark").sample(frac=1, replace=True, random_state=rng).merge(failures)
    rates = drawn.drop(columns="item_id").groupby(["model", "benchmark"]).mean()
    resampled.append(rates.sub(rates[formats].mean(axis=1), axis=0))
print(pd.concat(resampled).groupby(["model", "benchmark"]).quantile([0.025, 0.975]))
