"""From figures to image files, on a second core too if the command has started a helper."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from refcal_bayes.helper_process import offered
from refcal_bayes.reporting.figures.style import DOTS_AN_INCH, style

_UNDATED: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


@contextmanager
def saving_figures(folder: Path) -> Iterator[Callable[[Figure, str, Sequence[str]], None]]:
    """Gives `save(figure, stem, suffixes)`. The files are there when the block ends."""
    waiting = []

    def save(figure: Figure, stem: str, suffixes: Sequence[str]) -> None:
        waiting.append((stem, offered(partial(_images, figure, suffixes))))

    yield save
    while waiting:
        stem, images = waiting.pop()
        for suffix, image in images().items():
            (folder / f"{stem}.{suffix}").write_bytes(image)


def _images(figure: Figure, suffixes: Sequence[str]) -> dict[str, bytes]:
    with style():
        return {suffix: _image(figure, suffix) for suffix in suffixes}


def _image(figure: Figure, suffix: str) -> bytes:
    file = io.BytesIO()
    if suffix == "png":  # `savefig` would draw it twice
        figure.set_dpi(DOTS_AN_INCH)
        FigureCanvasAgg(figure).print_png(file, pil_kwargs={"compress_level": 3})
    else:
        figure.savefig(file, format=suffix, metadata=_UNDATED[suffix])
    return file.getvalue()
