"""Removing worked examples and constraints, which could contradict an edit. The question always stays."""

import re

from refcal_bayes.prompts.words import FUNCTION_WORDS

_EXAMPLES = r"(some |for )?(examples?|e\.g\.?|sample (input|output)s?)"
_HEADING = r"\s*(\[?({})( ?#?\d+)?\]?\s*(:|$)|here are some examples|it must be implemented like this)"
_SECTION = re.compile(_HEADING.format(f"{_EXAMPLES}|constraints?|constrain"), re.IGNORECASE)
_EXAMPLE_SECTION = re.compile(_HEADING.format(_EXAMPLES), re.IGNORECASE)
_OTHER_SECTION = re.compile(r"\s*(notes?|variables|assumptions?)\s*:", re.IGNORECASE)
_ASIDE = re.compile(r"\(?\b(For example|For instance)\b|\bExamples?:", re.IGNORECASE)
_WORKED_CALL = re.compile(r"\s*(\*|-|assert|for)?\s*[\w.]+ ?\(.*\)\s*#?\s*(==?>?|➞|->|(should )?returns?\b)")
_WORKED_LINE = re.compile(r"\s*(>>>|(input|output|explanation)\s*:\s*\S)|.*\S\s*(=>?|➞|->|→)\s*\S", re.IGNORECASE)
_TASK = re.compile(
    r"(^|[.!:]\s)\s*((Now|Then|So|Please),? \w+|(Write|Implement|Create|Complete|Return|Find|Compute|Calculate"
    r"|Determine|Solve|Evaluate|Name|Give|List|Choose|Select|Explain|Your task|You need|You have to|You must)\b)"
)
_ASKS_ABOUT_EXAMPLES = re.compile(
    r"\b(examples?|above|pattern)\b[^.\n]*\?|\b(the same|likewise|similarly)\b", re.IGNORECASE
)
_PRONOUN = re.compile(r"\b(it|this|that|he|she|they)\b", re.IGNORECASE)
_SENTENCE = re.compile(r".*?(?:[.!?]\)?(?=\s+[A-Z(]|\s*$)|$)\s*")


def without_examples(text: str, is_docstring: bool) -> str:
    body = text.rstrip()
    is_coding = is_docstring or bool(re.search(r"\b(write|implement)\b[^.]*\b(function|program|method)\b", text, re.I))
    rest = "\n".join(_of_a_coding_task(body) if is_coding else _of_a_question(body)).rstrip()
    return rest + text[len(body) :] if rest.strip() else text


def _of_a_coding_task(text: str) -> list[str]:
    """A section ends at one of another kind, and a doctest or an aside with its paragraph. All end at the task."""
    kept = []
    in_section = in_paragraph = False
    for line in text.split("\n"):
        if _OTHER_SECTION.match(line) or (_TASK.match(line) and not _WORKED_LINE.match(line)):
            in_section = in_paragraph = False
        in_section |= bool(_SECTION.match(line))
        in_paragraph = (in_paragraph and bool(line.strip())) or line.lstrip().startswith(">>>")
        aside = _ASIDE.search(line)
        if aside and line[: aside.start()].rstrip()[-1:] in ("", ".", "!", "?"):
            if task := _TASK.search(line, aside.end() + 1):
                kept.append(line[: aside.start()] + line[task.end(1) :])
                in_section = False
                continue
            if not (in_section or in_paragraph):
                kept.append(line[: aside.start()].rstrip())
            in_paragraph = True
        elif not (in_section or in_paragraph or _WORKED_CALL.match(line)):
            kept.append(line)
    return kept


def _of_a_question(text: str) -> list[str]:
    """Constraints are part of such a question, and so is an example that it goes on to ask about."""
    lines = text.split("\n")
    if _ASKS_ABOUT_EXAMPLES.search(text):
        return lines
    kept: list[str] = []
    in_section = False
    for number, line in enumerate(lines):
        is_heading = bool(_EXAMPLE_SECTION.match(line))
        is_worked = bool(_WORKED_LINE.match(line))
        in_section = is_heading or (in_section and is_worked)
        is_bare_heading = is_heading and not _EXAMPLE_SECTION.sub("", line).strip()
        leads_examples = is_bare_heading and bool(_WORKED_LINE.match("".join(lines[number + 1 : number + 2])))
        if not (in_section and (is_worked or leads_examples) and not _asks(line)):
            kept.append(_without_asides(line, " ".join(kept), " ".join(lines[number + 1 :])))
    return kept


def _asks(text: str) -> bool:
    return "?" in text or bool(_TASK.search(text))


def _without_asides(line: str, before: str, after: str) -> str:
    sentences = _SENTENCE.findall(line)
    kept = ""
    for at, sentence in enumerate(sentences):
        aside = _ASIDE.match(sentence.lstrip())
        earlier = before + kept
        later = "".join(sentences[at + 1 :]) + after
        content = _ASIDE.sub("", sentence, 1).lstrip(" ,:")
        introduced = _terms(content) - _terms(earlier)
        is_needed = introduced & _terms(later) or _PRONOUN.search(later)
        if not (aside and content and earlier.strip()) or is_needed or _asks(content[:1].upper() + content[1:]):
            kept += sentence
    return kept


def _terms(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold())) - FUNCTION_WORDS
