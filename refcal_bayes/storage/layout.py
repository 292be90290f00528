"""The stored form of the rates. Changing it needs a new format version."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from refcal_bayes.arrays import Array, Floats
from refcal_bayes.measures.rates import NEW_FORMAT, REFERENCES, Rates, excess
from refcal_bayes.outcomes.outcome import DIRECTIONS, FAILURE
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import FORMAT, PERTURBATION, REPEAT

DRAW = ("chain", "draw")
LOG_LIKELIHOOD = "total_log_likelihood"  # in `sample_stats`
EDITED_BACKGROUNDS = ("edited_background", "edited_recovery_background")
_SIZES = "size_"  # before the names of what `Rates.sizes` holds
_POOLING = {
    "answers": ("direction", "condition"),
    "edited_share": ("direction", "partial_edit"),
    "edited_flip_rate": ("direction", "partial_edit"),
}

type Variables = Mapping[str, tuple[tuple[str, ...], Array]]


def cell_dims(study: Study) -> tuple[str, str]:
    return "model", study.stratum_dim


def baseline_name(study: Study) -> str:
    outcome = study.outcome
    return f"baseline_{outcome.named('accuracy') if outcome.event or outcome.is_rating else 'accuracy'}"


def judged_against(reference: str) -> tuple[str, tuple[str, ...]]:
    """The dimension of the conditions that are held against this reference, and their families."""
    return ("edit", (FORMAT, PERTURBATION)) if reference == REPEAT else ("perturbation", (PERTURBATION,))


def coordinates(study: Study) -> dict[str, list[str]]:
    return {
        "model": list(study.models),
        study.stratum_dim: list(study.strata["name"]),
        "condition": list(study.design.conditions),
        "edit": study.design.names_in(FORMAT, PERTURBATION),
        "perturbation": study.design.names_in(PERTURBATION),
        "partial_edit": [study.design.conditions[index] for index in study.partial],
        "direction": list(DIRECTIONS),
        "reference": list(REFERENCES),
    }


def labelled(variables: Variables | xr.Dataset, labels: dict[str, list[str]]) -> xr.Dataset:
    """A dataset of the variables that are not empty, with a coordinate on every dimension."""
    dataset = variables if isinstance(variables, xr.Dataset) else xr.Dataset(variables)
    dataset = dataset.drop_vars([name for name, values in dataset.items() if not values.size])
    named = {dim: np.array(labels[str(dim)], object) for dim in dataset.dims if dim in labels}
    return dataset.assign_coords(named | {dim: np.arange(dataset.sizes[dim]) for dim in DRAW if dim in dataset.dims})


def compact(draws: Floats) -> Floats:
    """To 16 significant bits, which is far within the Monte Carlo error. The empty last byte compresses away."""
    bits = np.ascontiguousarray(draws, np.float32).view(np.uint32)
    return ((bits + 0x80) & ~np.uint32(0xFF)).view(np.float32)


def on_grid(study: Study, values: Array, chains: int) -> Floats:
    """From (cell, ..., sample) to (chain, draw, model, stratum, ...), NaN where a model lacks a stratum."""
    shape = (values.shape[-1], len(study.models), len(study.strata), *values.shape[1:-1])
    grid = np.full(shape, np.nan, np.float32)
    grid[:, study.cell_model, study.cell_stratum] = np.moveaxis(values, -1, 0)
    return grid.reshape(chains, len(grid) // chains, *grid.shape[1:])


def off_grid(study: Study, variable: xr.DataArray) -> Floats:
    """The inverse of `on_grid`, also for a variable without draws. Single precision stays single."""
    grid = variable.transpose(*cell_dims(study), ..., *(dim for dim in DRAW if dim in variable.dims)).to_numpy()
    cells = grid[study.cell_model, study.cell_stratum]
    shape = (*cells.shape[:-2], -1) if "draw" in variable.dims else (*cells.shape, 1)
    return np.ascontiguousarray(cells, np.result_type(cells, np.float32)).reshape(shape)


def rate_datasets(study: Study, rates: Rates, chains: int) -> tuple[xr.Dataset, xr.Dataset]:
    """The rates that people look at, for the `posterior` group, and the rest, for `pooling`."""

    def variable(values: Floats, *dims: str) -> tuple[tuple[str, ...], Floats]:
        return (*DRAW, *cell_dims(study), *dims), compact(on_grid(study, values, chains))

    outcome = study.outcome
    if not study.design.has_baseline:
        shown = {outcome.named("accuracy"): variable(outcome.shown(1 - rates.flip_rate[FAILURE]), "condition")}
    elif rates.identical is not None:
        shown = {"drift": variable(rates.flip_rate[FAILURE], "condition")}
        shown["identical"] = variable(rates.identical, "condition")
    else:
        shown = {baseline_name(study): variable(outcome.shown(rates.baseline_accuracy))}
        for name, flip_rate in zip(DIRECTIONS, rates.flip_rate, strict=True):
            shown[outcome.named(name)] = variable(flip_rate, "condition")
    for reference, added in excess(study, rates).items():
        dim, families = judged_against(reference)
        shown[f"beyond_{reference}"] = variable(added[FAILURE][:, study.design.in_family(*families)], dim)
    rest = {"items": variable(rates.items)}
    for prefix, part in {"": rates, _SIZES: rates.sizes}.items():
        if part is None:
            continue
        for name, dims in (_POOLING | ({"flip_rate": ("direction", "condition")} if prefix else {})).items():
            rest[prefix + name] = variable(getattr(part, name).swapaxes(0, 1), *dims)
        for side, name in enumerate(EDITED_BACKGROUNDS):
            rest[prefix + name] = variable(part.edited_background[:, side].swapaxes(0, 1), "reference", "partial_edit")
        if part.new_format_rate is not None:
            rest[prefix + NEW_FORMAT] = variable(part.new_format_rate.swapaxes(0, 1), "direction")
    return labelled(shown, coordinates(study)), labelled(rest, coordinates(study))


def stored_flip_rate(study: Study, posterior: xr.Dataset) -> Floats:
    """What can only be lost has recoveries of zero."""
    outcome = study.outcome
    if study.design.has_baseline:
        stored = [off_grid(study, posterior[outcome.named(name)]) for name in study.design.directions]
    else:
        stored = [1 - outcome.inner(off_grid(study, posterior[outcome.named("accuracy")]))]
    return np.stack(stored if study.design.has_recoveries else [*stored, np.where(np.isnan(stored[0]), np.nan, 0)])


def stored_rates(study: Study, tree: xr.DataTree) -> Rates:
    posterior, pooling = tree["posterior"].to_dataset(), tree["pooling"].to_dataset()
    items = off_grid(study, pooling["items"])
    accuracy = np.ones_like(items)
    if study.design.has_recoveries:
        accuracy = study.outcome.inner(off_grid(study, posterior[baseline_name(study)]))

    def by_direction(name: str) -> Floats:
        if name not in pooling:  # there is no partial edit
            return np.empty((2, study.n_cells, 0, items.shape[-1]), items.dtype)
        return off_grid(study, pooling[name]).swapaxes(0, 1)

    def part(prefix: str, flip_rate: Floats, sizes: Rates | None) -> Rates:
        return Rates(
            items=items,
            baseline_accuracy=accuracy,
            flip_rate=flip_rate,
            edited_background=np.stack([by_direction(prefix + name) for name in EDITED_BACKGROUNDS], axis=1),
            identical=None if study.outcome.has_accuracy else off_grid(study, posterior["identical"]),
            new_format_rate=by_direction(prefix + NEW_FORMAT) if NEW_FORMAT in pooling else None,
            sizes=sizes,
            **{name: by_direction(prefix + name) for name in _POOLING},
        )

    has_sizes = study.outcome.is_rating and study.design.has_baseline
    sizes = part(_SIZES, by_direction(_SIZES + "flip_rate"), None) if has_sizes else None
    return part("", stored_flip_rate(study, posterior), sizes)


def check_layout(study: Study, tree: xr.DataTree) -> None:
    """Raises LookupError if a group is lacking, or was cut down to other labels than the outcomes have."""
    groups = ["posterior", "pooling", "sample_stats", "posterior_predictive", "observed_data"]
    has_items = study.outcome.is_binary and study.design.has_baseline
    if lacking := [name for name in groups + ["item_effects"] * has_items if name not in tree.children]:
        raise LookupError(f"no {lacking[0]}")
    rates = tree["posterior"].dataset[study.outcome.named("new_failure" if study.design.has_baseline else "accuracy")]
    for dim in (*cell_dims(study), "condition"):
        if rates[dim].to_numpy().tolist() != coordinates(study)[dim]:
            raise LookupError(f"other {dim}s")
    if any(rates.sizes[dim] != tree["pooling"].sizes[dim] for dim in DRAW):
        raise LookupError("other draws")
