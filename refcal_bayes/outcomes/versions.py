"""Makes some models of a table the changes of others, as a new release is of the old one."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from refcal_bayes.errors import InputError, chosen, listed
from refcal_bayes.outcomes.table import BASELINE, CHANGE, REPEAT
from refcal_bayes.outcomes.values import as_text, in_order


def as_changes(table: pd.DataFrame, baseline_model: Sequence[str] | Mapping[str, str]) -> pd.DataFrame:
    """A new model's baseline and repeats become runs of one condition of the old model, under the new one's name."""
    old_of = _old_models(baseline_model, list(table["model"].unique()))
    table = table[table["model"].isin([*old_of, *old_of.values()])]
    is_resent = table["family"].isin([BASELINE, REPEAT])
    if not is_resent.all():
        message = "Models are compared on the baseline's prompt, so %s is left out."
        logging.getLogger("refcal_bayes").warning(message, listed(table["condition"][~is_resent].unique()))
    table = table[is_resent]
    if clashes := [name for name in old_of if name in set(table["condition"].unique())]:
        raise InputError(f"{listed(clashes)} names both a model and a condition. Rename one.")

    model, condition, run = (table[column].astype(str) for column in ("model", "condition", "run"))
    is_new = model.isin(list(old_of))
    labels = {
        "model": model.mask(is_new, model.map(old_of)),
        "condition": condition.mask(is_new, model),
        "run": run.mask(is_new & (table["family"] == REPEAT), (condition + " " + run).str.strip()),
    }
    return table.assign(
        **{name: in_order(pd.Series(as_text(column), table.index)) for name, column in labels.items()},
        family=table["family"].mask(is_new, CHANGE),
        applied=table["applied"].mask(is_new, np.nan),
    )


def _old_models(given: Sequence[str] | Mapping[str, str], models: list[str]) -> dict[str, str]:
    """For each new model, the one that it is held against. A lone name is the baseline of all the others."""
    names = [given] if isinstance(given, str) else list(given)
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif len(names) == 1 and (names[0] in models or "=" not in names[0]):
        pairs = [(name, old) for old in chosen("model", names, models) for name in models if name != old]
    elif all("=" in name for name in names):
        pairs = [(name.partition("=")[0].strip(), name.partition("=")[2].strip()) for name in names]
    else:
        raise InputError("--baseline-model takes one model, or pairs such as NEW=OLD.")
    if not pairs:
        raise InputError("--baseline-model needs a second model to compare with it.")
    chosen("model", [name for pair in pairs for name in pair], models)
    old_of = dict(pairs)
    if len(old_of) < len(pairs) or set(old_of) & set(old_of.values()):
        raise InputError("In --baseline-model, a new model has one baseline, and cannot be a baseline itself.")
    return old_of
