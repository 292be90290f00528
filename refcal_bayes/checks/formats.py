"""Whether the formats are the harmless background that the headline takes them for."""

import numpy as np
import pandas as pd

from refcal_bayes.checks.check import Check, critical_z
from refcal_bayes.checks.doubts import FALSE_ALARMS, Conclusions
from refcal_bayes.errors import listed
from refcal_bayes.outcomes.outcome import RECOVERY, Outcome
from refcal_bayes.outcomes.pairing import make_study
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL, FORMAT, PERTURBATION, REPEAT, tidied

_NAME = "formats_harmless"
# Formats do differ, and a large study shows it. One is in doubt only if it is credibly past these.
_FROM_THE_TYPICAL = 0.03  # in accuracy, or in new failures
_FROM_A_RESEND = 0.10  # in accuracy
_TIMES_THE_OTHERS = 3  # in new failures
_GROSSLY_MORE = 0.25  # new failures than the best format, or than a resend where accuracy cannot be judged
_GROSS = 0.5  # of the largest departure
_MOST_NAMED = 6


def formats_harmless(conclusions: Conclusions) -> Check:
    study = conclusions.study
    if FORMAT not in study.design.families:
        return Check(_NAME, "unavailable", "There are no formats.")
    if (suspects := _suspects(conclusions)).empty:
        vouched = f", but for {listed(study.design.harmless)}, declared harmless" * bool(study.design.harmless)
        return Check(_NAME, "pass", f"No format credibly stands apart from the background{vouched}.")
    # A gross fault is named alone, if that is enough to turn a conclusion.
    is_alike = (suspects[["is_pooled", "is_net"]] == suspects[["is_pooled", "is_net"]].iloc[0]).all(axis=1)
    gross = suspects[is_alike & (suspects["departure"] >= _GROSS * suspects["departure"].iloc[0])]
    check = _worked_out(conclusions, gross)
    return check if check.status == "fail" or len(gross) == len(suspects) else _worked_out(conclusions, suspects)


def _suspects(conclusions: Conclusions) -> pd.DataFrame:
    """One row for each format that stands apart, pooled or else for the model where it does so most."""
    study, rows = conclusions.study, conclusions.resampled
    formats = study.design.names_in(FORMAT)
    models = [ALL, *study.models] if len(study.models) > 1 else [ALL]
    rows = rows[(rows["benchmark"] == ALL) & (rows["factor"] == ALL) & rows["model"].isin(models) & (rows["n"] > 0)]
    rows = rows[rows["measure"].isin(["net_change", study.outcome.named("new_failure")])]
    limit = critical_z(2 * len(formats) * len(models), FALSE_ALARMS)
    found = []
    for (_, measure), of_model in rows.groupby(["model", "measure"], sort=False):
        of_model = of_model.set_index("condition", drop=False)
        theirs = of_model[of_model.index.isin(formats)]
        repeats = of_model[of_model.index == f"({REPEAT})"]
        if measure == "net_change":
            theirs, repeats = (_as_shares(study, part) for part in (theirs, repeats))
            found += _accuracy_departures(study, theirs, repeats, limit)
        elif len(theirs):
            found += _rate_departures(study, theirs, repeats, limit)
    if not found:
        return pd.DataFrame()
    suspects = pd.concat(found, ignore_index=True)
    suspects = suspects[~suspects["condition"].isin(study.design.harmless)]
    suspects = suspects.assign(is_pooled=suspects["model"] == ALL, is_net=suspects["measure"] == "net_change")
    suspects = suspects.sort_values(["is_pooled", "is_net", "departure"], ascending=False)
    return suspects.drop_duplicates("condition")


def _as_shares(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    """Of the outcome's scale, with a loss below zero."""
    outcome = study.outcome
    return rows.assign(mean=outcome.sign * rows["mean"] / outcome.span, sd=rows["sd"] / outcome.span)


def _accuracy_departures(study: Study, formats: pd.DataFrame, resend: pd.DataFrame, limit: float) -> list[pd.DataFrame]:
    """The typical prompt is the median of the formats and the unedited one. What all formats cost is background."""
    if resend.empty and not study.baseline_counts.sum(axis=1).all():
        unedited = []  # only right answers were kept, so any prompt at all loses some
    else:
        unedited = [(resend["mean"].sum(), resend["sd"].sum())]
    prompts = sorted([*unedited, *zip(formats["mean"], formats["sd"], strict=True)])
    middle = prompts[(len(prompts) - 1) // 2 : len(prompts) // 2 + 1]
    typical = sorted(middle, key=lambda prompt: abs(prompt[0] - resend["mean"].sum()))[:1]
    found = []
    for anchors, tolerance in ((typical, _FROM_THE_TYPICAL), (unedited, _FROM_A_RESEND)):
        for mean, sd in anchors:
            departure = (formats["mean"] - mean).abs()
            is_credible = departure - tolerance > limit * np.hypot(formats["sd"], sd)
            found.append(formats.assign(departure=departure, usual=mean)[is_credible])
    return found


def _rate_departures(study: Study, formats: pd.DataFrame, resend: pd.DataFrame, limit: float) -> list[pd.DataFrame]:
    """A wrapper that turns answers into guesses can leave accuracy near where it was."""
    ranked = formats.sort_values("mean")[["mean", "sd"]]
    anchors = [(ranked.iloc[(len(ranked) - 1) // 2], _TIMES_THE_OTHERS, _FROM_THE_TYPICAL)]
    if study.outcome.has_accuracy:
        anchors.append((ranked.iloc[0], 1, _GROSSLY_MORE))
        if not study.totals(study.calls)[RECOVERY][:, study.design.in_family(FORMAT)].any():
            anchors.append((resend[["mean", "sd"]].sum(), 1, _GROSSLY_MORE))
    found = []
    for usual, times, tolerance in anchors:
        beyond = formats["mean"] - times * usual["mean"] - tolerance
        is_credible = beyond > limit * np.hypot(formats["sd"], times * usual["sd"])
        found.append(formats.assign(departure=formats["mean"] - usual["mean"], usual=usual["mean"])[is_credible])
    return found


def _worked_out(conclusions: Conclusions, suspects: pd.DataFrame) -> Check:
    study, names = conclusions.study, list(suspects["condition"])
    family = study.table["family"].mask(study.table["condition"].isin(names), PERTURBATION)
    other = make_study(tidied(study.table.assign(family=family)), study.design)
    facts = [_fact(row, study.outcome) for _, row in suspects.head(_MOST_NAMED).iterrows()]
    rest = f"; and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    is_one = len(names) == 1
    return conclusions.verdict_on(
        _NAME,
        other,
        f"{'A format does' if is_one else 'Some formats do'} not look harmless: {'; '.join(facts)}{rest}.",
        f"With {'it' if is_one else 'them'} out of the reference",
        f"Read {'its' if is_one else 'their'} prompts. Then pass --family {listed([f'{names[0]}=perturbation'])}"
        f"{'' if is_one else ' and so on'}, or vouch for a sound format with --harmless.",
    )


def _fact(suspect: pd.Series, outcome: Outcome) -> str:
    name = listed([suspect["condition"]]) + f" for {listed([suspect['model']])}" * (suspect["model"] != ALL)
    if suspect["is_net"] and (outcome.event or outcome.is_rating):
        shift, unit = outcome.sign * outcome.span * (suspect["mean"] - suspect["usual"]), outcome.unit("net_change")
        return f"{name} shifts the {outcome.words.subject} by {unit.text(shift, signed=True)} {unit.short_name}"
    if suspect["is_net"]:
        verb = "costs" if suspect["mean"] < suspect["usual"] else "gains"
        return f"{name} {verb} {100 * suspect['departure']:.0f} points"
    return f"{name} has a {suspect['measure']} rate of {suspect['mean']:.0%}, against {suspect['usual']:.0%} otherwise"
