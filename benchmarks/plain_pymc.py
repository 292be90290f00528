"""The rival of `fit`: a logistic model with an effect for each item and each model-item pair, as one would write it.

    python plain_pymc.py OUTCOMES CHAINS TUNE DRAWS

It is non-centred, adds up the calls of the unedited prompt, and samples with nutpie. It needs a complete table.
"""

import sys

import nutpie
import pandas as pd
import pymc as pm

calls = pd.read_csv(sys.argv[1])
chains, tune, draws = map(int, sys.argv[2:])
calls["edit"] = calls["condition"].where(calls["family"].isin(["format", "perturbation"]), "")
right, asked = (
    calls.pivot_table("correct", ["benchmark", "item_id", "model"], "edit", aggfunc=how) for how in ("sum", "count")
)
cell, cells = right.index.droplevel("item_id").factorize()
item, items = right.index.droplevel("model").factorize()
edits = right.columns[1:]

coords = {"cell": range(len(cells)), "item": range(len(items)), "pair": range(len(right)), "edit": edits}
with pm.Model(coords=coords) as model:
    level = pm.Normal("level", 0, 10, dims="cell")
    of_item = pm.HalfNormal("item_scale", 10) * pm.Normal("item_z", dims="item")
    of_pair = pm.HalfNormal("pair_scale", 10) * pm.Normal("pair_z", dims="pair")
    effect = pm.Normal("effect", 0, 2, dims="edit")
    in_cell = effect + pm.HalfNormal("effect_scale", 1) * pm.Normal("effect_z", dims=("cell", "edit"))
    with_unedited = pm.math.concatenate([pm.math.zeros((len(cells), 1)), in_cell], axis=1)
    log_odds = (level[cell] + of_item[item] + of_pair)[:, None] + with_unedited[cell]
    pm.Binomial("right", asked.to_numpy(), logit_p=log_odds, observed=right.to_numpy())

compiled = nutpie.compile_pymc_model(model)
trace = nutpie.sample(compiled, chains=chains, tune=tune, draws=draws, seed=1, save_warmup=False, progress_bar=False)
print(trace["posterior"]["effect"].mean(["chain", "draw"]).to_series())
