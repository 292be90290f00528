"""The distribution over prompts."""

import numpy as np
from matplotlib.figure import Figure

from refcal_bayes.outcomes.outcome import NEW_PROMPT
from refcal_bayes.outcomes.table import ALL, ALL_PROMPTS
from refcal_bayes.reporting.figures.style import BLUE, GREY, INK, PAGE_WIDTH, SKY, legend, row_panels, share_x
from refcal_bayes.reporting.figures.view import View, level_axis
from refcal_bayes.reporting.wording import group_name
from refcal_bayes.results.fit import Fit

_BINS = 70


def distribution(view: View) -> Figure:
    """A dot for each prompt, stacked where they meet, above the observed values and the range of a new prompt."""
    lookup, study = view.lookup, view.lookup.study
    levels = [level for level in view.levels(view.by) if level != ALL]
    factor = study.outcome.unit("accuracy").factor
    figure, (axes,) = row_panels(
        [f"{len(view.conditions)} prompts"], [group_name(level, view.by) for level in levels], 0.7, level_axis(study)
    )
    figure.set_figwidth(PAGE_WIDTH)
    rows = [[lookup.row(name, "accuracy", *view.place(level)) for name in view.conditions] for level in levels]
    point = lookup.result.point_and_interval[0]
    estimates = [np.sort([factor * row[point] for row in of_level if row]) for of_level in rows]
    observed = [[factor * row["observed"] for row in of_level if row] for of_level in rows]
    new = np.array([lookup.drawn(ALL_PROMPTS, NEW_PROMPT, *view.place(level)) for level in levels])
    extent = np.concatenate([*estimates, *observed, new.ravel()])
    low, high = np.nanmin(extent), np.nanmax(extent)

    entries: dict[str, object] = {}
    for place, values in enumerate(estimates):
        column = np.floor((values - low) / (high - low or 1) * _BINS)
        height = np.arange(len(values)) - np.searchsorted(column, column)
        step = min(0.07, 0.5 / max(height.max(initial=0), 1))
        (entries["a prompt"],) = axes.plot(values, place + 0.08 - step * height, "o", color=BLUE, markeredgewidth=0)
        if isinstance(lookup.result, Fit):
            seen = observed[place]
            (entries["as observed"],) = axes.plot(seen, [place + 0.2] * len(seen), "|", color=GREY, markersize=5)
            entries["a new prompt, 95% interval"] = axes.hlines(place + 0.35, *new[place, 1:], color=SKY, linewidth=3)
        mean = lookup.drawn(ALL_PROMPTS, "accuracy", *view.place(levels[place]))[0]
        (entries["mean"],) = axes.plot(mean, place + 0.35, "D", color=INK)
    share_x([axes], low, high)
    legend(figure, entries)
    return figure
