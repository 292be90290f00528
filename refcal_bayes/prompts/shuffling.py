"""`option_shuffle`: the options in another order, with the answer moved along."""

import re
from collections.abc import Sequence
from itertools import groupby
from random import Random
from string import ascii_uppercase

from refcal_bayes.choices import Options, find_options, positions_named
from refcal_bayes.errors import InputError, listed
from refcal_bayes.prompts.published import ANSWERS, Item, answer_positions
from refcal_bayes.prompts.stem import shuffled

NAME = "option_shuffle"
_BY_PLACE = re.compile(
    r"\b(above|below|preceding|previous|foregoing|following|aforementioned)\W*$|\babove\b.*\b(true|correct|false)"
    r"|\b(of|the) (above|these|them|those)\b|^\W*(both|neither|all|none|other)\W*$|\b(options|choices|answers)\b",
    re.IGNORECASE,
)
_BY_LETTER = re.compile(
    r"\b[A-E]\)?(,| and| or| nor| &|, and) \(?[A-E]\b|\([A-E]\)|\b(?i:option|choice|answer|only|same as) \(?[A-E]\b"
    r"|\b[A-E] only\b|^(?i:both |neither |either )?\(?[a-e]\)?(,| and| or| nor| &) \(?[a-e]\b|(^|\s)A[.)] .*\sB[.)] "
    r"|\b(?i:(first|second|third|last|former|latter)( two| three)? (option|choice|answer))",
    re.DOTALL,
)
_ANSWER_LIKE = re.compile(r"answer|label|gold|target|correct|reference|solution|^cop$", re.IGNORECASE)


def shuffled_fields(item: Item, stem: str, rng: Random) -> Item:
    """The fields that change. None do where an option or the stem names an option by its letter."""
    options = find_options(item)
    if not options or any(_BY_LETTER.search(text) for text in (stem, *options.texts)):
        return {}
    order = _order(options.texts, rng)
    published = find_options({name: value for name, value in item.items() if name != options.fields[0]})
    changed = options.reordered(item, order)
    if published and published.texts == options.texts:
        changed |= published.reordered(item, order)
    return changed | _moved_answers(item, options, published or options, order)


def _order(texts: Sequence[str], rng: Random) -> list[int]:
    """ "All of the above" stays, and so does what is above it. The order is another one, if any is."""
    is_fixed = [bool(_BY_PLACE.search(text)) for text in texts]
    runs = [(stays, list(run)) for stays, run in groupby(range(len(texts)), is_fixed.__getitem__)]
    for _ in range(50):
        order = [at for stays, run in runs for at in (run if stays else shuffled(run, rng))]
        if [texts[at] for at in order] != list(texts):
            break
    return order


def _moved_answers(item: Item, options: Options, published: Options, order: list[int]) -> Item:
    """Every field that names the right option does so in its own way afterwards."""
    positions = set(answer_positions(item, options).values())
    if len(positions) != 1:
        raise InputError(
            f"{NAME} has to move its answer, so one of {listed(ANSWERS, 3)} must name one option: "
            "by its letter, its text, or an integer from 0."
        )
    old = positions.pop()
    new = order.index(old)
    moved = {}
    for name, value in item.items():
        if not _ANSWER_LIKE.search(name):
            continue
        named_options = options if name == "answer" else published
        ways = {way for way, at in positions_named(value, named_options).items() if at == old}
        if "label" in ways:
            moved[name] = type(value)(named_options.labels[new])
        elif "letter" in ways:
            letter = ascii_uppercase[new]
            moved[name] = re.sub(r"\w", letter.lower() if value.islower() else letter, value)
        elif "index" in ways:
            moved[name] = type(value)(new)
    return moved


def with_options_replaced(prompt: str, old: Sequence[str], new: Sequence[str]) -> str:
    """In a prompt that the item wrote itself, where each option follows its letter."""
    labels = [rf"(.*?(?<!\w){letter}\W{{1,4}})" for letter in ascii_uppercase[: len(old)]]
    pattern = "".join(f"(?>{label}{re.escape(text)})" for label, text in zip(labels, old, strict=True))
    if not (found := re.match(pattern, prompt, re.DOTALL)):
        raise InputError(f"{NAME} cannot find its options after their letters in its prompt. Use a --template.")
    return "".join(label + text for label, text in zip(found.groups(), new, strict=True)) + prompt[found.end() :]
