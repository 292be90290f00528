"""How many calls to pay for."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from refcal_bayes.errors import InputError, chosen
from refcal_bayes.measures.verdicts import ADDS, verdict
from refcal_bayes.outcomes.clusters import LEAST_CLUSTERS
from refcal_bayes.outcomes.outcome import FAILURE
from refcal_bayes.outcomes.table import DESIGNS, FULL, ITEMS_A_REPEAT, LEAN, LEAN_FORMATS
from refcal_bayes.results.fit import FitSource, load
from refcal_bayes.results.plan import Assumptions, Plan
from refcal_bayes.spec import load_spec
from refcal_bayes.studies.pilot import USUAL_OVERLAP, pilot_rates
from refcal_bayes.studies.power import Layout, Trial, width_and_power
from refcal_bayes.studies.runner import LOCAL, Runner

_ITEM_COUNTS = np.unique(np.geomspace(20, 1_000_000, 1100).round())  # in steps of 1%
_ROUND_COUNTS = np.outer(10 ** np.arange(1, 7), [1, 1.5, 2, 3, 5, 7]).ravel()
_USUAL_SHARING = 0.1
_MOST_SIMULATED_CALLS = 2_000_000


def plan(
    pilot: FitSource | None = None,
    *,
    effect: float,
    power: float | None = None,
    width: float | None = None,
    items: Sequence[int] | None = None,
    designs: Sequence[str] | None = None,
    repeats: Sequence[int] | None = None,
    formats: Sequence[int] | None = None,
    models: int | None = None,
    perturbations: int | None = None,
    accuracy: float | None = None,
    repeat_rate: float | None = None,
    format_rate: float | None = None,
    overlap: float | None = None,
    sharing: float | None = None,
    cluster_size: float | None = None,
    cluster_correlation: float | None = None,
    check: int = 0,
    rope: float | None = None,
    seed: int | None = None,
    runner: Runner = LOCAL,
) -> Plan:
    """Width, power and cost of designs for an `effect` pooled over models, and the cheapest to meet a target.

    Rates come from the pilot unless they are stated. The target is `power` (0.8 if neither is
    given), interval `width`, or both. `check` simulates and fits the recommended design that often.
    """
    fit = None if pilot is None else load(pilot)
    if fit and not fit.study.design.has_baseline:
        raise InputError("A plan is for the effect of a perturbation, so its pilot needs a baseline.")
    if fit and not fit.study.outcome.is_binary:
        raise InputError("A plan is for right or wrong answers, and this pilot is of a score or a rating.")
    if fit and not fit.study.totals(fit.study.calls)[FAILURE].any():
        raise InputError("No answer of this pilot was right at baseline, so it shows no rates. State them instead.")
    settings = load_spec(fit.spec if fit else None, rope=rope, seed=seed)
    stated = {"models": models, "perturbations": perturbations, "accuracy": accuracy, "repeat_rate": repeat_rate}
    stated |= {"format_rate": format_rate, "overlap": overlap, "sharing": sharing}
    stated |= {"cluster_size": cluster_size, "cluster_correlation": cluster_correlation}
    known = (pilot_rates(fit) if fit else {}) | {name: value for name, value in stated.items() if value is not None}
    if formats is not None and not any(formats):
        known.pop("format_rate", None)
    given = _assumptions(effect, known, from_pilot=overlap is None)
    power = 0.8 if power is None and width is None else power
    if not all(0 < target < 1 for target in (power, width) if target is not None):
        raise InputError("The target power and width are proportions between 0 and 1, such as 0.8 and 0.02.")

    layouts = _named_layouts(given, designs, repeats or formats) if designs else _layouts(given, repeats, formats)
    table = _designs(given, items, layouts, power or 0, width or np.inf, settings.analysis.rope)
    result = Plan(given, table, power, width)
    result = replace(result, failed_checks=fit.failed_checks, words=fit.study.words) if fit else result
    if not check or (best := result.recommended) is None:
        return result
    layout = Layout(int(best["items"]), round(best["repeats"]), int(best["formats"]))
    if best["calls"] > _MOST_SIMULATED_CALLS:
        raise InputError(f"The recommended design has {best['calls']:,} calls, too many to check by simulation.")
    trials = pd.concat(
        runner.run("Fitting simulated studies", [Trial(given, layout, n, settings) for n in range(check)])
    )
    found = np.mean(verdict(trials["lower"].to_numpy(), trials["upper"].to_numpy(), settings.analysis.rope) == ADDS)
    checked = {"simulated_width": (trials["upper"] - trials["lower"]).mean(), "simulated_power": found}
    checked["simulated_power_se"] = np.sqrt(found * (1 - found) / check)
    columns = {name: np.where(table["recommended"], value, np.nan) for name, value in checked.items()}
    return replace(result, designs=table.assign(**columns))


def _named_layouts(given: Assumptions, names: Sequence[str], counts: object) -> list[tuple[float, int]]:
    """Those of `run`. The lean one has a share of a repeat for each item."""
    if counts or given.format_rate is None:
        raise InputError(
            "--designs sets the repeats and the formats, and needs a format rate. Give no counts beside it."
        )
    layouts = {LEAN: (1 / ITEMS_A_REPEAT, LEAN_FORMATS), FULL: (3, 3)}
    return [layouts[name] for name in chosen("design", names, DESIGNS)]


def _layouts(
    given: Assumptions, repeats: Sequence[int] | None, formats: Sequence[int] | None
) -> list[tuple[float, int]]:
    if given.format_rate is None:
        if formats and any(formats):
            raise InputError("To plan formats, state --format-rate: neither a pilot nor the options give it.")
        repeats, formats = repeats or (1, 2, 3, 5), (0,)
    repeats, formats = repeats or (1, 3), formats or (1, 2, 3, 5)
    if min(*repeats, *formats) < 0 or min(repeats if given.format_rate is None else formats) < 1:
        raise InputError("Every design needs a reference: at least one format, or with no formats at all, one repeat.")
    return list(product(sorted(set(repeats)), sorted(set(formats))))


def _designs(
    given: Assumptions,
    items: Sequence[int] | None,
    layouts: list[tuple[float, int]],
    power: float,
    width: float,
    rope: float,
) -> pd.DataFrame:
    """Without `items`: round numbers about the answer, and each layout's least number that meets the target."""
    if items is not None and min(items, default=0) < 1:
        raise InputError("Numbers of items must be at least 1.")
    counts = np.unique(items) if items else np.union1d(_ITEM_COUNTS, _ROUND_COUNTS[_ITEM_COUNTS[0] <= _ROUND_COUNTS])
    frames = []
    for repeats, formats in layouts:
        widths, powers = width_and_power(given, counts.astype(float), formats or int(repeats), rope)
        calls = counts * given.models * (1 + repeats + formats + given.perturbations)
        columns = {
            "items": counts,
            "repeats": repeats,
            "formats": formats,
            "calls": np.ceil(calls.round(6)),
            "width": widths,
            "power": powers,
        }
        frames.append(pd.DataFrame(columns).astype({"items": int, "calls": int}))
    table = pd.concat(frames, ignore_index=True)
    if (table := table[np.isfinite(table["width"])]).empty:
        raise InputError(f"So few items make under {LEAST_CLUSTERS} clusters, which is too few to fit.")
    table["meets_target"] = (table["power"] >= power) & (table["width"] <= width)
    cheapest = table[table["meets_target"]].drop_duplicates(["repeats", "formats"]).sort_values("calls", kind="stable")
    table["recommended"] = table.index.isin(cheapest.index[:1])
    if not items:
        low, high = (cheapest["items"].min() / 8, cheapest["items"].max() * 3) if len(cheapest) else (0, np.inf)
        table = table[
            (table["items"].isin(_ROUND_COUNTS) & table["items"].between(low, high)) | table.index.isin(cheapest.index)
        ]
    return table.reset_index(drop=True)


def _assumptions(effect: float, known: dict[str, float], from_pilot: bool) -> Assumptions:
    background = known.get("format_rate", known.get("repeat_rate"))
    if background is None or "accuracy" not in known:
        raise InputError("Give a pilot fit with repeats or formats, or state --accuracy and --format-rate.")
    assumed = {"effect": effect, "overlap": max(USUAL_OVERLAP, background), "repeat_rate": background} | known
    for name in ("effect", "accuracy", "repeat_rate", "format_rate"):
        if not 0 < assumed.get(name, 0.5) <= 1:
            raise InputError(
                f"The {name.replace('_', ' ')} must be a proportion above 0 and at most 1, not {assumed[name]:g}."
            )
    if (
        background + effect >= 1
        or not all(0 <= assumed.get(name, 0) <= 1 for name in ("overlap", "sharing"))
        or min(assumed.get("models", 1), assumed.get("perturbations", 1)) < 1
    ):
        raise InputError(
            "Background plus effect must be below 1, overlap and sharing within 0 to 1, and counts 1 or more."
        )
    if ("cluster_size" in assumed) != ("cluster_correlation" in assumed):
        raise InputError("Clusters need both --cluster-size and --cluster-correlation, or a pilot that has clusters.")
    if not (1 <= assumed.get("cluster_size", 1) < np.inf and 0 <= assumed.get("cluster_correlation", 0) <= 1):
        raise InputError("The cluster size must be at least 1, and the cluster correlation within 0 to 1.")
    overlap = max(assumed["overlap"], background)
    # At most, the edit keeps every background failure and strikes other answers at random.
    at_most = overlap + (1 - overlap) * effect / (1 - background)
    kept = assumed.get("overlap_kept", 1.0) if from_pilot else 1.0
    return Assumptions(
        effect=effect,
        accuracy=assumed["accuracy"],
        repeat_rate=assumed["repeat_rate"],
        format_rate=assumed.get("format_rate"),
        overlap=overlap,
        edit_overlap=max(min(kept, 1) * at_most, background + effect),
        sharing=assumed.get("sharing", _USUAL_SHARING),
        models=int(assumed.get("models", 1)),
        perturbations=int(assumed.get("perturbations", 1)),
        cluster_size=assumed.get("cluster_size", 1.0),
        cluster_correlation=assumed.get("cluster_correlation", 0.0),
    )
