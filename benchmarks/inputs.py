"""Writes the simulated inputs of the benchmarks.

python inputs.py FOLDER SEED
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from run_designs import lean

import refcal_bayes as rb
from refcal_bayes.prompts.stem import parse_stem
from refcal_bayes.prompts.words import JARGON, OPPOSITES, STOPWORDS
from refcal_bayes.simulation.scenarios import SCENARIOS

folder, seed, published = Path(sys.argv[1]), int(sys.argv[2]), SCENARIOS["published"]
drift = SCENARIOS["drift"]
tables = {
    "small": {"models": 3, "benchmarks": 1},
    "single": {"models": 1, "benchmarks": 1, "items": 2000},
    "published": {"scenario": published},
    "tenfold": {"scenario": replace(published, items=tuple(10 * count for count in published.items))},
    "models": {"scenario": published, "models": 60},
    "formats": {"scenario": published, "formats": 100},
    "drift": {"scenario": replace(drift, models=6, items=(1000,) * 5, repeats=1, edits=drift.edits[2:5])},
    "prompts": {"models": 4, "benchmarks": 1, "items": 365, "formats": 102},
    **{name: {"scenario": name} for name in ("doses-persistent", "doses-walk", "doses-stopping")},
}
for name, shape in tables.items():
    rb.simulate(**shape, seed=seed).outcomes.to_csv(folder / f"{name}.csv", index=False)
for offset, name in enumerate(("second", "third"), 1):
    rb.simulate(published, seed=1000 * offset + seed).outcomes.to_csv(folder / f"{name}.csv", index=False)
pool = rb.simulate(published, formats=30, seed=seed).outcomes
lean(pool, np.random.default_rng(seed), share=0.5).drop(columns="turn").to_csv(folder / "lean.csv", index=False)

editable = [word for word in {*JARGON, *OPPOSITES, *STOPWORDS} if parse_stem(word).words]
rng, vocabulary = np.random.default_rng(seed), np.array(sorted(editable))
stems = [" ".join(rng.choice(vocabulary, 30)) + "?" for _ in range(3333)]
items = pd.DataFrame({"id": range(len(stems)), "stem": stems, "options": [["yes", "no"]] * len(stems)})
items.to_json(folder / "items.jsonl", orient="records", lines=True)
calls = rb.make_references(items)[["item_id", "condition"]]
calls.assign(correct=rng.integers(2, size=len(calls))).to_json(folder / "log.jsonl", orient="records", lines=True)

responses = []
for item, words in enumerate(rng.choice(vocabulary, (200, 400))):
    for condition, changed in {"baseline": 0, "repeat_1": 0.1, "fmt_quotes": 0.2, "typos_k3": 0.3}.items():
        text = " ".join(np.where(rng.random(len(words)) < changed, rng.choice(vocabulary, len(words)), words))
        responses.append({"item_id": item, "condition": condition, "response": text})
pd.DataFrame(responses).to_json(folder / "responses.jsonl", orient="records", lines=True)

for name, answer in {"numbers": "{0}", "expressions": "\\frac{{{0}x + {1}}}{{\\sqrt{{{1}}}}}"}.items():
    replies = []
    for item, (first, second) in enumerate(rng.integers(2, 500, (300, 2))):
        for condition in ("baseline", "repeat_1", "fmt_quotes", "typos_k3"):
            steps = " ".join(f"Then ${a} + {b} = {a + b}$, as before." for a, b in rng.integers(99, size=(20, 2)))
            text = (
                f"{steps} So the answer is $\\boxed{{{answer.format(first + rng.choice([0, 0, 0, 1, 2]), second)}}}$."
            )
            reference = answer.format(first, second)
            replies.append({"item_id": item, "condition": condition, "response": text, "reference": reference})
    pd.DataFrame(replies).to_json(folder / f"{name}.jsonl", orient="records", lines=True)
