"""Posterior differences between models, groups of models or conditions, and the models' ranks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from refcal_bayes.analysis.prompt_groups import between_prompts, members_of, names_conditions
from refcal_bayes.arrays import Bools, Floats, Ints, filled, ratio, sum_by
from refcal_bayes.errors import InputError, chosen, listed
from refcal_bayes.measures.contrasts import on_one_mix
from refcal_bayes.measures.groups import cell_labels
from refcal_bayes.measures.measure import Measure
from refcal_bayes.measures.observed import observed_rates
from refcal_bayes.measures.posterior import describe_draws
from refcal_bayes.measures.rates import Rates
from refcal_bayes.measures.roles import BY_MEDIAN, in_the_data, main_conditions, main_measure, net_measure
from refcal_bayes.measures.summary import describe_resamples, mean_and_sd
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL, ALL_PROMPTS
from refcal_bayes.results.fit import Fit, FitSource, load_with_warning

_UNSEEN = 1.5  # answers, as an SD: the bootstrap's is zero where nothing flipped, which proves no equality


@dataclass(frozen=True, eq=False)
class _Side:
    name: str
    condition: str
    cells: Bools


def compare(
    fit: FitSource,
    *,
    models: Sequence[str] | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
    perturbations: Sequence[str] | None = None,
    measure: str | None = None,
) -> pd.DataFrame:
    """The first side less the second, overall and on each benchmark that both sides have.

    Give two `models`, two named `groups` of models or of conditions, or two `perturbations` (any two conditions will
    do). The measure is the headline unless another is named. The paired bootstrap stands beside it.
    """
    return differences(load_with_warning(fit), models, groups, perturbations, measure)


def differences(
    fit: Fit,
    models: Sequence[str] | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
    perturbations: Sequence[str] | None = None,
    measure: str | None = None,
) -> pd.DataFrame:
    given = [sides for sides in (models, groups, perturbations) if sides]
    if len(given) != 1 or isinstance(given[0], str) or len(set(given[0])) != 2 or len(given[0]) != 2:
        raise InputError("Compare exactly two different models, two groups of models, or two perturbations.")
    study, cells = fit.study, cell_labels(fit.study)
    if groups and names_conditions(study, groups):
        return between_prompts(fit, groups, measure)
    if models and not set(models) <= set(study.models) and set(models) <= set(study.design.conditions):
        models, perturbations = None, models  # as after --baseline-model
    teams = {} if perturbations else _teams(groups or {name: [name] for name in models or ()}, study.models)
    involved = cells["model"].isin([model for team in teams.values() for model in team]).to_numpy()
    sources = [
        _on_shared_prompts(study, rates, involved)
        for rates in (fit.rates, observed_rates(study), fit.data.resampled_rates)
    ]
    posterior = fit.measure(measure or _usual_measure(study), sources[0])
    observed, resampled = (fit.measure(in_the_data(posterior.name), rates) for rates in sources[1:])

    contrasts = []
    if perturbations:
        conditions = chosen(
            f"{posterior.name} condition", study.design.with_track_means(perturbations), posterior.conditions
        )
        for model in (ALL, *study.models):
            among = ((cells["model"] == model) | (model == ALL)).to_numpy()
            contrasts.append((model, ALL, [_Side(name, name, among) for name in conditions]))
    else:
        for condition in _conditions_of(fit, posterior):
            sides = [_Side(name, condition, cells["model"].isin(team).to_numpy()) for name, team in teams.items()]
            contrasts.append((ALL, condition, sides))

    rows = []
    unit = np.arange(study.n_cells) if perturbations else study.cell_stratum
    for model, condition, sides in contrasts:
        names = np.array([ALL, *study.benchmarks], object)
        places = np.array([(cells["benchmark"] == name) | (name == ALL) for name in names])
        point = np.subtract(*_on_one_mix(observed, sides, unit, places))
        if not (shared := ~np.isnan(point[:, 0])).any():
            continue
        draws, resamples = (
            np.subtract(*_on_one_mix(source, sides, unit, places[shared])) for source in (posterior, resampled)
        )
        labels = {"first": sides[0].name, "second": sides[1].name, "model": model, "benchmark": names[shared]}
        data = {"observed": point[shared, 0]} | describe_resamples(resamples)
        if not posterior.has_bootstrap:
            data |= describe_resamples(np.nan * resamples)
        elif not perturbations:
            answers = _fewest_answers(observed, sides, places[shared])
            draws = _unpooled(draws, data["observed"], np.hypot(filled(data["boot_sd"]), _UNSEEN / answers))
        columns = describe_draws(draws, posterior.name in BY_MEDIAN) | data
        columns["sd_ratio"] = ratio(columns["sd"], data["boot_sd"])
        rows.append(pd.DataFrame(labels | {"condition": condition, "measure": posterior.name} | columns))
    if not rows:
        raise InputError(f"The two sides have no benchmark in common on which {posterior.name} is defined.")
    return pd.concat(rows, ignore_index=True)


def rank_models(fit: FitSource, *, measure: str | None = None) -> pd.DataFrame:
    """The probability of each rank for each model and condition, on the benchmarks that all of them have.

    Rank 1 is the lowest value of the measure, so for the headline it is the model that loses the fewest right answers.
    That largely follows accuracy. `net_beyond_format` ranks by the accuracy that is lost, the greatest loss first.
    """
    fit = load_with_warning(fit)
    study, rows = fit.study, []
    if len(study.models) < 2:
        raise InputError("There is only one model to rank. Two perturbations can still be compared.")
    everywhere = np.ones((1, study.n_cells), bool)
    posterior = fit.measure(measure or _usual_measure(study), _on_shared_prompts(study, fit.rates, everywhere[0]))
    observed = fit.measure(in_the_data(posterior.name), _on_shared_prompts(study, observed_rates(study), everywhere[0]))
    for condition in _conditions_of(fit, posterior):
        of_condition = posterior.of([condition])
        entrants = np.unique(study.cell_model[observed.of([condition]).denominator[:, 0, 0] > 0])
        if len(entrants) < 2:
            continue
        sides = [_Side(study.models[model], condition, study.cell_model == model) for model in entrants]
        draws = _on_one_mix(of_condition, sides, study.cell_stratum, everywhere)[:, 0]
        if (draws := draws[:, ~np.isnan(draws).any(axis=0)]).size:
            # Models that tie, as when an edit touched none of their items, share their ranks evenly.
            below, level = (draws[:, None] > draws).sum(axis=1), (draws[:, None] == draws).sum(axis=1)
            rows += [
                (condition, posterior.name, side.name, rank + 1, np.mean(((low <= rank) & (rank < low + ties)) / ties))
                for side, low, ties in zip(sides, below, level, strict=True)
                for rank in range(len(sides))
            ]
    if not rows:
        raise InputError(
            "There is nothing to rank: that needs two models with data, and a benchmark that all such have."
        )
    return pd.DataFrame(rows, columns=["condition", "measure", "model", "rank", "probability"])


def _usual_measure(study: Study) -> str:
    is_of_shifts = study.outcome.is_rating and study.design.has_baseline
    return str(net_measure(study)) if is_of_shifts else main_measure(study)


def _on_shared_prompts(study: Study, rates: Rates, cells: Bools) -> Rates:
    """Means over different prompts cannot be compared, so each stratum keeps those that these cells share."""
    if study.design.has_baseline:
        return rates
    lacking = sum_by(study.cell_stratum[cells], ~study.was_run[cells], len(study.strata))
    return replace(rates, answers=rates.answers * (lacking == 0)[study.cell_stratum, :, None])


def _unpooled(draws: Floats, observed: Floats, error: Floats) -> Floats:
    """The draws as if the model had a term for this very difference, with a flat prior.

    The fit took the models to be alike, and so shrinks a difference that the user has reason to
    expect. To a normal approximation, freeing it gives it the data's mean and spread.
    """
    mean, sd = (values[:, None] for values in mean_and_sd(draws))
    return observed[:, None] + (draws - mean) * filled(ratio(error[:, None], sd))


def _fewest_answers(measure: Measure, sides: list[_Side], places: Bools) -> Floats:
    """For each place, of the side that has fewer."""
    answers = [measure.of([side.condition]).pooled_denominator(1.0 * (places & side.cells)) for side in sides]
    return np.asarray(np.min(answers, axis=0)[:, 0, 0])


def _conditions_of(fit: Fit, measure: Measure) -> list[str]:
    if ALL_PROMPTS in measure.conditions:
        return [ALL_PROMPTS]
    if measure.name in (main_measure(fit.study), net_measure(fit.study)):
        return [name for name in main_conditions(fit.study) if name in measure.conditions]
    return [name for name in measure.conditions if name not in fit.study.design.names_in("repeat")]


def _teams(groups: Mapping[str, Sequence[str]], known: Sequence[str]) -> dict[str, list[str]]:
    if not all(groups.values()):
        raise InputError("A group needs at least one model.")
    teams = {name: members_of("model", members, known) for name, members in groups.items()}
    first, second = teams.values()
    if both := [model for model in first if model in second]:
        raise InputError(f"{listed(both)} cannot be in both groups.")
    return teams


def _on_one_mix(measure: Measure, sides: list[_Side], unit: Ints, places: Bools) -> Floats:
    return on_one_mix([(measure.of([side.condition]), side.cells) for side in sides], unit, places)[:, :, 0]
