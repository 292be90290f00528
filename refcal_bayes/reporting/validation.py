"""Tables and figures of the calibration studies."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from refcal_bayes.outcomes.units import NO_VALUE
from refcal_bayes.outcomes.words import VERDICT_WORDS
from refcal_bayes.reporting.console import TextTable
from refcal_bayes.reporting.figures.style import BLUE, GREY, INK, PAGE_WIDTH, PALE, VERMILION, legend, style
from refcal_bayes.reporting.wording import points

_LOOKS = {"posterior": (BLUE, "o", -0.15), "bootstrap": (VERMILION, "D", 0.15)}
_LEVELS = ("cell", "model", "overall")
_ANY_RATE = "rate"  # scenarios with different outcomes share one row of panels


def _main_measures(summary: pd.DataFrame) -> list[str]:
    return [
        name
        for name in (_ANY_RATE, "new_failure", "loss", "drift", "beyond_format", "beyond_repeat")
        if name in set(summary["measure"])
    ]


def calibration_tables(summary: pd.DataFrame, failed_fits: pd.DataFrame, claims: pd.DataFrame) -> list[TextTable]:
    def both(rows: pd.DataFrame, column: str, error: bool = False) -> str:
        texts = [
            points(value) + f"±{points(se)}" * (error and pd.notna(se))
            for value, se in rows[[column, f"{column}_se"]].to_numpy()
        ]
        return " / ".join(texts) if rows[column].notna().any() else NO_VALUE

    def ratio(row: pd.Series) -> str:
        return NO_VALUE if pd.isna(row["error_ratio"]) else f"{row['error_ratio']:.2f}±{row['error_ratio_se']:.2f}"

    tables = []
    for measure in _main_measures(summary):
        pairs = summary[summary["measure"] == measure].groupby(["scenario", "level"], sort=False)
        rows = [
            [
                *map(str, key),
                both(pair, "coverage", True),
                both(pair, "bias"),
                both(pair, "width"),
                ratio(pair.iloc[0]),
                both(pair, "false_claims"),
            ]
            for key, pair in pairs
        ]
        header = ["Scenario", "Level", "Coverage (%)", "Bias", "Width", "Error ratio", "False claims (%)"]
        note = (
            "Posterior / bootstrap, with Monte Carlo errors. Bias and width are in percentage points. "
            "The error ratio is the observed rates' squared error over the posterior's."
        )
        tables.append(TextTable(VERDICT_WORDS.label(measure), header, rows, range(2, 7), note))
    rows = [[name, f"{failed} of {studies}"] for name, studies, failed in failed_fits.to_numpy()]
    made = [[name, claim, f"{points(rate)}±{points(error)}"] for name, claim, _, rate, error in claims.to_numpy()]
    tables.append(TextTable("Conclusions", ["Scenario", "Claim", "Share (%)"], made, (2,), "Of pooled estimates."))
    return [*tables, TextTable("Fits in which a check failed", ["Scenario", "Failed"], rows, (1,))]


def calibration_figure(summary: pd.DataFrame) -> Figure:
    if len(rates := {"new_failure", "loss", "drift"} & set(summary["measure"])) > 1:
        summary = summary.replace({"measure": dict.fromkeys(rates, _ANY_RATE)})
    scenarios = list(summary["scenario"].unique())
    measures = _main_measures(summary)
    with style():
        figure = Figure(figsize=(PAGE_WIDTH, len(measures) * (0.2 * len(scenarios) + 0.95) + 0.3))
        grid = figure.subplots(len(measures), len(_LEVELS) + 1, sharey=True, squeeze=False)
        for panels, measure in zip(grid, measures, strict=True):
            for axes, level in zip(panels, (*_LEVELS, "cell"), strict=True):
                is_ratio = axes is panels[-1]
                column, unit = ("error_ratio", 1) if is_ratio else ("coverage", 100)
                of_panel = summary[(summary["measure"] == measure) & (summary["level"] == level)]
                for method, (colour, marker, offset) in list(_LOOKS.items())[: 1 if is_ratio else 2]:
                    rows = of_panel[of_panel["method"] == method]
                    place = [scenarios.index(name) + offset * (not is_ratio) for name in rows["scenario"]]
                    axes.errorbar(
                        unit * rows[column], place, xerr=2 * unit * rows[f"{column}_se"], fmt=marker, color=colour
                    )
                axes.axvline(1 if is_ratio else 95, color=INK, linewidth=0.6)
                axes.grid(axis="y", color=PALE, linewidth=0.4)
                axes.set(
                    title=f"{VERDICT_WORDS.label(measure)}\n{level}",
                    xlabel="Squared error ratio" if is_ratio else "Coverage (%)",
                )
            lowest = min(88, *(axes.get_xlim()[0] for axes in panels[:-1]))
            for axes in panels[:-1]:
                axes.set_xlim(lowest, 101)
            panels[0].set_yticks(range(len(scenarios)), scenarios)
        grid[0, 0].set_ylim(len(scenarios) - 0.5, -0.5)
        legend(
            figure,
            {
                f"{method} ± 2 Monte Carlo errors": Line2D([], [], color=look[0], marker=look[1])
                for method, look in _LOOKS.items()
            },
        )
    return figure


def prior_tables(predictive: pd.DataFrame, summary: pd.DataFrame) -> list[TextTable]:
    expected = [[name, *map(points, values)] for name, *values in predictive.to_numpy()]
    ranked = [[name, points(coverage), f"{mean:.2f}", f"{p:.3f}"] for name, _, coverage, mean, p in summary.to_numpy()]
    note = f"Over {summary['studies'].max()} studies. If the computation is right, the ranks are uniform."
    return [
        TextTable(
            "One cell under the prior",
            ["Quantity", *predictive.columns[1:]],
            expected,
            range(1, 6),
            "Percentiles, in percentage points.",
        ),
        TextTable(
            "Ranks of the truth", ["Quantity", "Coverage (%)", "Mean rank", "p of uniformity"], ranked, (1, 2, 3), note
        ),
    ]


def rank_histograms(ranks: pd.DataFrame, bins: int) -> Figure:
    quantities = ranks.groupby("quantity", sort=False)["rank"]
    with style():
        figure = Figure(figsize=(PAGE_WIDTH, 1.4 * np.ceil(quantities.ngroups / 3) + 0.4))
        for index, (name, of_quantity) in enumerate(quantities):
            axes = figure.add_subplot(-(-quantities.ngroups // 3), 3, index + 1, title=str(name))
            expected = len(of_quantity) / bins
            reach = 2 * np.sqrt(expected * (1 - 1 / bins))
            band = axes.axhspan(max(expected - reach, 0), expected + reach, color=PALE, linewidth=0)
            axes.hist(of_quantity, bins, range=(0, 1), histtype="step", color=BLUE)
            axes.axhline(expected, color=GREY, linewidth=0.6)
        figure.supxlabel("Share of posterior draws below the truth")
        figure.supylabel("Studies")
        legend(figure, {"uniform ± 2 SD": band})
    return figure
