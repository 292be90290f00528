"""From draws of the effects to draws of the cell-level rates."""

import numpy as np

from refcal_bayes.arrays import Floats, filled, logistic, ratio, sum_by
from refcal_bayes.inference.model import Model
from refcal_bayes.inference.patterns import ACCURACY, FLIP
from refcal_bayes.measures.observed import bootstrap_rates, observed_rates
from refcal_bayes.measures.rates import Rates, backgrounds
from refcal_bayes.outcomes.study import FAILURE, Study


def population_rates(model: Model, effects: Floats, seed: int) -> Rates:
    """The rates on new items from the same benchmarks, for each draw."""
    study, rows = model.study, model.rows(effects)
    by_prompt = logistic(np.moveaxis(rows[:, :, : len(model.prompts.names)], 0, -1))
    by_prompt = by_prompt.reshape(3, study.n_cells, *by_prompt.shape[1:])
    accuracy, flip_rate = by_prompt[ACCURACY, :, 0], by_prompt[:ACCURACY, :, model.prompts.of_condition]
    flip_rate[:, ~study.was_run] = np.nan
    calls_an_item, share = _design_draws(study, len(effects), seed)

    edited = flip_rate[:, :, study.partial]
    background = np.repeat(backgrounds(study, flip_rate[FAILURE])[:, :, None], len(study.partial), axis=2)
    if len(study.partial):
        # Groups without such items keep the rates of all items.
        split = [np.stack(part, axis=-1) for part in zip(*(_split_by_edit(model, draw) for draw in rows), strict=True)]
        edited, background = filled(split[0], edited) + 0 * edited, filled(split[2], background)
        flip_rate[:, :, study.partial] = share * edited + (1 - share) * filled(split[1], by_prompt[:ACCURACY, :, -1:])

    items = np.repeat(study.baseline_counts.sum(axis=0)[:, None], len(effects), axis=1)
    answers = (items * np.stack([accuracy, 1 - accuracy]))[:, :, None] * calls_an_item
    return Rates(items, accuracy, answers, flip_rate, share, edited, background)


def _design_draws(study: Study, size: int, seed: int) -> tuple[Floats, Floats]:
    """Calls an item and edited shares, by direction, cell and condition.

    The model says nothing of which items get called or edited, so resampling gives their uncertainty.
    """
    observed = observed_rates(study)
    regular = (
        not len(study.partial) and (study.calls == study.calls[np.searchsorted(study.pair_cell, study.pair_cell)]).all()
    )
    resampled = observed if regular else bootstrap_rates(study, size, seed)
    right = resampled.items * resampled.baseline_accuracy
    at_baseline = np.stack([right, resampled.items - right]).round()[:, :, None]
    calls = observed.answers.sum(axis=0)
    edited = (observed.answers[:, :, study.partial] * filled(observed.edited_share)).sum(axis=0)
    share = filled(filled(resampled.edited_share, observed.edited_share), ratio(edited, calls[:, study.partial]))
    calls_an_item = filled(ratio(resampled.answers, at_baseline), calls / observed.items[:, None])
    return calls_an_item, np.broadcast_to(share, (*share.shape[:-1], size))


def _split_by_edit(model: Model, rows: Floats) -> tuple[Floats, Floats, Floats]:
    """One draw's rates on each partial edit's edited items, on its unedited ones, and its background."""
    study, collapsed = model.study, model.collapsed
    weights, chances = model.curves(rows)
    n_kinds = collapsed.patterns.group_start[len(chances)]
    group, edited = collapsed.kind_group[:n_kinds], collapsed.kind_edited[:n_kinds]
    by_prompt = np.matvec(chances[group, :, FLIP], weights[:n_kinds])
    by_condition = by_prompt[:, model.prompts.of_condition]
    by_condition[:, study.partial] = np.where(edited, by_condition[:, study.partial], by_prompt[:, -1:])
    by_condition[~study.was_run[group % study.n_cells]] = np.nan

    def average(values: Floats, among: np.ndarray) -> Floats:
        size = collapsed.patterns.kind_data[:n_kinds, :1] * among
        mean = ratio(sum_by(group, size * values, len(chances)), sum_by(group, size, len(chances)))
        return mean.reshape(2, study.n_cells, -1)

    own = by_condition[:, study.partial]
    background = [average(rate, edited)[FAILURE] for rate in backgrounds(study, by_condition[..., None])]
    return average(own, edited), average(own, ~edited), np.stack(background)
