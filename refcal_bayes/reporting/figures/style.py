"""The one visual style, and layouts that grow with the number of rows and panels."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from math import ceil
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, MultipleLocator

from refcal_bayes.errors import printable

# From the Okabe-Ito palette, which stays distinct under the common forms of colour blindness.
BLUE, ORANGE, VERMILION, GREEN, SKY, PURPLE = "#0072B2", "#E69F00", "#D55E00", "#009E73", "#56B4E9", "#CC79A7"
INK, GREY, PALE = "#222222", "#8A8A8A", "#E6E6E6"
COLUMN_WIDTH, PAGE_WIDTH = 3.4, 7.0  # inches
DOTS_AN_INCH = 200
FORMATS = ("png", "pdf", "svg")

_FONT = "DejaVu Sans"
_STYLE: dict[Any, Any] = {
    "font.size": 7.5,
    "axes.titlesize": 7.5,
    "axes.titleweight": "bold",
    "axes.titlepad": 4,
    "axes.titley": 1.0,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "figure.labelsize": 7.5,
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.h_pad": 0.06,
    "figure.constrained_layout.w_pad": 0.06,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.6,
    "lines.linewidth": 1.1,
    "lines.markersize": 3,
    "hatch.linewidth": 0.5,
    "text.parse_math": False,  # names may hold dollar signs
    "text.hinting": "no_hinting",  # it shows little at this resolution, and slows the drawing of text
    "savefig.dpi": DOTS_AN_INCH,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "refcal-bayes",
}


@contextmanager
def style(names: Sequence[str] = ()) -> Iterator[None]:
    """The house style, with fallback fonts for whatever scripts the names use."""
    fonts = dict.fromkeys([_FONT, *filter(None, map(_font_for, sorted(set("".join(names)))))])
    with matplotlib.style.context(["default", _STYLE | {"font.family": list(fonts)}]):
        yield


@cache
def _font_for(character: str) -> str | None:
    def has_glyph(path: str) -> bool:
        return Path(path).is_file() and bool(font_manager.get_font(path).get_char_index(ord(character)))

    if character.isascii() or has_glyph(font_manager.findfont(_FONT)):
        return _FONT
    usable = (font for font in font_manager.fontManager.ttflist if not re.search("Last Resort|Color Emoji", font.name))
    regular = sorted(
        (font for font in usable if font.weight in (400, "normal")),
        key=lambda font: ("Sans" not in font.name, font.name),
    )
    return next((font.name for font in regular if has_glyph(font.fname)), None)


def labels(names: Sequence[str], width: int = 26) -> list[str]:
    """Names on at most two lines. Long ones lose their middle, and stay distinct."""

    def fit(name: str) -> str:
        # A character that no installed font has would be an empty box, the same for every name.
        text = "".join(
            letter if _font_for(letter) else f"<{ord(letter):X}>" for letter in " ".join(printable(name).split())
        )
        room = max(6, round(width * len(text) / sum(1 + (ord(letter) >= 0x2E80) for letter in text)))
        if len(lines := textwrap.wrap(text, room)) <= 2:
            return "\n".join(lines)
        return f"{text[:room]}\n{text[room:]}" if len(text) <= 2 * room else f"{text[: room - 1]}…\n…{text[1 - room :]}"

    fitted = [fit(name) for name in names]
    clashes = Counter(fitted)
    return [f"{text} #{index + 1}" if clashes[text] > 1 else text for index, text in enumerate(fitted)]


def row_panels(
    titles: Sequence[str], rows: Sequence[str], row_height: float, x_label: str, label_width: int = 26
) -> tuple[Figure, list[Axes]]:
    """Panels side by side that share their labelled rows, with row 0 on top."""
    columns = 2 if len(titles) == 4 else min(len(titles), 3)
    bands = ceil(len(titles) / columns)
    row_labels = labels(rows, label_width - 6 * (columns == 1))
    row_height = max(row_height, 0.28 * any("\n" in label for label in row_labels))
    size = (
        PAGE_WIDTH if columns > 1 else COLUMN_WIDTH,
        bands * (len(rows) * row_height + 0.55) + 0.6 + 0.25 * (columns == 1),
    )
    figure = Figure(figsize=size)
    grid = figure.add_gridspec(bands, columns)
    panels = []
    for index, title in enumerate(labels(titles, 22 if columns != 2 else 34)):
        axes = figure.add_subplot(grid[divmod(index, columns)])
        axes.set(title=title, ylim=(len(rows) - 0.5, -0.65), yticks=[])
        if index % columns == 0:
            axes.set_yticks(range(len(rows)), row_labels)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.axvline(0, color=INK, linewidth=0.6)
        for row in range(len(rows) - 1):
            axes.axhline(row + 0.5, color=PALE, linewidth=0.4, zorder=0)
        panels.append(axes)
    figure.supxlabel(x_label if columns > 1 else textwrap.fill(x_label, 55))
    return figure, panels


def share_x(panels: Sequence[Axes], low: float, high: float) -> None:
    margin = 0.05 * (high - low) or 1
    for axes in panels:
        axes.set_xlim(low - margin, high + margin)


def share_x_about_zero(panels: Sequence[Axes], low: float, high: float) -> None:
    """With a labelled tick on each side of zero, however little lies there."""
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high if high > low else low + 1)
    step = ticks[1] - ticks[0]
    low, high = min(low, -step), max(high, step)
    share_x(panels, low, high)
    for axes in panels:
        axes.xaxis.set_major_locator(MultipleLocator(step))


def stamp(figure: Figure, failed_checks: Sequence[str]) -> Figure:
    """A figure travels without its report, so it says itself that a check failed."""
    if failed_checks:
        look: dict[str, Any] = {"color": VERMILION, "alpha": 0.3, "fontweight": "bold", "rotation": 15}
        figure.text(0.5, 0.5, "CHECK FAILED", ha="center", va="center", fontsize=6 * figure.get_figwidth(), **look)
    return figure


def legend(figure: Figure, entries: dict[str, Any]) -> None:
    columns = min(len(entries), 2 if figure.get_figwidth() < PAGE_WIDTH else 6)
    figure.legend(list(entries.values()), list(entries), loc="outside upper center", ncols=columns)
