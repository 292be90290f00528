"""The two figures to look at first: every edit's effect in order, and accuracy under every condition."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from refcal_bayes.measures.readings import CHURNS, FAULTS
from refcal_bayes.measures.roles import BEYOND, failing_way, is_net, main_measure, net_measure
from refcal_bayes.measures.verdicts import ABOVE, BELOW, HELPS, LOWERS, RAISES, UNCLEAR
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL, ALL_PROMPTS
from refcal_bayes.reporting.directions import opposite_ways
from refcal_bayes.reporting.figures.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALE,
    PURPLE,
    SKY,
    VERMILION,
    legend,
    row_panels,
    share_x,
)
from refcal_bayes.reporting.figures.view import Rows, View, intervals, layout, level_axis
from refcal_bayes.reporting.tables import rate_name, shown_conditions
from refcal_bayes.reporting.wording import condition_name, group_name, series

_OPPOSITE = "opposite ways"
_LOOKS = {
    **dict.fromkeys(FAULTS, (VERMILION, "v")),
    HELPS: (BLUE, "^"),
    **dict.fromkeys([LOWERS, BELOW], (PURPLE, "v")),
    **dict.fromkeys([RAISES, ABOVE], (SKY, "^")),
    CHURNS: (ORANGE, "D"),
    UNCLEAR: (GREY, "o"),
    _OPPOSITE: (INK, "X"),
    "": (INK, "o"),
}


def forest(view: View) -> Figure:
    """The net effect beside the new failures, worst first. With several edits, single levels are only ticks."""
    lookup, study, levels = view.lookup, view.lookup.study, view.levels(view.by)
    names = [view.measure] if view.measure else list(filter(None, [net_measure(study), main_measure(study)]))
    names = names if study.design.has_baseline else names[:1]
    as_ticks = ALL in levels and len(view.conditions) > 1

    def badness(condition: str, level: str) -> float:
        value = np.nan_to_num(lookup.values(condition, names[0], *view.place(level))[0])
        return float(value * failing_way(study, names[0]))

    slots = [
        (condition, level)
        for condition in sorted(view.conditions, key=lambda name: -badness(name, levels[-1]))
        for level in (
            [ALL] if as_ticks else sorted(levels, key=lambda level: (level == ALL, -badness(condition, level)))
        )
    ]
    is_plain = as_ticks or len(levels) == 1
    labels = [condition_name(name) + f": {group_name(level, view.by)}" * (not is_plain) for name, level in slots]
    units = series(list(dict.fromkeys(study.outcome.unit(name).name for name in names)))
    titles = [_title(study, name) for name in names]
    figure, panels = row_panels(titles, labels, 0.17, f"{units.capitalize()}, with 95% intervals", 38)
    entries: dict[str, object] = {}
    for axes, name in zip(panels, names, strict=True):
        entries |= _by_reading(axes, view, slots, name)
        if as_ticks:
            each = [
                [lookup.drawn(condition, name, *view.place(level))[0] for level in levels[:-1]]
                for condition, _ in slots
            ]
            ticks = axes.plot(np.array(each), range(len(slots)), "|", color=INK, markersize=6, markeredgewidth=0.6)
            entries[f"single {view.by}s"] = ticks[0]
        if rope := lookup.rope(name):
            entries["negligible" + f" (±{rope:g})" * (not study.outcome.is_rating)] = axes.axvspan(
                -rope, rope, color=PALE, linewidth=0, zorder=0
            )
        share_x([axes], min(axes.dataLim.x0, 0), max(axes.dataLim.x1, 0))
    legend(figure, entries)
    return figure


def _title(study: Study, measure: str) -> str:
    """Side by side, the two differences must say what they are differences of."""
    label = study.words.label(measure)
    if study.outcome.is_rating or not (is_net(measure) or measure in BEYOND):
        return label
    if is_net(measure):
        return f"{study.words.label(study.outcome.named('accuracy'))}: {label.lower()}"
    return f"{rate_name(study)} {label.lower()}"


def _by_reading(axes: Axes, view: View, slots: Rows, measure: str) -> dict[str, object]:
    lookup, entries = view.lookup, {}
    values = np.array([lookup.drawn(name, measure, *view.place(level)) for name, level in slots])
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
    anchor, shown = study.design.baseline or ALL_PROMPTS, shown_conditions(lookup, view.conditions)
    if not study.design.has_baseline:
        shown.sort(key=lookup.damage)
    conditions = list(dict.fromkeys([anchor, *shown]))
    by_condition = len(view.levels(view.by)) > 2 * len(conditions)
    figure, panels = layout(view, 0.17, level_axis(study), conditions, by_condition)
    extent = []
    for axes, slots in panels.items():
        places = [(name, view.place(level)) for name, level in slots]
        values = np.array([lookup.drawn(name, "accuracy", *place) for name, place in places])
        start = np.array([lookup.drawn(anchor, "accuracy", *place) for _, place in places])
        rows = np.arange(len(slots))
        axes.vlines(start[:, 0], rows - 0.5, rows + 0.5, color=GREY, linewidth=0.8)
        marker = intervals(axes, values, 0, BLUE, "o")
        extent += list(values.ravel())
    share_x(list(panels), np.nanmin(extent), np.nanmax(extent))
    line = Line2D([], [], color=GREY, marker="|", linestyle="")
    legend(figure, {"estimate, 95% interval": marker, "baseline" if study.design.has_baseline else "mean": line})
    return figure
