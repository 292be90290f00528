"""From draws of the effects to draws of the cell-level rates."""

import numpy as np

from refcal_bayes.arrays import Floats, filled, logistic, ratio, sum_by
from refcal_bayes.inference.model import Model
from refcal_bayes.inference.patterns import ACCURACY, FLIP
from refcal_bayes.measures.observed import bootstrap_rates, observed_rates
from refcal_bayes.measures.rates import Rates, backgrounds
from refcal_bayes.outcomes.study import FAILURE, Study

_LEFT_OUT_FROM = 10  # items without a single call; fewer can all be missing by chance


def population_rates(model: Model, effects: Floats, seed: int) -> Rates:
    """The rates on new items from the same benchmarks, for each draw."""
    study, rows = model.study, model.rows(effects)
    by_prompt = logistic(np.moveaxis(rows[:, :, : len(model.prompts.names)], 0, -1))
    by_prompt = by_prompt.reshape(3, study.n_cells, *by_prompt.shape[1:])
    accuracy, flip_rate = by_prompt[ACCURACY, :, 0], by_prompt[:ACCURACY, :, model.prompts.of_condition]
    flip_rate[:, ~study.was_run] = np.nan
    items, share = _design_draws(study, len(effects), seed)

    edited = flip_rate[:, :, study.partial]
    background = np.repeat(backgrounds(study, flip_rate[FAILURE])[:, :, None], len(study.partial), axis=2)
    if len(study.partial):
        # Groups without such items keep the rates of all items.
        split = [np.stack(part, axis=-1) for part in zip(*(_split_by_edit(model, draw) for draw in rows), strict=True)]
        edited, background = filled(split[0], edited) + 0 * edited, filled(split[2], background)
        flip_rate[:, :, study.partial] = share * edited + (1 - share) * filled(split[1], by_prompt[:ACCURACY, :, -1:])

    answers = (items * np.stack([accuracy, 1 - accuracy]))[:, :, None] * _calls_an_item(study)[..., None]
    return Rates(items, accuracy, answers, flip_rate, share, edited, background)


def _calls_an_item(study: Study) -> Floats:
    """(direction, cell, condition). It is the same both ways, so calls lost on hard items do not bias accuracy.

    A direction that was left out, as when only correct answers are perturbed, stays out.
    """
    calls, items = study.totals(study.calls), study.baseline_counts[:, :, None]
    asked = (calls > 0) | (items < _LEFT_OUT_FROM)
    return filled(asked * ratio(calls.sum(axis=0), (asked * items).sum(axis=0)))


def _design_draws(study: Study, size: int, seed: int) -> tuple[Floats, Floats]:
    """The items of each cell, and the edited shares.

    The model says nothing of a benchmark's mix of domains, or of which items get edited, so
    resampling gives their uncertainty.
    """
    observed = observed_rates(study)
    fixed = not len(study.partial) and len(study.strata) == len(study.benchmarks)
    resampled = observed if fixed else bootstrap_rates(study, size, seed)
    calls = observed.answers[:, :, study.partial]
    overall = ratio((calls * filled(observed.edited_share)).sum(axis=0), calls.sum(axis=0))
    share = filled(filled(resampled.edited_share, observed.edited_share), overall)
    return np.broadcast_to(resampled.items, (study.n_cells, size)), np.broadcast_to(share, (*share.shape[:-1], size))


def _split_by_edit(model: Model, rows: Floats) -> tuple[Floats, Floats, Floats]:
    """One draw's rates on each partial edit's edited items, on its unedited ones, and its background."""
    study, collapsed = model.study, model.collapsed
    weights, chances, _ = model.curves(rows)
    group, prompt = model.prompts_by_kind()
    n_kinds, edited = len(group), collapsed.kind_edited[: len(group)]
    by_condition = np.matvec(chances[group[:, None], prompt, FLIP], weights[:n_kinds])
    by_condition[~study.was_run[group % study.n_cells]] = np.nan

    def average(values: Floats, among: np.ndarray) -> Floats:
        size = collapsed.patterns.kind_data[:n_kinds, :1] * among
        mean = ratio(sum_by(group, size * values, len(chances)), sum_by(group, size, len(chances)))
        return mean.reshape(2, study.n_cells, -1)

    own = by_condition[:, study.partial]
    background = [average(rate, edited)[FAILURE] for rate in backgrounds(study, by_condition[..., None])]
    return average(own, edited), average(own, ~edited), np.stack(background)
