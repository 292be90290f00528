"""A pass or fail for continuous integration. Only evidence of a small effect passes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from refcal_bayes.errors import InputError, chosen, listed
from refcal_bayes.measures.roles import BEYOND, headline, is_net, net_measure, reading_measure, without_reference
from refcal_bayes.outcomes.outcome import NEITHER
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL, CHANGE, IGNORE, TESTED
from refcal_bayes.outcomes.units import POINTS
from refcal_bayes.results.fit import Fit, FitSource, load

PASS, EXCEEDED, INCONCLUSIVE, UNJUDGEABLE = "pass", "exceeded", "inconclusive", "unjudgeable"
NET_LOSS, NET_SHIFT = "net_loss", "net_shift"
CHECK_FAILED = "a check failed"
_PLACE = ["model", "condition"]
_FOR_POWER = (1.96 + 0.84) / 1.96  # how much narrower an interval must be to clear the margin four times in five


def gate(
    fit: FitSource,
    margin: float,
    *,
    models: Sequence[str] | None = None,
    perturbations: Sequence[str] | None = None,
    measure: str | None = None,
) -> pd.DataFrame:
    """A `status` for each model and perturbation. It is `pass` only where the whole 95% interval is under the margin.

    The others are `exceeded`, `inconclusive` (see `items_needed`) and `unjudgeable` (see `reason`).
    The measure is the headline, or `net_loss` if asked for or if there is no reference. Unless models are
    named, the estimates pooled over models are judged too. Unless perturbations are named, it judges those
    that a model should ignore.
    """
    fit = load(fit)
    name = _gated_measure(fit, measure)
    if not 0 <= margin < (unit := fit.study.outcome.unit(name)).span:
        what = "a proportion, such as 0.02 for two points," if unit == POINTS else "in units of the scale,"
        raise InputError(f"The margin is {what} and cannot be {margin:g}.")
    rows = _places(fit.study, models, perturbations).merge(_estimates(fit, name), how="left", on=_PLACE)
    reason = _reasons(fit.study, rows)
    # A model's quiet neighbours do not pass it while its own answers lie past the margin.
    is_under = (rows["upper"] < margin) & ~(rows["observed"] >= margin)
    reason = reason.mask(
        (reason == "") & is_under & (not fit.passed), f"{CHECK_FAILED} ({', '.join(fit.failed_checks)})"
    )
    status = np.select([reason != "", rows["lower"] > margin, is_under], [UNJUDGEABLE, EXCEEDED, PASS], INCONCLUSIVE)
    judged = rows.assign(benchmark=ALL, measure=_net_name(fit.study) if is_net(name) else name, status=status)
    judged = judged.assign(items_needed=_items_needed(fit.study, rows, margin).where(status == INCONCLUSIVE))
    columns = ["model", "benchmark", "condition", "measure", "mean", "lower", "upper", "status", "reading"]
    return judged[[*columns, "items_needed"]].assign(reason=reason.where(reason != ""))


def _gated_measure(fit: Fit, measure: str | None) -> str:
    """The name among the estimates. A net effect is gated as the loss that is its negative."""
    study, net = fit.study, net_measure(fit.study)
    known = [
        name for name in fit.estimates["measure"].unique() if name in BEYOND or name.removeprefix("net_") in BEYOND
    ]
    if not study.design.has_baseline:
        raise InputError("The gate judges a change from the baseline, and this study has none.")
    if net:
        known += [_net_name(study), "net", "net_change"]
    if not known:
        raise InputError("Drift can be gated only against repeats or formats, and this study has neither.")
    # Moves one way say little of a rating, or of an outcome with no bad side.
    by_flips = None if study.outcome.is_rating or study.outcome.better == NEITHER else headline(study)
    name = chosen("measure to gate", measure or by_flips or ("net" if net else known[0]), known)[0]
    return str(net) if name in (_net_name(study), "net") else name


def _net_name(study: Study) -> str:
    """Where neither way is better, the size of the net effect is gated."""
    return NET_SHIFT if study.outcome.better == NEITHER else NET_LOSS


def _places(study: Study, models: Sequence[str] | None, perturbations: Sequence[str] | None) -> pd.DataFrame:
    """Every model under every perturbation. They come from the table, so that nothing lost is passed over."""
    table = study.table
    known = list(table["condition"][table["family"].isin(TESTED)].unique())
    if not known:
        raise InputError("The gate needs a perturbation.")
    steps = {track.mean_name: [study.design.conditions[step] for step in track.steps] for track in study.design.tracks}
    named = [
        condition for name in study.design.with_track_means(perturbations) for condition in steps.get(name, [name])
    ]
    names = chosen("perturbation", named, known)
    ignorable = [name for name in names if study.design.expectations.get(name, IGNORE) == IGNORE]
    if not ignorable or (perturbations and ignorable != names):
        others = [name for name in names if name not in ignorable]
        raise InputError(f"{listed(others)} may rightly change the answer, so the gate does not judge it.")
    everyone = list(table["model"].unique())
    wanted = chosen("model", models, [ALL, *everyone])
    places = pd.MultiIndex.from_product([wanted, ignorable], names=_PLACE).to_frame(index=False)
    sent = table[_PLACE].drop_duplicates().astype(str)
    changes = sent[sent["condition"].isin(known)]
    have_own_successors = not changes["condition"].duplicated().any() and set(everyone) <= set(changes["model"])
    if study.design.tested == CHANGE and have_own_successors:
        return places.merge(pd.concat([changes, places[places["model"] == ALL]]))
    return places


def _estimates(fit: Fit, measure: str) -> pd.DataFrame:
    rows = fit.estimates[fit.estimates["benchmark"] == ALL]
    readings = rows.loc[rows["measure"] == reading_measure(fit.study), [*_PLACE, "reading"]]
    of_measure = rows.loc[
        (rows["measure"] == measure) & (rows["n"] > 0), [*_PLACE, "mean", "sd", "lower", "upper", "observed"]
    ]
    if is_net(measure):
        outcome = fit.study.outcome
        sign = np.where(of_measure["mean"] < 0, -1, 1) if outcome.better == NEITHER else -outcome.sign
        mean, observed, one, other = (sign * of_measure[name] for name in ("mean", "observed", "lower", "upper"))
        lower, upper = np.minimum(one, other), np.maximum(one, other)
        if outcome.better == NEITHER:
            lower, upper, observed = lower.clip(0), np.maximum(upper, -lower), observed.abs()
        of_measure = of_measure.assign(mean=mean, lower=lower, upper=upper, observed=observed)
    return of_measure.merge(readings, how="left", on=_PLACE)


def _reasons(study: Study, rows: pd.DataFrame) -> pd.Series:
    """Why a row cannot be judged, or ""."""
    sent = pd.MultiIndex.from_frame(study.table[_PLACE].drop_duplicates().astype(str))
    causes = {
        "it was not run": (rows["model"] != ALL) & ~pd.MultiIndex.from_frame(rows[_PLACE]).isin(sent),
        "no verdict pairs with a baseline": rows["model"].isin(study.lost_models)
        | rows["condition"].isin(study.lost_conditions),
        "its track stops, so it has no reference": rows["condition"].isin(without_reference(study))
        & rows["mean"].isna(),
        "it lacks the answers or the reference that this measure needs": rows["mean"].isna(),
        "it changed no prompt": rows["sd"] == 0,
    }
    return pd.Series(np.select(list(causes.values()), list(causes), ""), rows.index)


def _items_needed(study: Study, rows: pd.DataFrame, margin: float) -> pd.Series:
    """If the estimate holds, and the interval narrows with the root of the items. Rounded to two digits."""
    by_model = pd.Series(study.pair_item).groupby(np.array(study.models)[study.cell_model[study.pair_cell]]).nunique()
    items = rows["model"].map(by_model.to_dict() | {ALL: len(study.items)}).astype(float)
    reach = (rows["upper"] - rows["mean"]).where(rows["mean"] < margin, rows["mean"] - rows["lower"])
    needed = items * (_FOR_POWER * (reach / (margin - rows["mean"]).abs()).clip(lower=1)) ** 2
    unit = 10 ** (np.floor(np.log10(needed.where(needed < np.inf))) - 1).clip(0)
    return pd.Series(np.ceil(needed / unit) * unit)
