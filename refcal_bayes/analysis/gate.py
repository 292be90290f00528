"""A pass or fail for continuous integration."""

from collections.abc import Sequence

import pandas as pd

from refcal_bayes.errors import InputError, chosen, listed
from refcal_bayes.measures.definitions import headline, without_reference
from refcal_bayes.measures.summary import KEY
from refcal_bayes.outcomes.table import ALL, IGNORE, PERTURBATION
from refcal_bayes.results.fit import FitSource, load


def gate(
    fit: FitSource, margin: float, *, models: Sequence[str] | None = None, perturbations: Sequence[str] | None = None
) -> pd.DataFrame:
    """Each model's headline estimates, with `exceeds` true where the whole 95% interval lies above the margin.

    Unless models are named, the estimates pooled over models are judged too. Unless perturbations
    are named, it judges those that a model should ignore.
    """
    if not 0 <= margin < 1:
        raise InputError(f"The margin is a proportion, such as 0.02 for two points, and cannot be {margin:g}.")
    fit = load(fit)
    if not (measure := headline(fit.study)):
        raise InputError("The gate needs a perturbation, and repeats or formats to hold it against.")
    steps = {track.mean_name: [fit.study.conditions[step] for step in track.steps] for track in fit.study.tracks}
    named = [own for name in fit.study.with_track_means(perturbations) for own in steps.get(name, [name])]
    names = chosen("perturbation", named, fit.study.names_in(PERTURBATION))
    ignorable = [name for name in names if fit.study.expectations.get(name, IGNORE) == IGNORE]
    if perturbations and (others := set(names) - set(ignorable)):
        raise InputError(f"{listed(sorted(others))} may rightly change the answer, so the gate does not judge it.")
    if stopped := [name for name in ignorable if name in without_reference(fit.study)]:
        raise InputError(
            f"The gate cannot judge {listed(stopped)}: their track stops at the first failure, so they have no "
            "reference. See dose_thresholds.csv, and choose the others with --perturbations."
        )
    rows = fit.estimates
    rows = rows[
        (rows["benchmark"] == ALL)
        & rows["model"].isin(chosen("model", models, [ALL, *fit.study.models]))
        & rows["condition"].isin(ignorable)
    ]
    judged = rows[(rows["measure"] == measure) & rows["verdict"].notna()]
    run, known = (set(zip(own["condition"], own["model"], strict=True)) for own in (rows, judged))
    if unjudged := sorted(f"{condition} for {model}" for condition, model in run - known if model != ALL):
        raise InputError(
            f"The gate cannot judge {listed(unjudged)}: there is no correct baseline, no {fit.study.reference} or no "
            "edited prompt. Choose the others with --models or --perturbations."
        )
    if judged.empty:
        raise InputError("None of those models was run under those perturbations, so there is nothing to gate.")
    return judged[[*KEY, "mean", "lower", "upper"]].assign(exceeds=judged["lower"] > margin).reset_index(drop=True)
