"""How many calls to pay for."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from refcal_bayes.arrays import filled, ratio
from refcal_bayes.errors import InputError
from refcal_bayes.measures.posterior import ADDS, verdict
from refcal_bayes.outcomes.study import FAILURE, Study
from refcal_bayes.outcomes.table import FORMAT, PERTURBATION, REPEAT
from refcal_bayes.results.fit import Fit, FitSource, load
from refcal_bayes.spec import SpecSource, load_spec
from refcal_bayes.studies.power import Assumptions, Layout, Trial, width_and_power
from refcal_bayes.studies.runner import LOCAL, Runner

_ITEM_COUNTS = np.unique(np.geomspace(20, 1_000_000, 1100).round())  # in steps of 1%
_ROUND_COUNTS = np.outer(10 ** np.arange(1, 7), [1, 1.5, 2, 3, 5, 7]).ravel()
_USUAL_OVERLAP, _USUAL_SHARING = 0.4, 0.1
_PRIOR_FAILURES = 5  # the weight of the usual overlap against a pilot's own
_MOST_SIMULATED_CALLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Plan:
    assumptions: Assumptions
    designs: pd.DataFrame  # items, repeats, formats, calls, width, power, meets_target, recommended
    power: float | None
    width: float | None

    @property
    def recommended(self) -> pd.Series | None:
        """The cheapest design that meets the target, if any does."""
        rows = self.designs[self.designs["recommended"]]
        return rows.iloc[0] if len(rows) else None


def plan(
    pilot: FitSource | None = None,
    *,
    effect: float,
    power: float | None = None,
    width: float | None = None,
    items: Sequence[int] | None = None,
    repeats: Sequence[int] | None = None,
    formats: Sequence[int] | None = None,
    models: int | None = None,
    perturbations: int | None = None,
    accuracy: float | None = None,
    repeat_rate: float | None = None,
    format_rate: float | None = None,
    overlap: float | None = None,
    sharing: float | None = None,
    check: int = 0,
    spec: SpecSource = None,
    runner: Runner = LOCAL,
) -> Plan:
    """Width, power and cost of designs for an `effect` pooled over models, and the cheapest to meet a target.

    Rates come from the pilot unless they are stated. The target is `power` (0.8 if neither is
    given), interval `width`, or both. `check` simulates and fits the recommended design that often.
    """
    fit = None if pilot is None else load(pilot)
    settings = load_spec(fit.spec if fit and spec is None else spec)
    stated = {"models": models, "perturbations": perturbations, "accuracy": accuracy, "repeat_rate": repeat_rate}
    stated |= {"format_rate": format_rate, "overlap": overlap, "sharing": sharing}
    known = (_from_pilot(fit) if fit else {}) | {name: value for name, value in stated.items() if value is not None}
    if formats is not None and not any(formats):
        known.pop("format_rate", None)
    given = _assumptions(effect, known, from_pilot=overlap is None)
    power = 0.8 if power is None and width is None else power
    if not all(0 < target < 1 for target in (power, width) if target is not None):
        raise InputError("The target power and width are proportions between 0 and 1, such as 0.8 and 0.02.")

    designs = _designs(
        given, items, _layouts(given, repeats, formats), power or 0, width or np.inf, settings.analysis.rope
    )
    result = Plan(given, designs, power, width)
    if not check or (best := result.recommended) is None:
        return result
    layout = Layout(int(best["items"]), int(best["repeats"]), int(best["formats"]))
    if best["calls"] > _MOST_SIMULATED_CALLS:
        raise InputError(f"The recommended design has {best['calls']:,} calls, too many to check by simulation.")
    trials = pd.concat(
        runner.run("Fitting simulated studies", [Trial(given, layout, n, settings) for n in range(check)])
    )
    found = np.mean(verdict(trials["lower"].to_numpy(), trials["upper"].to_numpy(), settings.analysis.rope) == ADDS)
    checked = {"simulated_width": (trials["upper"] - trials["lower"]).mean(), "simulated_power": found}
    checked["simulated_power_se"] = np.sqrt(found * (1 - found) / check)
    return Plan(
        given,
        designs.assign(**{name: np.where(designs["recommended"], value, np.nan) for name, value in checked.items()}),
        power,
        width,
    )


def _layouts(given: Assumptions, repeats: Sequence[int] | None, formats: Sequence[int] | None) -> list[tuple[int, int]]:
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
    layouts: list[tuple[int, int]],
    power: float,
    width: float,
    rope: float,
) -> pd.DataFrame:
    """Without `items`: round numbers about the answer, and each layout's least number that meets the target."""
    if items is not None and min(items, default=0) < 1:
        raise InputError("Numbers of items must be at least 1.")
    counts = np.unique(items) if items else np.union1d(_ITEM_COUNTS, _ROUND_COUNTS[_ROUND_COUNTS >= _ITEM_COUNTS[0]])
    frames = []
    for repeats, formats in layouts:
        widths, powers = width_and_power(given, counts.astype(float), formats or repeats, rope)
        calls = counts * given.models * (1 + repeats + formats + given.perturbations)
        columns = {
            "items": counts,
            "repeats": repeats,
            "formats": formats,
            "calls": calls,
            "width": widths,
            "power": powers,
        }
        frames.append(pd.DataFrame(columns).astype({"items": int, "calls": int}))
    table = pd.concat(frames, ignore_index=True)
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
    own = {"effect": effect, "overlap": max(_USUAL_OVERLAP, background), "repeat_rate": background} | known
    for name in ("effect", "accuracy", "repeat_rate", "format_rate", "overlap"):
        if not 0 < own.get(name, 0.5) <= 1:
            raise InputError(
                f"The {name.replace('_', ' ')} is a proportion between 0 and 1, and cannot be {own[name]:g}."
            )
    if (
        background + effect >= 1
        or not 0 <= own.get("sharing", 0) <= 1
        or min(own.get("models", 1), own.get("perturbations", 1)) < 1
    ):
        raise InputError(
            "The background plus the effect must be below 1, sharing within 0 to 1, and counts at least 1."
        )
    overlap = max(own["overlap"], background)
    # At most, the edit keeps every background failure and strikes other answers at random.
    at_most = overlap + (1 - overlap) * effect / (1 - background)
    kept = own.get("overlap_kept", 1.0) if from_pilot else 1.0
    return Assumptions(
        effect=effect,
        accuracy=own["accuracy"],
        repeat_rate=own["repeat_rate"],
        format_rate=own.get("format_rate"),
        overlap=overlap,
        edit_overlap=max(min(kept, 1) * at_most, background + effect),
        sharing=own.get("sharing", _USUAL_SHARING),
        models=int(own.get("models", 1)),
        perturbations=int(own.get("perturbations", 1)),
    )


def _from_pilot(fit: Fit) -> dict[str, float]:
    study = fit.study

    def pooled(measure: str, condition: str) -> float:
        return float(fit.measure(measure).of([condition]).pooled(np.ones((1, study.n_cells))).mean())

    known = {
        f"{family}_rate": pooled("new_failure", f"({family})")
        for family in (REPEAT, FORMAT)
        if family in study.families
    }
    known |= {"accuracy": pooled("accuracy", study.baseline), "models": len(study.models)}
    known["perturbations"] = max(len(study.names_in(PERTURBATION)), 1)
    return known | (_dependence(study) if study.reference else {})


def _dependence(study: Study) -> dict[str, float]:
    """How failures coincide in the pilot, drawn towards usual values where it has few."""
    right = study.pair_direction == FAILURE
    (calls, flips), (edit_calls, edit_flips) = (
        [counts[right][:, study.in_family(family)].sum(axis=1) for counts in (study.calls, study.flips)]
        for family in (str(study.reference), PERTURBATION)
    )

    def coincide(failed: np.ndarray, asked: np.ndarray, usual: float) -> float:
        weight = flips * (asked > 0)
        return float(
            (weight @ filled(ratio(failed, asked)) + _PRIOR_FAILURES * usual) / (weight.sum() + _PRIOR_FAILURES)
        )

    overlap = coincide(flips - 1, calls - 1, _USUAL_OVERLAP)
    known = {"overlap": overlap}
    if edit_calls.any():
        rate = flips.sum() / max(calls.sum(), 1)
        at_most = overlap + (1 - overlap) * max(edit_flips.sum() / edit_calls.sum() - rate, 0) / max(1 - rate, 1e-9)
        known["overlap_kept"] = coincide(edit_flips, edit_calls, at_most) / at_most
        if (sharing := _sharing(study, right, study.in_family(PERTURBATION), filled(ratio(flips, calls)))) is not None:
            known["sharing"] = sharing
    return known


def _sharing(study: Study, right: np.ndarray, edits: np.ndarray, background: np.ndarray) -> float | None:
    differences = pd.DataFrame(ratio(study.flips[right][:, edits], study.calls[right][:, edits]) - background[:, None])
    residuals = differences - differences.groupby(study.pair_cell[right]).transform("mean")
    by_item = residuals.groupby(study.pair_item[right])
    squares, counts = (residuals**2).sum().sum(), by_item.count().to_numpy()
    if not squares or not (pairs := (counts * (counts - 1)).sum()):
        return None
    return float(np.clip(((by_item.sum() ** 2).sum().sum() - squares) / pairs / (squares / counts.sum()), 0, 1))
