"""What a figure shows, and how its rows of intervals are laid out."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from refcal_bayes.arrays import Floats
from refcal_bayes.measures.groups import group_by
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL
from refcal_bayes.reporting.directions import place_of
from refcal_bayes.reporting.figures.style import row_panels
from refcal_bayes.reporting.lookup import Lookup
from refcal_bayes.reporting.wording import condition_name, group_name


@dataclass(frozen=True, eq=False)
class View:
    """What a figure shows: these conditions, for these models or benchmarks and for all of them pooled."""

    lookup: Lookup
    by: str
    models: list[str]
    benchmarks: list[str]
    conditions: list[str]
    measure: str | None = None  # if not the figure's usual one

    def levels(self, by: str) -> list[str]:
        study = self.lookup.study
        chosen, known = (self.models, study.models) if by == "model" else (self.benchmarks, study.benchmarks)
        shows_pooled = len(known) > 1 and len(chosen) == len(known)
        return [*chosen, ALL] if shows_pooled else list(chosen)

    def place(self, level: str) -> tuple[str, str]:
        return place_of(self.by, level)

    def members(self) -> tuple[Floats, dict[str, int]]:
        """The cells of every level and of all pooled, and each level's row among them."""
        groups = group_by(self.lookup.study, [self.by], [])
        return groups.members, {level: row for row, level in enumerate(groups.labels[self.by])}


type Rows = list[tuple[str, str]]  # condition and level of each row


def layout(
    view: View, row_height: float, x_label: str, conditions: list[str], by_condition: bool = True
) -> tuple[Figure, dict[Axes, Rows]]:
    """A panel for each condition, or with one level or `by_condition` off, a panel for each level."""
    levels = view.levels(view.by)
    names = [condition_name(name) for name in conditions], [group_name(level, view.by) for level in levels]
    slots = [[(condition, level) for level in levels] for condition in conditions]
    if len(levels) == 1 or not by_condition:
        names, slots = names[::-1], [list(row) for row in zip(*slots, strict=True)]
    figure, panels = row_panels(*names, row_height, x_label)
    return figure, dict(zip(panels, slots, strict=True))


def level_axis(study: Study) -> str:
    outcome = study.outcome
    unit = "{:g} to {:g}".format(*outcome.scale) if outcome.is_rating else "%"
    return f"{study.words.label(outcome.named('accuracy'))} ({unit})"


def intervals(axes: Axes, values: Floats, offset: float, colour: str, marker: str) -> Line2D:
    rows = np.arange(len(values)) + offset
    axes.hlines(rows, values[:, 1], values[:, 2], color=colour, zorder=3)
    axes.plot(values[:, 0], rows, marker, color=colour, zorder=4)
    return Line2D([], [], color=colour, marker=marker)
