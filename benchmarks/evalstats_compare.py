"""evalstats on one model and one benchmark: each condition against the baseline, with intervals.

python evalstats_compare.py OUTCOMES RESAMPLES
"""

import sys

import evalstats
import pandas as pd


def compare(calls, resamples):
    scores = calls.rename(columns={"condition": "prompt", "item_id": "item", "correct": "score"})
    data = evalstats.load_from(scores[["prompt", "item", "score"]])
    return evalstats.compare(data, factors="prompt", baseline="baseline", n_bootstrap=resamples)


if __name__ == "__main__":
    compare(pd.read_csv(sys.argv[1]), int(sys.argv[2])).summary()
