"""The figures behind the checks."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter

from refcal_bayes.arrays import Floats
from refcal_bayes.checks.agreement import compared_rows
from refcal_bayes.measures.groups import reported_groups
from refcal_bayes.measures.summary import INTERVAL, quantiles
from refcal_bayes.outcomes.table import ALL
from refcal_bayes.outcomes.units import POINTS
from refcal_bayes.reporting.figures.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PAGE_WIDTH,
    PURPLE,
    SKY,
    VERMILION,
    labels,
    legend,
)
from refcal_bayes.reporting.wording import condition_name, group_name
from refcal_bayes.results.fit import Fit
from refcal_bayes.storage.layout import DRAW

_MARKS = ((BLUE, "o"), (ORANGE, "s"), (GREEN, "^"), (PURPLE, "D"), (SKY, "v"))


def _diagonal(axes: Axes) -> None:
    limits = min(axes.get_xlim()[0], axes.get_ylim()[0]), max(axes.get_xlim()[1], axes.get_ylim()[1])
    axes.plot(limits, limits, color=GREY, linewidth=0.6, zorder=0)
    axes.set(xlim=limits, ylim=limits)


def agreement(fit: Fit) -> Figure:
    """Pooled estimates against the data: where they lie, and how wide they are."""
    figure = Figure(figsize=(PAGE_WIDTH, 3.1))
    location, width = figure.subplots(1, 2)
    entries = {}
    for (name, rows), (colour, marker) in zip(
        compared_rows(fit.summary, fit.study).groupby("measure"), _MARKS, strict=False
    ):
        look = {
            "color": colour,
            "marker": marker,
            "linestyle": "",
            "alpha": 0.7,
            "markeredgewidth": 0,
            "markersize": 3.5,
        }
        unit = fit.study.outcome.unit(str(name))
        start = fit.study.outcome.scale[0] * (name == fit.study.outcome.named("accuracy"))
        label = fit.study.words.label(str(name)).lower() + ", as a share of the scale" * (unit != POINTS)
        (entries[label],) = location.plot(
            *(100 * (rows[of] - start) / unit.span for of in ("observed", "mean")), **look
        )
        width.plot(*(100 * rows[of] / unit.span for of in ("boot_sd", "sd")), **look)
    location.set(title="Location", xlabel="Observed (percentage points)", ylabel="Posterior mean (percentage points)")
    width.set(title="Width", xlabel="Bootstrap SD (percentage points)", ylabel="Posterior SD (percentage points)")
    for axes in (location, width):
        _diagonal(axes)
    legend(figure, entries)
    return figure


def predictive(fit: Fit) -> Figure:
    """Observed counts against those of replicated studies."""
    observed, replicated = fit.tree["observed_data"].dataset, fit.tree["posterior_predictive"].dataset
    outcome = fit.study.outcome
    directions = fit.study.design.directions
    titles = {"flips": f"{fit.study.words.flips} in each cell\nand condition"}
    if "items_by_flips" in observed:
        titles["items_by_flips"] = f"Items with each number\nof {fit.study.words.flips.lower()}"
    if fit.study.design.reference and "overlap" in observed:
        titles["overlap"] = f"Flips under a {fit.study.words.perturbation} that\nthe background also has"
    figure = Figure(figsize=(PAGE_WIDTH if len(titles) > 1 else 0.7 * PAGE_WIDTH, 2.8))
    for axes, (name, title) in zip(figure.subplots(1, len(titles), squeeze=False)[0], titles.items(), strict=True):
        for direction, (colour, marker) in zip(directions[: 1 if name == "overlap" else 2], _MARKS, strict=False):
            selection = {"direction": direction} if "direction" in observed[name].dims else {}
            counts = observed[name].sel(selection).to_numpy().ravel()
            draws = (
                replicated[name].sel(selection).transpose(..., *DRAW).to_numpy().reshape(len(counts), -1).astype(float)
            )
            axes.vlines(
                counts, *quantiles(draws, INTERVAL), color=colour, alpha=0.35 if len(counts) > 40 else 1, linewidth=0.6
            )
            axes.plot(counts, draws.mean(axis=1), marker, color=colour, markersize=2.5, markeredgewidth=0)
        axes.set(title=title, xlabel="Observed count", ylabel="Predicted count")
        if np.nanmax(observed[name]) > 30 and name != "overlap":
            for set_scale, axis in ((axes.set_xscale, axes.xaxis), (axes.set_yscale, axes.yaxis)):
                set_scale("symlog", linthresh=1, linscale=0.4)
                axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
                axis.set_minor_locator(NullLocator())
            axes.set(xlim=(-0.4, None), ylim=(-0.4, 1.3 * axes.dataLim.y1))
        _diagonal(axes)
    names = [
        f"{fit.study.words.label(outcome.named(direction)).lower()}, 95% predictive interval"
        for direction in directions
    ]
    legend(
        figure,
        {
            name: Line2D([], [], color=colour, marker=marker)
            for name, (colour, marker) in zip(names, _MARKS, strict=False)
        },
    )
    return figure


def ranks(fit: Fit) -> Figure:
    """For the estimates with the highest R-hat, how far each chain's ranks are from uniform."""
    worst = (
        fit.summary[fit.summary["factor"] == ALL].dropna(subset="r_hat").drop_duplicates("r_hat").nlargest(4, "r_hat")
    )
    groups = reported_groups(fit.study)
    chains = fit.spec.sampler.chains

    def draws_of(model: str, benchmark: str, condition: str, measure: str) -> Floats:
        group = (groups.labels == [model, benchmark, ALL, ALL]).all(axis=1).to_numpy()
        return fit.measure(measure).of([condition]).pooled(groups.members[group]).reshape(chains, -1)

    keys = worst[["model", "benchmark", "condition", "measure"]].to_numpy().tolist()
    colours = [(BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION)[chain % 6] for chain in range(chains)]
    figure = Figure(figsize=(PAGE_WIDTH, 4.2))
    for place, ((model, benchmark, condition, measure), r_hat) in enumerate(zip(keys, worst["r_hat"], strict=True)):
        axes = figure.add_subplot(2, 2, place + 1)
        _rank_curves(axes, draws_of(model, benchmark, condition, measure), colours)
        names = condition_name(condition), group_name(model, "model"), group_name(benchmark, "benchmark")
        axes.set_title(
            f"{fit.study.words.label(measure)}, R-hat {r_hat:.3f}\n{labels([', '.join(names)], 48)[0]}",
            fontweight="normal",
        )
        axes.set(xlabel="Fractional rank", ylabel="ECDF less uniform")
        axes.yaxis.set_major_locator(MaxNLocator(4))
    legend(figure, {f"chain {chain + 1}": Line2D([], [], color=colour) for chain, colour in enumerate(colours[:6])})
    return figure


def _rank_curves(axes: Axes, by_chain: Floats, colours: list[str]) -> None:
    """Each chain's distribution function less that of all draws, at the quantiles of all draws."""
    levels = np.linspace(0, 1, 101)
    below = by_chain[..., None] <= np.quantile(by_chain, levels)
    gaps = below.mean(axis=1) - below.mean(axis=(0, 1))
    axes.axhline(0, color=GREY, linewidth=0.6, linestyle="--")
    for gap, colour in zip(gaps, colours, strict=True):
        axes.plot(levels, gap, color=colour)
    reach = 1.05 * max(np.abs(gaps).max(), 2 / np.sqrt(by_chain.shape[1]))  # so that mere noise looks small
    axes.set_ylim(-reach, reach)
