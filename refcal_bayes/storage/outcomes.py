"""The stored form of the calls and their design. Changing it needs a new format version."""

from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd
import xarray as xr

from refcal_bayes.arrays import Array
from refcal_bayes.outcomes.design import Design
from refcal_bayes.outcomes.pairing import pair_calls
from refcal_bayes.outcomes.study import Study

_DESIGN = "design"


def outcomes_dataset(study: Study) -> xr.Dataset:
    """Text columns are stored as codes into their levels, verdicts as 1, 0 or -1 for none, and numbers as such."""
    dataset = xr.Dataset(attrs={_DESIGN: msgspec.json.encode(study.design).decode()})
    shown = study.outcome.shown(study.table["value"])
    table = study.table.assign(value=shown.round(12) if study.outcome.is_rating else shown)
    for name, column in table.rename(columns={"value": study.outcome.words.stored_as}).items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            dataset[name] = "call", pd.Categorical(column, copy=False).codes
            dataset[f"{name}_levels"] = f"{name}_level", column.cat.categories.to_numpy(object)
        elif ((column == 0) | (column == 1) | column.isna()).all():
            dataset[name] = "call", column.fillna(-1).to_numpy(np.int8)
        else:
            dataset[name] = "call", column.to_numpy()
    return dataset.assign(left_out=(("direction", "cell", "paired_condition"), study.left_out))


def outcomes_table(dataset: xr.Dataset) -> pd.DataFrame:
    def column(name: str) -> pd.Categorical | Array:
        codes = dataset[name].to_numpy()
        if f"{name}_levels" in dataset:
            return pd.Categorical.from_codes(codes, pd.Index(dataset[f"{name}_levels"].to_numpy().tolist()))
        return codes if codes.dtype.kind == "f" else np.where(codes < 0, np.nan, codes)

    return pd.DataFrame({name: column(str(name)) for name in dataset if dataset[name].dims == ("call",)})


def stored_study(dataset: xr.Dataset) -> Study:
    """The design is read, and no rule settles it again."""
    design = msgspec.json.decode(dataset.attrs[_DESIGN], type=Design)
    table = outcomes_table(dataset).rename(columns={design.outcome.words.stored_as: "value"})
    table["value"] = design.outcome.inner(table["value"])
    return replace(pair_calls(table, design), stored_left_out=dataset["left_out"].to_numpy())
