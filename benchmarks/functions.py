"""Times the Python functions, and their rivals, with imports and loading done.

python functions.py FOLDER
"""

import sys
import timeit
from functools import partial
from pathlib import Path

import evalstats_compare
import pandas as pd
import pandas_bootstrap

import refcal_bayes as rb

folder = Path(sys.argv[1])
tables = {name: pd.read_csv(folder / f"{name}.csv") for name in ("small", "single", "published", "tenfold")}


def timed(label, function, repeats=2):
    seconds = min(timeit.repeat(function, number=1, repeat=repeats))
    print(f"{label:<52} {seconds:8.2f} s", flush=True)
    return seconds


timed("rb.fit, small", lambda: rb.fit(tables["small"]).checks)
timed("rb.fit, published", lambda: rb.fit(tables["published"]).checks, 1)
reports = {name: timed(f"rb.report, {name}", lambda own=own: rb.report(own).estimates) for name, own in tables.items()}
for name in ("small", "published", "tenfold"):
    timed(f"rb.load, {name}", partial(rb.load, folder / name))
    fit = rb.load(folder / name)
    timed(f"rb.compare, {name}", partial(rb.compare, fit, models=fit.study.models[:2]), 1)
    timed(f"rb.explain, {name}", partial(rb.explain, fit, "1"), 1)
    timed(f"rb.rank_models, {name}", partial(rb.rank_models, fit), 1)
    timed(f"rb.rank_items, {name}", partial(rb.rank_items, fit), 1)
    timed(f"rb.gate, {name}", partial(rb.gate, fit, 0.05), 1)
    timed(f"rb.plot, {name}", partial(rb.plot, fit), 1)
    timed(f"rb.plan, {name}", partial(rb.plan, fit, effect=0.01), 1)
timed("rb.simulate, published", partial(rb.simulate, "published"), 1)
for name in ("small", "published"):
    timed(f"rb.pymc_model, {name}", partial(rb.pymc_model, tables[name]))
    timed(f"rb.compute_log_likelihood, {name}", partial(rb.compute_log_likelihood, rb.load(folder / name)), 1)
timed("rb.make_references", partial(rb.make_references, folder / "items.jsonl"))
timed("rb.collect", partial(rb.collect, folder / "log.jsonl", model="m", benchmark="b"))
timed("rb.score", partial(rb.score, folder / "responses.jsonl"))
groupby = timed("pandas groupby, published", partial(pandas_bootstrap.bootstrap, tables["published"], 2000), 1)
rival = timed("evalstats, single", partial(evalstats_compare.compare, tables["single"], 2000))
print(f"{'pandas groupby / rb.report':<52} {groupby / reports['published']:8.2f}")
print(f"{'evalstats / rb.report':<52} {rival / reports['single']:8.2f}")
