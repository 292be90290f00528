"""A study plan as sentences, a table and a curve."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from refcal_bayes.reporting.console import TextTable
from refcal_bayes.reporting.figures.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PAGE_WIDTH,
    PURPLE,
    SKY,
    legend,
    stamp,
    style,
)
from refcal_bayes.reporting.wording import count, points
from refcal_bayes.results.plan import Plan

_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY)


def plan_sentences(plan: Plan) -> list[str]:
    given, best, words = plan.assumptions, plan.recommended, plan.words
    reference = "a resend" if given.format_rate is None else "formatting"
    assumed = (
        f"Assuming {count(given.models, 'model')} with {points(given.accuracy)}% of answers {words.states[1]}, "
        f"{count(given.perturbations, words.perturbation)}, and {points(given.background)}% {words.added_harm} "
        f"from {reference}, "
        f"of which {points(given.overlap)}% recur under another such call."
    )
    if given.cluster_size > 1:
        assumed += (
            f" Items come in clusters of {given.cluster_size:.3g}, whose correlation of "
            f"{given.cluster_correlation:.2f} multiplies the variance by {given.design_effect:.1f}."
        )
    targets = (
        [f"{points(plan.power)}% power to detect {points(given.effect)} points beyond {reference}"]
        if plan.power
        else []
    )
    targets += [f"an interval at most {points(plan.width)} points wide"] if plan.width else []
    if best is None:
        advice = "Allow more items, or aim lower. An effect inside the negligible band also needs a smaller --rope."
        return [assumed, f"None of these designs gives {' and '.join(targets)}. {advice}"]
    sentences = [
        assumed,
        f"The cheapest design for {' and '.join(targets)} has {count(int(best['items']), 'item')}, "
        f"{_repeats(best['repeats'])} and {count(int(best['formats']), 'format')}: "
        f"{int(best['calls']):,} calls.",
        *["That is for the effect pooled over models. To judge one model, plan with --models 1."] * (given.models > 1),
    ]
    if "simulated_power" in best:
        sentences.append(
            f"Simulating and fitting it gave a power of {points(best['simulated_power'])} ± "
            f"{points(best['simulated_power_se'])}% "
            f"and a width of {points(best['simulated_width'])} points."
        )
    return sentences


def _repeats(number: float) -> str:
    return f"a repeat of one in {1 / number:.0f}" if 0 < number < 1 else count(int(number), "repeat")


def plan_table(plan: Plan) -> TextTable:
    """Each layout at its least number of items that meets the target, failing that at its greatest power."""
    designs = plan.designs
    nearest = pd.concat(
        [designs[designs["meets_target"]], designs.sort_values(["power", "items"], ascending=False)]
    ).drop_duplicates(["repeats", "formats"])
    rows = [
        [
            *(f"{row[name]:,.2f}".removesuffix(".00") for name in ("items", "repeats", "formats", "calls")),
            points(row["width"]),
            points(row["power"]),
            "recommended" if row["recommended"] else "" if row["meets_target"] else "falls short",
        ]
        for row in nearest.sort_values("calls", kind="stable").to_dict("records")
    ]
    header = ["Items", "Repeats", "Formats", "Calls", "Width (points)", "Power (%)", ""]
    note = "Items are counted over all benchmarks. Beside formats, repeats show the resend's part but add no power."
    return TextTable("Designs", header, rows, range(6), note).after(plan.failed_checks)


def plan_figure(plan: Plan) -> Figure:
    designs, best = plan.designs, plan.recommended
    varied = "repeats" if plan.assumptions.format_rate is None else "formats"
    if varied == "formats":
        designs = designs[designs["repeats"] == designs.groupby("formats")["repeats"].transform("min")]
    with style():
        figure, entries = Figure(figsize=(PAGE_WIDTH, 2.9)), {}
        titles = {
            "power": f"Chance of detecting {points(plan.assumptions.effect)} points (%)",
            "width": "Width of the 95% interval (points)",
        }
        for axes, (column, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
            for index, (number, curve) in enumerate(designs.groupby(varied)):
                look = {"color": _COLOURS[index % len(_COLOURS)], "marker": "os^Dv<"[index % 6], "markersize": 2}
                (entries[count(int(str(number)), varied[:-1])],) = axes.plot(
                    curve["calls"], 100 * curve[column], **look
                )
            if target := getattr(plan, column):
                entries["target"] = axes.axhline(100 * target, color=GREY, linestyle="--", linewidth=0.7)
            if best is not None:
                (entries["recommended"],) = axes.plot(best["calls"], 100 * best[column], "*", color=INK, markersize=8)
            axes.set(xscale="log", xlabel="Calls", ylabel=title, ylim=(0, None))
            axes.xaxis.set_major_locator(
                LogLocator(subs=(1, 3) if designs["calls"].max() < 100 * designs["calls"].min() else (1,), numticks=5)
            )
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.xaxis.set_minor_formatter(NullFormatter())
        legend(figure, dict(sorted(entries.items(), key=lambda entry: not entry[0][0].isdigit())))
        return stamp(figure, plan.failed_checks)
