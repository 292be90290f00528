"""Text for the hundreds of numbers in a figure."""

from functools import cache

import numpy as np
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from refcal_bayes.arrays import Floats

_MIDDLE = 0.26  # of a line, above its baseline and in units of the font's size


class Numerals(Text):
    """Centred text. In a bitmap it is pieced together from outlines, which is far quicker than typesetting it."""

    def __init__(self, x: float, y: float, text: str, colour: str, size: float, weight: str = "normal") -> None:
        super().__init__(x, y, text, color=colour, size=size, weight=weight, ha="center", va="center", in_layout=False)

    def draw(self, renderer: RendererBase) -> None:
        if not (isinstance(renderer, RendererAgg) and self.get_visible()):
            super().draw(renderer)
            return
        outline = _outline(self.get_text(), self.get_fontfamily()[0], self.get_fontweight())
        size = renderer.points_to_pixels(float(self.get_fontsize()))
        placed = Affine2D().scale(size).translate(*self.get_transform().transform(self.get_position()))
        pen = renderer.new_gc()
        pen.set_linewidth(0)
        pen.set_snap(False)
        renderer.draw_path(pen, outline, placed, to_rgba(self.get_color()))


def _outline(text: str, family: str, weight: str | int) -> Path:
    vertices, codes, widths = zip(*(_glyph(letter, family, weight) for letter in text), strict=True)
    starts = np.cumsum([0, *widths[:-1]]) - sum(widths) / 2
    moved = [own + np.array([start, -_MIDDLE]) for own, start in zip(vertices, starts, strict=True)]
    return Path(np.vstack(moved), np.concatenate(codes))


@cache
def _glyph(letter: str, family: str, weight: str | int) -> tuple[Floats, Floats, float]:
    """Its vertices, their codes and how far it moves the pen, at a size of 1."""
    font = FontProperties(family=[family], weight=weight, size=text_to_path.FONT_SCALE)
    vertices, codes = text_to_path.get_text_path(font, letter)
    framed, frame = (text_to_path.get_text_width_height_descent(f"|{inner}|", font, False)[0] for inner in (letter, ""))
    size = text_to_path.FONT_SCALE
    return np.reshape(vertices, (-1, 2)) / size, np.asarray(codes), (framed - frame) / size
