"""Removing worked examples and constraints, which could contradict an edit."""

import re

_SECTION = re.compile(
    r"\s*(\[?(some |for )?(examples?|e\.g\.?|constraints?|constrain|sample (input|output)s?)( ?#?\d+)?\]?\s*(:|$)"
    r"|here are some examples|it must be implemented like this)",
    re.IGNORECASE,
)
_OTHER_SECTION = re.compile(r"\s*(notes?|variables|assumptions?)\s*:", re.IGNORECASE)
_ASIDE = re.compile(r"\(?\b(For example|For instance)\b|\bExamples?:", re.IGNORECASE)
_WORKED_CALL = re.compile(r"\s*(\*|-|assert|for)?\s*[\w.]+ ?\(.*\)\s*#?\s*(==?>?|➞|->|(should )?returns?\b)")


def without_examples(text: str) -> str:
    """A section goes from its heading to the next of another kind, and a doctest or an aside to the paragraph's end."""
    body = text.rstrip()
    kept, in_section, in_paragraph = [], False, False
    for line in body.split("\n"):
        if _OTHER_SECTION.match(line):
            in_section = in_paragraph = False
        in_section |= bool(_SECTION.match(line))
        in_paragraph = (in_paragraph and bool(line.strip())) or line.lstrip().startswith(">>>")
        if in_section or in_paragraph or _WORKED_CALL.match(line):
            continue
        if (aside := _ASIDE.search(line)) and line[: aside.start()].rstrip()[-1:] in ("", ".", "!", "?"):
            line, in_paragraph = line[: aside.start()].rstrip(), True
        kept.append(line)
    return rest + text[len(body) :] if (rest := "\n".join(kept).rstrip()).strip() else text
