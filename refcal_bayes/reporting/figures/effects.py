"""The figures that go into a paper: what each perturbation adds, and what the net change hides."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from refcal_bayes.arrays import Floats, ratio
from refcal_bayes.measures.roles import main_measure
from refcal_bayes.outcomes.outcome import DIRECTIONS
from refcal_bayes.outcomes.table import CHANGE, FORMAT, REPEAT
from refcal_bayes.reporting.figures.style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE,
    SKY,
    VERMILION,
    legend,
    share_x,
    share_x_about_zero,
)
from refcal_bayes.reporting.figures.view import View, intervals, layout
from refcal_bayes.reporting.tables import level_name, shown_conditions
from refcal_bayes.results.fit import Fit


def _bars(axes: Axes, start: Floats, end: Floats, offset: float, height: float, **look: object) -> None:
    rows = np.arange(len(start)) + offset
    boxes = [
        [(a, y - height / 2), (b, y - height / 2), (b, y + height / 2), (a, y + height / 2)]
        for a, b, y in zip(start, end, rows, strict=True)
        if np.isfinite(a + b)
    ]
    axes.add_collection(PolyCollection(boxes, linewidth=0.5, **look), autolim=False)  # type: ignore[arg-type]


def _mark_empty(axes: Axes, empty: Sequence[bool]) -> None:
    for row in np.flatnonzero(empty).tolist():
        axes.text(0.97, row, "no data", transform=axes.get_yaxis_transform(), ha="right", va="center", color=GREY)


def densities(view: View) -> Figure:
    """Each perturbation's effect beyond the background, with the bootstrap's interval under the posterior's."""
    lookup = view.lookup
    result = view.lookup.result
    name = view.measure or main_measure(view.lookup.study)
    unit = lookup.study.outcome.unit(name)
    figure, panels = layout(view, 0.3, f"{lookup.study.words.label(name)} ({unit.name})", view.conditions)
    measure = result.measure(name)
    rope = lookup.rope(name)
    members, position = view.members()
    draws = unit.factor * measure.pooled(members)
    entries: dict[str, object] = {}
    extent = [-rope, rope]
    for axes, slots in panels.items():
        rows = [lookup.row(condition, name, *view.place(level)) for condition, level in slots]

        def columns(*names: str, rows: list[dict[str, float]] = rows) -> Floats:
            return unit.factor * np.array([[row[name] if row.get("n") else np.nan for name in names] for row in rows])

        _mark_empty(axes, [not row.get("n") for row in rows])
        resampled = columns("observed", "boot_lower", "boot_upper")
        if isinstance(result, Fit):
            shapes = [
                _density(draws[position[level], measure.conditions.index(condition)], index + 0.1)
                for index, (condition, level) in enumerate(slots)
                if rows[index].get("n")
            ]
            axes.add_collection(PolyCollection(shapes, facecolor=SKY, alpha=0.55, linewidth=0, zorder=2), autolim=False)
            entries["posterior, 95% interval"] = intervals(axes, columns("mean", "lower", "upper"), 0.1, BLUE, "o")
            extent += [value for shape in shapes for value in shape[[0, -1], 0]]
        if not np.isnan(resampled[:, 1]).all():
            offset = 0.32 * isinstance(result, Fit)
            entries["bootstrap, 95% interval"] = intervals(axes, resampled, offset, VERMILION, "D")
            extent += list(resampled.ravel())
        if rope:
            entries[f"negligible (±{rope:g})"] = axes.axvspan(-rope, rope, color=PALE, linewidth=0, zorder=0)
    share_x(list(panels), np.nanmin(extent), np.nanmax(extent))
    legend(figure, entries)
    return figure


def _density(draws: Floats, floor: float) -> Floats:
    """The outline of a kernel density, scaled to the height of a row."""
    low, high = np.nanquantile(draws, [0.002, 0.998])
    counts, edges = np.histogram(draws[~np.isnan(draws)], 80, (low - 1e-9, high + 1e-9))
    smooth = np.convolve(counts, np.exp(-0.5 * (np.arange(-9, 10) / 3) ** 2), "same")
    heights = np.r_[0, 0.58 * smooth / smooth.max(), 0]
    return np.column_stack([np.r_[edges[0], (edges[:-1] + edges[1:]) / 2, edges[-1]], floor - heights])


def decomposition(view: View) -> Figure:
    """A staircase from zero to each new-failure rate. A part that steps back is hatched."""
    lookup = view.lookup
    references = [family for family in (REPEAT, FORMAT) if family in lookup.study.design.families]
    is_change = lookup.study.design.tested == CHANGE
    references = [REPEAT] if is_change else references
    parts = {
        (REPEAT, FORMAT): {"resend": GREY, "formatting": SKY, "perturbation": ORANGE},
        (REPEAT,): {"resend": GREY, "change" if is_change else "perturbation and formatting": ORANGE},
        (FORMAT,): {"resend and formatting": SKY, "perturbation": ORANGE},
    }[tuple(references)]
    figure, panels = layout(view, 0.34, lookup.study.words.rate_axis, view.conditions)
    entries: dict[str, object] = {label: Patch(color=colour) for label, colour in parts.items()}
    extent = [0.0]
    names = ["new_failure", *(f"beyond_{family}" for family in references)]
    for axes, slots in panels.items():
        keys = [[(condition, name, *view.place(level)) for condition, level in slots] for name in names]
        total, *beyond = 100 * np.array([[lookup.values(*key) for key in of_measure] for of_measure in keys])
        answers = np.array([[lookup.row(*key).get("n", 0) for key in of_measure] for of_measure in keys])
        _mark_empty(axes, answers[0] == 0)
        total[answers[0] == 0] = np.nan
        # The parts add up only if they rest on the same answers.
        split = np.where((answers == answers[0]).all(axis=0), total[:, 0], np.nan)
        steps = [0 * split, *(split - excess[:, 0] for excess in beyond), split]
        height = 0.63 / len(parts)
        for index, colour in enumerate(parts.values()):
            start, end, offset = steps[index], steps[index + 1], -0.42 + (index + 0.5) * height
            _bars(axes, start, np.where(end >= start, end, np.nan), offset, height, color=colour)
            _bars(
                axes,
                start,
                np.where(end < start, end, np.nan),
                offset,
                height,
                facecolor="white",
                edgecolor=colour,
                hatch="//////",
            )
            if (end < start).any():
                entries["negative part"] = Patch(facecolor="white", edgecolor=GREY, hatch="//////")
        marker = intervals(axes, total, 0.33, INK, "o")
        extent += [*total.ravel(), *np.ravel(steps)]
    share_x(list(panels), np.nanmin(extent), np.nanmax(extent))
    legend(figure, entries | {"total, 95% interval": marker})
    return figure


def masking(view: View) -> Figure:
    """New failures and recoveries on the scale of accuracy, with the net change that is left of them."""
    lookup, result = view.lookup, view.lookup.result
    conditions = shown_conditions(lookup, view.conditions)
    outcome = lookup.study.outcome
    by_condition = len(view.levels(view.by)) > 2 * len(conditions)
    figure, panels = layout(
        view,
        0.19,
        f"Change in {level_name(lookup.study)} (percentage points)",
        conditions,
        by_condition,
    )
    flips = result.measure("masked_share")
    answers = result.measure("net_change").denominator
    members, position = view.members()
    shares = [
        100 * ratio(np.tensordot(members, counts, 1), np.tensordot(members, answers, 1)).mean(axis=-1)
        for counts in (-outcome.sign * flips.denominator, outcome.sign * flips.numerator)
    ]
    extent = [0.0]
    for axes, slots in panels.items():
        index = [position[level] for _, level in slots], [flips.conditions.index(condition) for condition, _ in slots]
        for share, colour in zip(shares, (ORANGE, SKY), strict=True):
            _bars(axes, 0 * share[index], share[index], 0, 0.7, color=colour)
            extent += list(share[index])
        net = 100 * np.array([lookup.values(condition, "net_change", *view.place(level)) for condition, level in slots])
        marker = intervals(axes, net, 0, INK, "o")
        extent += list(net.ravel())
    share_x_about_zero(list(panels), np.nanmin(extent), np.nanmax(extent))
    legend(
        figure,
        {
            lookup.study.words.label(outcome.named(name)).lower(): Patch(color=colour)
            for name, colour in zip(DIRECTIONS, (ORANGE, SKY), strict=True)
        }
        | {"net change, 95% interval": marker},
    )
    return figure
