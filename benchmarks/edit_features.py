"""The features that need real models, along tracks of deletions. It needs the extras `semantic-shift` and `tokenizer`.

python benchmarks/edit_features.py ITEMS.jsonl
"""

import sys
import time

import pandas as pd

import refcal_bayes as rb
from refcal_bayes.outcomes.table import EMBEDDING_FEATURES, SHIFT_FEATURES, TOKEN_FEATURES

items = pd.read_json(sys.argv[1], lines=True).sample(5, random_state=0)
start = time.perf_counter()
prompts = rb.make_references(
    items,
    perturbations=["word_deletion", "typos_k3"],
    repeats=1,
    strip_examples=True,
    tokenizer="google-t5/t5-small",
    distances=["embedding", "semantic_shift"],
)
print(f"{prompts['applied'].sum()} edits took {time.perf_counter() - start:.0f} s.")
names = [*TOKEN_FEATURES, *EMBEDDING_FEATURES, *SHIFT_FEATURES]
print(prompts.groupby("condition", sort=False)[names].mean().round(3).to_string())
tracks = prompts.query("track == 'word_deletion'").groupby("item_id")
correlations = tracks.apply(lambda track: track["dose"].corr(track["semantic_shift"], method="spearman"))
print("Rank correlation of semantic_shift with the dose, by item:", correlations.round(2).tolist())
