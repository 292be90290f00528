"""The stored form of the outcomes and the rates. Changing it needs a new format version."""

import msgspec
import numpy as np
import pandas as pd
import xarray as xr

from refcal_bayes.arrays import Array, Floats
from refcal_bayes.measures.observed import bootstrap_rates
from refcal_bayes.measures.rates import NEW_FORMAT, REFERENCES, Rates, backgrounds, edited_shift, excess
from refcal_bayes.outcomes.declared import Declared
from refcal_bayes.outcomes.kinds import DRIFT
from refcal_bayes.outcomes.pairing import pair_calls
from refcal_bayes.outcomes.study import DIRECTIONS, FAILURE, RECOVERY, Study
from refcal_bayes.outcomes.table import FORMAT, PERTURBATION, REPEAT
from refcal_bayes.storage.migrations import inferred_stops

DRAW = ("chain", "draw")
CELL = ("model", "benchmark")
_DECLARED = "declared"


def outcomes_dataset(table: pd.DataFrame, declared: Declared) -> xr.Dataset:
    """Text columns are stored as codes into their levels, verdicts as 1, 0 or -1 for none, and numbers as such."""
    dataset = xr.Dataset(attrs={_DECLARED: msgspec.json.encode(declared).decode()})
    for name, column in table.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            dataset[name] = "call", column.cat.codes.to_numpy()
            dataset[f"{name}_levels"] = f"{name}_level", column.cat.categories.to_numpy(object)
        elif (column.isin([0, 1]) | column.isna()).all():
            dataset[name] = "call", column.fillna(-1).to_numpy(np.int8)
        else:
            dataset[name] = "call", column.to_numpy()
    return dataset


def outcomes_table(dataset: xr.Dataset) -> pd.DataFrame:
    def column(name: str) -> pd.Categorical | Array:
        codes = dataset[name].to_numpy()
        if f"{name}_levels" in dataset:
            return pd.Categorical.from_codes(codes, pd.Index(dataset[f"{name}_levels"].to_numpy().tolist()))
        return codes if codes.dtype.kind == "f" else np.where(codes < 0, np.nan, codes)

    return pd.DataFrame({name: column(str(name)) for name in dataset if dataset[name].dims == ("call",)})


def stored_study(dataset: xr.Dataset) -> Study:
    table = outcomes_table(dataset)
    if _DECLARED in dataset.attrs:
        return pair_calls(table, msgspec.json.decode(dataset.attrs[_DECLARED], type=Declared))
    stops = inferred_stops(study := pair_calls(table))
    return pair_calls(table, Declared(stops=stops)) if stops else study


def coordinates(study: Study) -> dict[str, list[str]]:
    return {
        "model": list(study.models),
        "benchmark": list(study.strata["name"]),
        "condition": list(study.conditions),
        "edit": study.names_in(FORMAT, PERTURBATION),
        "perturbation": study.names_in(PERTURBATION),
        "partial_edit": [study.conditions[index] for index in study.partial],
        "direction": list(DIRECTIONS),
        "reference": list(REFERENCES),
    }


def labelled(variables: dict[str, tuple[tuple[str, ...], Array]], labels: dict[str, list[str]]) -> xr.Dataset:
    """A dataset of the variables that are not empty, with a coordinate on every dimension."""
    dataset = xr.Dataset({name: variable for name, variable in variables.items() if variable[1].size})
    named = {dim: np.array(labels[str(dim)], object) for dim in dataset.dims if dim in labels}
    return dataset.assign_coords(named | {dim: np.arange(dataset.sizes[dim]) for dim in DRAW if dim in dataset.dims})


def on_grid(study: Study, values: Array, chains: int) -> Floats:
    """From (cell, ..., sample) to (chain, draw, model, benchmark, ...), NaN where a model lacks a benchmark."""
    shape = (values.shape[-1], len(study.models), len(study.strata), *values.shape[1:-1])
    grid = np.full(shape, np.nan, np.float32)
    grid[:, study.cell_model, study.cell_stratum] = np.moveaxis(values, -1, 0)
    return grid.reshape(chains, len(grid) // chains, *grid.shape[1:])


def off_grid(study: Study, variable: xr.DataArray) -> Floats:
    """The inverse of `on_grid`, also for a variable without draws."""
    grid = variable.transpose(*CELL, ..., *(dim for dim in DRAW if dim in variable.dims)).to_numpy()
    cells = grid[study.cell_model, study.cell_stratum]
    shape = (*cells.shape[:-2], -1) if "draw" in variable.dims else (*cells.shape, 1)
    return np.ascontiguousarray(cells, float).reshape(shape)


def rate_datasets(study: Study, rates: Rates, chains: int) -> tuple[xr.Dataset, xr.Dataset]:
    """The rates that people look at, for the `posterior` group, and the rest, for `pooling`."""

    def variable(values: Floats, *dims: str) -> tuple[tuple[str, ...], Floats]:
        return (*DRAW, *CELL, *dims), on_grid(study, values, chains)

    if rates.identical is not None:
        shown = {"drift": variable(rates.flip_rate[FAILURE], "condition")}
        shown["identical"] = variable(rates.identical, "condition")
    else:
        shown = {"baseline_accuracy": variable(rates.baseline_accuracy)}
        for name, flip_rate in zip(DIRECTIONS, rates.flip_rate, strict=True):
            shown[study.kind.named(name)] = variable(flip_rate, "condition")
    for reference, added in excess(study, rates).items():
        dim, families = ("edit", (FORMAT, PERTURBATION)) if reference == REPEAT else ("perturbation", (PERTURBATION,))
        shown[f"beyond_{reference}"] = variable(added[FAILURE][:, study.in_family(*families)], dim)
    rest = {name: variable(getattr(rates, name).swapaxes(0, 1), *dims) for name, dims in _POOLING.items()}
    for direction, name in enumerate(_EDITED_BACKGROUNDS):
        rest[name] = variable(rates.edited_background[:, direction].swapaxes(0, 1), "reference", "partial_edit")
    if rates.new_format_rate is not None:
        rest[NEW_FORMAT] = variable(rates.new_format_rate.swapaxes(0, 1), "direction")
    rest["items"] = variable(rates.items)
    return labelled(shown, coordinates(study)), labelled(rest, coordinates(study))


def stored_rates(study: Study, tree: xr.DataTree) -> Rates:
    posterior, pooling = tree["posterior"].dataset, tree["pooling"].dataset
    harm = off_grid(study, posterior[study.kind.named("new_failure")])
    if study.kind is DRIFT:
        accuracy, recovery, identical = np.ones_like(harm[:, 0]), 0 * harm, off_grid(study, posterior["identical"])
    else:
        accuracy, identical = off_grid(study, posterior["baseline_accuracy"]), None
        recovery = off_grid(study, posterior[study.kind.named("recovery")])
    flip_rate, empty = np.stack([harm, recovery]), np.empty((2, study.n_cells, 0, accuracy.shape[-1]))

    def pooling_part(name: str) -> Floats:
        return off_grid(study, pooling[name]).swapaxes(0, 1) if name in pooling else empty

    edited_background = list(map(pooling_part, _EDITED_BACKGROUNDS))
    if len(study.partial) and _EDITED_BACKGROUNDS[RECOVERY] not in pooling:
        edited_background[RECOVERY] = _migrated_background(study, flip_rate)
    return Rates(
        items=off_grid(study, pooling["items"]),
        baseline_accuracy=accuracy,
        flip_rate=flip_rate,
        edited_background=np.stack(edited_background, axis=1),
        identical=identical,
        new_format_rate=pooling_part(NEW_FORMAT) if NEW_FORMAT in pooling else None,
        **{name: pooling_part(name) for name in _POOLING},
    )


def _migrated_background(study: Study, flip_rate: Floats) -> Floats:
    """Versions 1 and 2 lack the references' recoveries on the edited items. Resampling the outcomes gives them."""
    shift = edited_shift(study, bootstrap_rates(study, flip_rate.shape[-1], seed=0))
    return np.asarray(backgrounds(study, flip_rate)[..., None, :] + shift)[:, RECOVERY]


def check_layout(study: Study, tree: xr.DataTree) -> None:
    """Raises LookupError if a group is lacking, or was cut down to other labels than the outcomes have."""
    groups = ["posterior", "pooling", "sample_stats", "log_likelihood", "log_prior", "posterior_predictive"]
    datasets = [tree[name].dataset for name in (*groups, "observed_data", *["item_effects"] * (study.moved is None))]
    rates = datasets[0][study.kind.named("new_failure")]
    for dim in (*CELL, "condition"):
        if rates[dim].to_numpy().tolist() != coordinates(study)[dim]:
            raise LookupError(f"other {dim}s")
    if any(rates.sizes[dim] != datasets[1].sizes[dim] for dim in DRAW):
        raise LookupError("other draws")


_POOLING = {
    "answers": ("direction", "condition"),
    "edited_share": ("direction", "partial_edit"),
    "edited_flip_rate": ("direction", "partial_edit"),
}
_EDITED_BACKGROUNDS = ("edited_background", "edited_recovery_background")
