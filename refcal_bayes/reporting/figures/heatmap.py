"""Models by benchmarks, with each estimate's interval printed under it."""

from math import ceil

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from refcal_bayes.arrays import Floats
from refcal_bayes.measures.roles import failing_way, is_signed, main_measure
from refcal_bayes.outcomes.outcome import NEITHER
from refcal_bayes.outcomes.units import NO_VALUE, Unit
from refcal_bayes.reporting.figures.numerals import Numerals
from refcal_bayes.reporting.figures.style import COLUMN_WIDTH, INK, PAGE_WIDTH, PALE, labels
from refcal_bayes.reporting.figures.view import View
from refcal_bayes.reporting.wording import condition_name, group_name

_MOST_COLUMNS = 10
_ROW_HEIGHT = 0.3


def heatmap(view: View) -> Figure:
    """With one benchmark, the conditions take the columns."""
    study = view.lookup.study
    name = view.measure or main_measure(study)
    unit = study.outcome.unit(name)
    models = view.levels("model")
    benchmarks = view.levels("benchmark")
    if len(benchmarks) > 1:
        sheets = [
            (condition_name(condition), [(condition, level, group_name(level, "benchmark")) for level in benchmarks])
            for condition in view.conditions
        ]
    else:
        sheets = [
            (benchmarks[0], [(condition, benchmarks[0], condition_name(condition)) for condition in view.conditions])
        ]
    n_columns = len(sheets[0][1])
    panels_per_sheet = ceil(n_columns / _MOST_COLUMNS)
    width = ceil(n_columns / panels_per_sheet)
    panels = [
        (title, columns[start : start + width]) for title, columns in sheets for start in range(0, len(columns), width)
    ]

    def values(model: str, condition: str, benchmark: str) -> list[float]:
        known = view.lookup.row(condition, name, model, benchmark).get("n")
        return view.lookup.values(condition, name, model, benchmark) if known else [np.nan] * 3

    grids = [
        np.array([[values(model, *column[:2]) for column in columns] for model in models]) for _, columns in panels
    ]
    most = max(0.01, *(np.nan_to_num(np.abs(grid[..., 0])).max() for grid in grids))
    signed = is_signed(name)
    # Red is the bad side.
    diverging = "PuOr_r" if study.outcome.better == NEITHER else "RdBu_r" if failing_way(study, name) > 0 else "RdBu"
    colours = diverging if signed else "Oranges" if failing_way(study, name) > 0 else "Blues"
    least = -most if signed else min(0, *(np.nan_to_num(grid[..., 0]).min() for grid in grids))
    scale = ScalarMappable(Normalize(unit.factor * least, unit.factor * most), colormaps[colours])

    rows = labels([group_name(model, "model") for model in models], 20)
    figure_width = float(np.clip(1.6 + 0.8 * width, COLUMN_WIDTH, PAGE_WIDTH))
    letters = int(15 * (figure_width - 1.4) / width)
    heads = [labels([column[2] for column in columns], max(letters, 16)) for _, columns in panels]
    slanted = any(len(line) > letters for head in heads for label in head for line in label.split("\n"))
    figure = Figure(figsize=(figure_width, len(panels) * (len(models) * _ROW_HEIGHT + 0.55 + 0.4 * slanted) + 0.75))
    stack = figure.subplots(len(panels), squeeze=False)[:, 0]
    for axes, (title, _), grid, head in zip(stack, panels, grids, heads, strict=True):
        _tiles(axes, grid, scale, signed, unit)
        axes.set(title=labels([title], 45)[0], xlim=(-0.5, width - 0.5), ylim=(len(models) - 0.5, -0.5))
        axes.set_yticks(range(len(rows)), rows)
        slant = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axes.set_xticks(range(len(head)), head, **slant)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    figure.colorbar(scale, ax=stack[-1], location="bottom", fraction=0.5, shrink=0.6, aspect=30, pad=0.25 / len(models))
    key = "Small print: 95% interval" + ". White: it includes 0" * signed
    figure.supxlabel(f"{study.words.label(name)} ({unit.name})\n{key}")
    return figure


def _tiles(axes: Axes, grid: Floats, scale: ScalarMappable, signed: bool, unit: Unit) -> None:
    """A tile stays white unless the sign of its estimate is clear."""
    boxes, colours = [], []
    for (row, column), point in np.ndenumerate(grid[..., 0]):
        _, lower, upper = grid[row, column]
        left, right, top, bottom = column - 0.48, column + 0.48, row - 0.47, row + 0.47
        colour = scale.to_rgba(np.array(unit.factor * point))
        doubtful = np.isnan(point) or (signed and lower <= 0 <= upper)
        boxes.append([(left, top), (right, top), (right, bottom), (left, bottom)])
        colours.append((1, 1, 1, 1) if doubtful else colour)
        ink = "white" if not doubtful and np.dot(colour[:3], (0.3, 0.59, 0.11)) < 0.5 else INK
        if np.isnan(point):
            axes.add_artist(Numerals(column, row, NO_VALUE, ink, 7.5))
            continue
        weight = "normal" if doubtful else "bold"
        axes.add_artist(Numerals(column, row - 0.17, unit.text(float(point), signed), ink, 7, weight))
        axes.add_artist(Numerals(column, row + 0.24, f"{unit.text(lower)}, {unit.text(upper)}", ink, 5.5))
    axes.add_collection(PolyCollection(boxes, facecolors=colours, edgecolors=PALE, linewidths=0.5), autolim=False)
