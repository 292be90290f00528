"""The specification curve."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from refcal_bayes.outcomes.table import ALL
from refcal_bayes.reporting.figures.style import (
    BLUE,
    GREY,
    INK,
    PALE,
    VERMILION,
    legend,
    row_panels,
    share_x,
    stamp,
    style,
)
from refcal_bayes.reporting.wording import condition_name
from refcal_bayes.results.sensitivity import AS_FITTED, Sensitivity

CAPTION = "Pooled estimates under each variant of the analysis, sorted by the size of the first panel's."
_LOOKS = {
    AS_FITTED: (INK, "s"),
    "agrees": (BLUE, "o"),
    "turns a conclusion": (VERMILION, "D"),
    "not converged": (GREY, "x"),
}
_MOST_PANELS = 12


def specification_curve(analysis: Sensitivity) -> Figure:
    pooled = analysis.table[analysis.table["model"] == ALL]
    fitted = pooled[pooled["variant"] == AS_FITTED].set_index("condition")
    shown = list(fitted["mean"].abs().nlargest(_MOST_PANELS).index)
    pooled = pooled[pooled["condition"].isin(shown)]
    order = list(
        dict.fromkeys([*pooled[pooled["condition"] == shown[0]].sort_values("mean")["variant"], *pooled["variant"]])
    )
    words = pooled[["reading", "verdict"]].fillna("")
    turns = (words != fitted.loc[pooled["condition"], words.columns].fillna("").to_numpy()).any(axis=1)
    look = np.select(
        [~pooled["converged"], pooled["variant"] == AS_FITTED, turns],
        ["not converged", AS_FITTED, "turns a conclusion"],
        "agrees",
    )
    unit = analysis.rule.outcome.unit(fitted["measure"].iloc[0])
    band = 100 * analysis.rope * pooled["rope_turns_at"].notna().any()

    with style([*order, *shown]):
        x_label = f"{analysis.rule.design.words.label(fitted['measure'].iloc[0])} ({unit.name})"
        figure, panels = row_panels(list(map(condition_name, shown)), order, 0.15, x_label, label_width=36)
        for axes, condition in zip(panels, shown, strict=True):
            shade = axes.axvspan(-band, band, color=PALE, linewidth=0, zorder=0)
            for name, (colour, marker) in _LOOKS.items():
                rows = pooled[(pooled["condition"] == condition) & (look == name)]
                place = [order.index(variant) for variant in rows["variant"]]
                axes.hlines(place, unit.factor * rows["lower"], unit.factor * rows["upper"], color=colour)
                axes.plot(unit.factor * rows["mean"], place, marker, color=colour)
        share_x(panels, min(-band, unit.factor * pooled["lower"].min()), max(band, unit.factor * pooled["upper"].max()))
        entries = {
            name: Line2D([], [], color=colour, marker=marker)
            for name, (colour, marker) in _LOOKS.items()
            if name in look
        }
        legend(figure, entries | ({f"negligible (±{band:g})": shade} if band else {}))
        return stamp(figure, analysis.failed_checks)
