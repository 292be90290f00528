"""The two figures to look at first: every edit's effect in order, and accuracy under every condition."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from refcal_bayes.measures.readings import CHURNS, FAULTS, HELPS
from refcal_bayes.measures.roles import BEYOND, is_signed, main_measure, net_measure
from refcal_bayes.measures.verdicts import UNCLEAR
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL
from refcal_bayes.reporting.directions import opposite_ways
from refcal_bayes.reporting.figures.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALE,
    VERMILION,
    legend,
    row_panels,
    share_x,
)
from refcal_bayes.reporting.figures.view import Rows, View, intervals, layout
from refcal_bayes.reporting.tables import level_name, rate_name, shown_conditions
from refcal_bayes.reporting.wording import condition_name, group_name, measure_name

_OPPOSITE = "opposite ways"
_LOOKS = {
    **dict.fromkeys(FAULTS, (VERMILION, "v")),
    HELPS: (BLUE, "^"),
    CHURNS: (ORANGE, "D"),
    UNCLEAR: (GREY, "o"),
    _OPPOSITE: (INK, "X"),
    "": (INK, "o"),
}


def forest(view: View) -> Figure:
    """The net effect beside the new failures, worst first. With several edits, single levels are only ticks."""
    lookup, study, levels = view.lookup, view.lookup.study, view.levels(view.by)
    names = [view.measure] if view.measure else list(filter(None, [net_measure(study), main_measure(study)]))
    as_ticks = ALL in levels and len(view.conditions) > 1

    def badness(condition: str, level: str) -> float:
        value = np.nan_to_num(lookup.values(condition, names[0], *view.place(level))[0])
        return float(-value if names[0].startswith(("net_", "accuracy", "mean_score", "recovery", "gain")) else value)

    slots = [
        (condition, level)
        for condition in sorted(view.conditions, key=lambda name: -badness(name, levels[-1]))
        for level in (
            [ALL] if as_ticks else sorted(levels, key=lambda level: (level == ALL, -badness(condition, level)))
        )
    ]
    is_plain = as_ticks or len(levels) == 1
    labels = [condition_name(name) + f": {group_name(level, view.by)}" * (not is_plain) for name, level in slots]
    figure, panels = row_panels(
        [_title(study, name) for name in names], labels, 0.17, "Percentage points, with 95% intervals", 38
    )
    entries: dict[str, object] = {}
    for axes, name in zip(panels, names, strict=True):
        entries |= _by_reading(axes, view, slots, name)
        if as_ticks:
            each = [
                [lookup.values(condition, name, *view.place(level))[0] for level in levels[:-1]]
                for condition, _ in slots
            ]
            ticks = axes.plot(
                100 * np.array(each), range(len(slots)), "|", color=INK, markersize=6, markeredgewidth=0.6
            )
            entries[f"single {view.by}s"] = ticks[0]
        if rope := 100 * lookup.result.spec.analysis.rope * is_signed(name):
            entries[f"negligible (±{rope:g})"] = axes.axvspan(-rope, rope, color=PALE, linewidth=0, zorder=0)
        share_x([axes], min(axes.dataLim.x0, 0), max(axes.dataLim.x1, 0))
    legend(figure, entries)
    return figure


def _title(study: Study, measure: str) -> str:
    """Side by side, the two differences must say what they are differences of."""
    if measure.startswith("net_"):
        return f"{level_name(study).capitalize()}: {measure_name(measure).lower()}"
    return f"{rate_name(study)} {measure_name(measure).lower()}" if measure in BEYOND else measure_name(measure)


def _by_reading(axes: Axes, view: View, slots: Rows, measure: str) -> dict[str, object]:
    lookup, entries = view.lookup, {}
    values = 100 * np.array([lookup.values(name, measure, *view.place(level)) for name, level in slots])
    values[[not lookup.row(name, measure, *view.place(level)).get("n") for name, level in slots]] = np.nan
    readings = [
        _OPPOSITE if level == ALL and opposite_ways(lookup, name, view.by) else lookup.reading(name, *view.place(level))
        for name, level in slots
    ]
    for reading in dict.fromkeys(readings):
        with_reading = np.where(np.equal(readings, reading)[:, None], values, np.nan)
        if not np.isnan(with_reading).all():
            entries[reading or "estimate"] = intervals(axes, with_reading, 0, *_LOOKS.get(reading, (GREEN, "s")))
    return dict(entries)


def accuracy(view: View) -> Figure:
    """The level itself, which differences hide: a loss of five points means another thing at 95% than at 30%."""
    lookup, study = view.lookup, view.lookup.study
    conditions = list(dict.fromkeys([study.design.baseline, *shown_conditions(lookup, view.conditions)]))
    by_condition = len(view.levels(view.by)) > 2 * len(conditions)
    figure, panels = layout(view, 0.17, f"{level_name(study).capitalize()} (%)", conditions, by_condition)
    extent = []
    for axes, slots in panels.items():
        places = [(name, view.place(level)) for name, level in slots]
        values = 100 * np.array([lookup.values(name, "accuracy", *place) for name, place in places])
        start = 100 * np.array([lookup.values(study.design.baseline, "accuracy", *place) for _, place in places])
        rows = np.arange(len(slots))
        axes.vlines(start[:, 0], rows - 0.5, rows + 0.5, color=GREY, linewidth=0.8)
        marker = intervals(axes, values, 0, BLUE, "o")
        extent += list(values.ravel())
    share_x(list(panels), np.nanmin(extent), np.nanmax(extent))
    legend(figure, {"estimate, 95% interval": marker, "baseline": Line2D([], [], color=GREY, marker="|", linestyle="")})
    return figure
