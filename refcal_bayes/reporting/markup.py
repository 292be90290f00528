"""Templates for HTML, LaTeX and Markdown. Whatever they are given is escaped, so names stay text."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from refcal_bayes.errors import printable

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#{}"},
    **{character: f"{{{character}}}" for character in "[]*`'"},  # these can start an argument or a ligature
    "_": r"\_\allowbreak{}",
    "/": r"/\allowbreak{}",
    "-": "-{}",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "−": "$-$",
    "–": "--",
    "“": "``",
    "”": "''",
    "±": r"$\pm$",
    "×": r"$\times$",
    "\n": " ",
}


def escape_latex(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX))


def escape_markdown(text: str) -> str:
    """Brackets around an interval and underscores within a word are inert, and stay readable."""
    return re.sub(
        r"[\\`*<>$#|~&@]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])", r"\\\g<0>", printable(text).replace("\n", " ")
    )


def render(template: str, language: str, **values: Any) -> str:
    return _environment(language).get_template(template).render(language=language, **values)


@cache
def _environment(language: str) -> Environment:
    escape: Callable[[str], str] = {"html": printable, "tex": escape_latex, "md": escape_markdown}[language]
    delimiters: dict[str, Any] = {
        "block_start_string": "<%",
        "block_end_string": "%>",
        "variable_start_string": "<<",
        "variable_end_string": ">>",
        "comment_start_string": "<#",
        "comment_end_string": "#>",
    }
    return Environment(
        loader=PackageLoader("refcal_bayes.reporting"),
        autoescape=language == "html",
        finalize=lambda value: value if isinstance(value, Markup) else escape(str(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **({} if language == "html" else delimiters),
    )
