"""From draws of the effects to draws of the cell-level rates."""

from dataclasses import replace

import numpy as np

from refcal_bayes.arrays import Floats, filled, logistic, ratio, sum_by
from refcal_bayes.inference.chains import step_rates, steps_of
from refcal_bayes.inference.model import Model
from refcal_bayes.inference.patterns import ACCURACY, FLIP
from refcal_bayes.inference.scores import score_rates
from refcal_bayes.measures.observed import bootstrap_rates, observed_rates
from refcal_bayes.measures.rates import Rates, backgrounds, edited_shift
from refcal_bayes.outcomes.kinds import BINARY, DRIFT
from refcal_bayes.outcomes.study import FAILURE, Study


def population_rates(model: Model, effects: Floats, seed: int, these_items: bool = False) -> Rates:
    """The rates on new items from the same benchmarks, or on those that were drawn, for each draw."""
    study, prompts = model.study, model.prompts
    parameters = model.parameters(effects, these_items) if these_items else model.on_new_clusters(effects, seed)
    if study.kind is BINARY:
        by_prompt = logistic(np.moveaxis(parameters.items[:, :, : len(prompts.names)], 0, -1))
        by_prompt = by_prompt.reshape(3, study.n_cells, *by_prompt.shape[1:])
        accuracy, by_prompt = by_prompt[ACCURACY, :, 0], by_prompt[:ACCURACY]
    else:
        accuracy, by_prompt, any_change = score_rates(study, parameters.scores)
    flip_rate = by_prompt[:, :, prompts.of_condition]
    if prompts.is_chained.any():
        flip_rate[:, :, steps_of(study)] = step_rates(study, parameters.chains)
    flip_rate[:, ~study.was_run] = np.nan

    items, share, selection = _design_draws(study, len(effects), seed)
    edited, unedited = flip_rate[:, :, study.partial], np.repeat(by_prompt[:, :, -1:], len(study.partial), axis=2)
    background = backgrounds(study, flip_rate)[..., None, :] + selection
    if (tilted := ~prompts.is_chained[study.partial] & (study.kind is BINARY)).any():
        by_draw = zip(*(_split_by_edit(model, draw) for draw in parameters.items), strict=True)
        for whole, part in zip((edited, unedited, background), by_draw, strict=True):
            # Groups without such items keep the rates of all items.
            whole[..., tilted, :] = (filled(np.stack(part, axis=-1), whole) + 0 * whole)[..., tilted, :]
    flip_rate[:, :, study.partial] = share * edited + (1 - share) * unedited

    answers = (items * np.stack([accuracy, 1 - accuracy]))[:, :, None] * _calls_an_item(study)[..., None]
    rates = Rates(items, accuracy, answers, flip_rate, share, edited, background)
    if study.kind is not DRIFT:
        return rates
    changed = any_change[FAILURE][:, prompts.of_condition] + 0 * flip_rate[FAILURE]
    changed[:, study.partial] += (1 - share[FAILURE]) * (any_change[FAILURE][:, -1:] - changed[:, study.partial])
    return replace(rates, identical=1 - changed)


def _calls_an_item(study: Study) -> Floats:
    """(direction, cell, condition). It is the same both ways, so calls lost on hard items do not bias accuracy.

    A direction that was left out, as when only correct answers are perturbed, stays out.
    """
    calls, items = observed_rates(study).answers[..., 0], study.baseline_counts[:, :, None]
    asked = ~study.left_out
    return filled(asked * ratio(calls.sum(axis=0), (asked * items).sum(axis=0)))


def _design_draws(study: Study, size: int, seed: int) -> tuple[Floats, Floats, Floats]:
    """The items of each cell, the edited shares, and how much higher the background is on the edited items.

    The model says nothing of a benchmark's mix of domains, or of which items get edited, so
    resampling gives their uncertainty.
    """
    observed = observed_rates(study)
    fixed = not len(study.partial) and len(study.strata) == len(study.benchmarks)
    resampled = observed if fixed else bootstrap_rates(study, size, seed)
    calls = observed.answers[:, :, study.partial]
    overall = ratio((calls * filled(observed.edited_share)).sum(axis=0), calls.sum(axis=0))
    share = filled(filled(resampled.edited_share, observed.edited_share), overall)
    selection = edited_shift(study, resampled)
    items, share, selection = (
        np.broadcast_to(own, (*own.shape[:-1], size)) for own in (resampled.items, share, selection)
    )
    return items, share, selection


def _split_by_edit(model: Model, rows: Floats) -> tuple[Floats, Floats, Floats]:
    """One draw's rates on each partial edit's edited items, on its unedited ones, and its background."""
    study, collapsed = model.study, model.collapsed
    weights, chances, _ = model.curves(rows)
    group, prompt = model.prompts_by_kind()
    n_kinds, edited = len(group), collapsed.kind_edited[: len(group)]
    by_condition = np.matvec(chances[group[:, None], prompt, FLIP], weights[:n_kinds])
    by_condition[~study.was_run[group % study.n_cells]] = np.nan

    def average(values: Floats, among: np.ndarray) -> Floats:
        size = model.evidence.patterns.kind_data[:n_kinds, :1] * among
        mean = ratio(sum_by(group, size * values, len(chances)), sum_by(group, size, len(chances)))
        return mean.reshape(2, study.n_cells, -1)

    own = by_condition[:, study.partial]
    background = [average(rate, edited) for rate in backgrounds(study, by_condition[..., None])]
    return average(own, edited), average(own, ~edited), np.stack(background)
