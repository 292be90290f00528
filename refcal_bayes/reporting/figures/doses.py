"""Trajectories over the doses of each track, and the features that go with a flip."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from refcal_bayes.measures.doses import most_from_background
from refcal_bayes.outcomes.table import ADAPT, ALL, FACTOR
from refcal_bayes.outcomes.tracks import Track
from refcal_bayes.reporting.figures import style
from refcal_bayes.reporting.figures.view import View
from refcal_bayes.reporting.wording import group_name
from refcal_bayes.results.fit import Fit
from refcal_bayes.results.report import Report

_LOOKS = ((style.BLUE, "o"), (style.VERMILION, "s"), (style.GREEN, "^"), (style.PURPLE, "D"), (style.ORANGE, "v"))
_MOST_TRACKS, _MOST_ROWS, _MOST_FEATURES = 6, 13, 12


def trajectories(view: View) -> Figure:
    """A row for each model or benchmark, a column for each track, and a colour for each arm."""
    result, study = view.lookup.result, view.lookup.study
    tracks = study.design.tracks[:_MOST_TRACKS]
    levels = view.levels(view.by)[-_MOST_ROWS:]
    rate = study.outcome.named("new_failure")
    rows = result.summary[result.summary["measure"] == rate]
    arm = study.design.arms[0].removeprefix(FACTOR) if study.design.arms and view.by == "model" else ALL
    rows = rows[rows["factor"] == arm]
    looks = dict(zip(rows["level"].unique(), _LOOKS, strict=False))
    if rows.groupby("level")["model"].agg(frozenset).nunique() > 1:
        levels = [level for level in levels if level != ALL]  # its arms would differ by their models

    width = style.PAGE_WIDTH if len(tracks) > 1 else style.COLUMN_WIDTH
    figure = Figure(figsize=(width, len(levels) * (1.2 if len(levels) > 2 else 1.7) + 1.0))
    grid = figure.subplots(len(levels), len(tracks), sharey=True, sharex="col", squeeze=False)
    row_labels = style.labels([group_name(level, view.by) for level in levels], 14)
    for panels, level, name in zip(grid, levels, row_labels, strict=True):
        here = rows[(rows[["model", "benchmark"]] == list(view.place(level))).all(axis=1)]
        for axes, track in zip(panels, tracks, strict=True):
            for arm_level, curve in here.groupby("level"):
                if arm_level in looks:
                    _trajectory(axes, result, track, curve.set_index("condition"), *looks[arm_level])
        panels[0].set_ylabel(name if len(levels) > 1 else "", fontweight="bold")
    titles = style.labels([track.name for track in tracks], 20)
    for top, bottom, track, title in zip(grid[0], grid[-1], tracks, titles, strict=True):
        aim = " (should adapt)" * (study.design.expectations.get(track.mean_name) == ADAPT)
        top.set_title(title + aim + "\nfailed by this step" * track.stops)
        bottom.xaxis.set_major_locator(MaxNLocator(6, integer=all(dose.is_integer() for dose in track.doses)))
    grid[0, 0].set_ylim(0, None)
    figure.supxlabel("Dose")
    figure.supylabel(f"{study.words.label(rate)} (%)")

    method = "posterior" if isinstance(result, Fit) else "bootstrap"
    entries: dict[str, object] = {
        style.labels([arm_level], 18)[0]: Line2D([], [], color=colour, marker=marker)
        for arm_level, (colour, marker) in looks.items()
        if arm_level != ALL
    }
    entries[f"{method}, 95%"] = Patch(color=style.GREY if len(looks) > 1 else style.BLUE, alpha=0.25, linewidth=0)
    entries["observed"] = Line2D([], [], color=style.GREY if len(looks) > 1 else style.BLUE, marker="o", linestyle="")
    if study.design.reference:
        label = "background" + ", at most" * any(track.stops for track in tracks)
        entries[label] = Line2D([], [], color=style.GREY, linestyle=":")
    style.legend(figure, entries)
    return figure


def _trajectory(axes: Axes, result: Report, track: Track, rows: pd.DataFrame, colour: str, marker: str) -> None:
    """The curve starts from the background at dose 0, where that lies before the first dose."""
    study, columns = result.study, list(result.point_and_interval)
    steps = rows.reindex([study.design.conditions[step] for step in track.steps])
    if steps["n"].isna().all():
        return
    doses, values = np.array(track.doses), 100 * steps[columns].to_numpy()
    if (reference := f"({study.design.reference})") in rows.index:
        background = rows[columns].to_numpy()[rows.index.get_loc(reference)]
        level = (
            most_from_background(background[:1], len(doses))[:, 0]
            if track.stops
            else np.full(len(doses), background[0])
        )
        axes.plot(doses, 100 * level, color=colour, linestyle=":", linewidth=0.8)
        if doses[0] > 0 and not track.stops:
            doses, values = np.r_[0, doses], np.vstack([100 * background, values])
    known = ~np.isnan(values[:, 0])
    axes.fill_between(doses[known], values[known, 1], values[known, 2], color=colour, alpha=0.2, linewidth=0)
    axes.plot(doses[known], values[known, 0], color=colour)
    axes.plot(track.doses, 100 * steps["observed"], marker, color=colour, markersize=2.2, clip_on=False)


def predictors(view: View) -> Figure:
    table = view.lookup.result.flip_predictors.dropna(subset="cohens_d")
    features, tracks = (list(table[name].unique()[:_MOST_FEATURES]) for name in ("feature", "track"))
    tracks = tracks[:1] if len(tracks) == 2 else tracks  # with one kind of edit, all edits are that one
    x_label = "Cohen's d, flipped less unflipped answers (association, with 95% interval)"
    figure, panels = style.row_panels([group_name(name, "edit") for name in tracks], features, 0.22, x_label)
    for axes, track in zip(panels, tracks, strict=True):
        of_track = table[table["track"] == track].set_index("feature").reindex(features)
        axes.hlines(range(len(of_track)), of_track["cohens_d_lower"], of_track["cohens_d_upper"], color=style.BLUE)
        axes.plot(of_track["cohens_d"], range(len(of_track)), "o", color=style.BLUE)
    limits = table[["cohens_d", "cohens_d_lower", "cohens_d_upper"]]
    style.share_x(panels, min(0, limits.min().min()), max(0, limits.max().max()))
    return figure
