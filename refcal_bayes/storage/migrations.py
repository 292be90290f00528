"""Brings a stored fit of format version 1 or 2 to today's format, in memory. Its numbers stay as they were."""

import msgspec
import numpy as np
import pandas as pd
import xarray as xr

from refcal_bayes.arrays import Ints, filled, ratio
from refcal_bayes.measures.observed import bootstrap_rates
from refcal_bayes.measures.rates import backgrounds, edited_shift
from refcal_bayes.outcomes.design import Declared
from refcal_bayes.outcomes.outcome import RECOVERY, Outcome, scored_outcome
from refcal_bayes.outcomes.pairing import make_study
from refcal_bayes.outcomes.stopping import going_on
from refcal_bayes.outcomes.study import Study
from refcal_bayes.storage.layout import EDITED_BACKGROUNDS, LOG_LIKELIHOOD, on_grid, stored_flip_rate
from refcal_bayes.storage.netcdf import ATTRIBUTE, FORMAT_VERSION
from refcal_bayes.storage.outcomes import outcomes_dataset, outcomes_table


def migrated(tree: xr.DataTree) -> xr.DataTree:
    record = msgspec.json.decode(tree.attrs[ATTRIBUTE])
    if record["format_version"] == FORMAT_VERSION:
        return tree
    study = _study(outcomes_table(tree["outcomes"].to_dataset()))
    groups = {name: _renamed(study, node.to_dataset()) for name, node in tree.children.items() if name != "outcomes"}
    groups["outcomes"] = outcomes_dataset(study)
    # Under this group's name, ArviZ took the total for the likelihood of a single observation.
    groups["sample_stats"][LOG_LIKELIHOOD] = groups.pop("log_likelihood")["outcomes"]
    if len(study.partial):
        groups["pooling"] = _with_recovery_background(study, groups["posterior"], groups["pooling"])

    for name in ("posterior", "pooling"):  # their draws use every bit of single precision, so sums need more
        groups[name] = groups[name].astype(float)

    record |= {"format_version": FORMAT_VERSION, "tune": record["spec"]["sampler"]["tune"]}
    record["spec"]["analysis"]["unseen_flips"] = 0  # they reported the quantiles of their draws as they were
    today = xr.DataTree.from_dict(groups)
    today.attrs = {**tree.attrs, ATTRIBUTE: msgspec.json.encode(record).decode()}
    return today


def _study(table: pd.DataFrame) -> Study:
    """These versions store no design. Their draws mean what their rules made of the table."""
    outcome = scored_outcome(table["outcome"].iloc[0], None) if "outcome" in table else Outcome()
    table = table.drop(columns="outcome", errors="ignore").rename(columns={"correct": "value"})
    study = make_study(table, Declared(outcome=outcome))
    stops = tuple(track.name for track in study.design.tracks if _was_taken_to_stop(going_on(study, track.steps)))
    return make_study(table, Declared(outcome=outcome, stops=stops)) if stops else study


def _was_taken_to_stop(counts: Ints) -> bool:
    failures, strays, passes, continued = counts.sum(axis=1).T
    expected = failures * filled(ratio(continued, passes))
    surprise = np.exp(-(np.maximum(expected - strays, 0) ** 2) / np.maximum(2 * expected, 1))
    if strays.any():
        return bool(((strays < 0.2 * expected) & (surprise < 0.01)).any())
    ending = 1 - continued.sum() / max(failures.sum() + passes.sum(), 1)
    return bool(failures.sum() > 1 and ending ** failures.sum() < 0.2)


def _renamed(study: Study, dataset: xr.Dataset) -> xr.Dataset:
    names = {name: str(name).replace("stickiness_", "overdispersion_") for name in dataset.variables}
    names |= {name: name.replace("benchmark", study.stratum_dim) for name in ("benchmark", "pair_benchmark")}
    return dataset.rename({old: new for old, new in names.items() if old != new and old in dataset.variables})


def _with_recovery_background(study: Study, posterior: xr.Dataset, pooling: xr.Dataset) -> xr.Dataset:
    """They lack the references' recoveries on the edited items. Resampling the outcomes gives them."""
    flip_rate = stored_flip_rate(study, posterior)
    shift = edited_shift(study, bootstrap_rates(study, flip_rate.shape[-1], seed=0))
    by_reference = (backgrounds(study, flip_rate)[..., None, :] + shift)[:, RECOVERY]
    of_failures, of_recoveries = EDITED_BACKGROUNDS
    grid = on_grid(study, by_reference.swapaxes(0, 1), pooling.sizes["chain"])
    return pooling.assign({of_recoveries: (pooling[of_failures].dims, grid)})
