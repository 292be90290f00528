"""One row for each item and condition."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from random import Random
from typing import Any

import pandas as pd

from refcal_bayes.errors import InputError, listed
from refcal_bayes.files import json_lines, replacing, text_hash
from refcal_bayes.outcomes.table import BASELINE, FORMAT, PERTURBATION, REPEAT
from refcal_bayes.prompts.items import item_id, parsed, split_prompt
from refcal_bayes.prompts.perturbations import DEFAULTS, FORMATS, Perturbation, find_perturbation

type Items = pd.DataFrame | Iterable[Mapping[str, Any]] | str | PathLike[str]

_TAKEN = ("condition", "family", "applied", "prompt_hash")
_MOST_REPEATS = 100


@dataclass(frozen=True)
class _Recipe:
    edits: dict[str, Perturbation]
    repeats: int
    stem_field: str
    id_field: str | None
    template: str | None
    seed: int

    def rows(self, item: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        name, prompt = item_id(item, self.id_field), split_prompt(item, self.stem_field, self.template)
        baseline = prompt.with_stem(prompt.stem.text)
        texts = {(BASELINE, BASELINE): baseline} | {(f"repeat_{n + 1}", REPEAT): baseline for n in range(self.repeats)}
        texts |= {(condition, FORMAT): wrapper + baseline + wrapper for condition, wrapper in FORMATS.items()}
        for condition, edit in self.edits.items():
            seed = hashlib.sha256(json.dumps([self.seed, condition, name, prompt.stem.text]).encode()).digest()
            if not isinstance(stem := edit(prompt.stem, Random(int.from_bytes(seed))), str):
                raise InputError(f"{condition} must return the stem's new text, and gave {type(stem).__name__}.")
            texts[condition, PERTURBATION] = prompt.with_stem(stem)
            if prompt.is_code and not parsed(prompt.with_stem(stem)):
                raise InputError(f"under {condition} its code no longer parses.")
        others = {
            f"item_{key}" if key in _TAKEN else key: value
            for key, value in item.items()
            if key not in ("item_id", "prompt")
        }
        for (condition, family), text in texts.items():
            own = {"item_id": name, "condition": condition, "family": family, "prompt": text}
            yield own | {"applied": int(text != baseline), "prompt_hash": text_hash(text)} | others


def make_references(
    items: Items,
    out: str | PathLike[str] | None = None,
    *,
    perturbations: Sequence[str | Perturbation] = DEFAULTS,
    repeats: int = 3,
    stem_field: str = "stem",
    id_field: str | None = None,
    template: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Each item under the baseline, the repeats, the three formats and the perturbations.

    Without `out`, this returns the rows. With it, they are streamed to that JSONL file, and it
    returns the numbers of `prompts` and of `applied` edits for each condition.
    """
    edits = [find_perturbation(edit) if isinstance(edit, str) else (edit.__name__, edit) for edit in perturbations]
    names = Counter(name for name, _ in edits)
    if clashes := [
        name for name, times in names.items() if times > 1 or name.startswith((BASELINE, "repeat_", "fmt_"))
    ]:
        raise InputError(f"Perturbations need names of their own, and {listed(clashes)} is taken.")
    if not 0 <= repeats <= _MOST_REPEATS:
        raise InputError(f"The number of repeats must be from 0 to {_MOST_REPEATS}.")
    if template is not None and template.count("{stem}") != 1:
        raise InputError("The template must contain {stem} exactly once.")
    rows = _all_rows(items, _Recipe(dict(edits), repeats, stem_field, id_field, template, seed))
    if out is None:
        return pd.DataFrame(rows)
    if isinstance(items, str | PathLike) and Path(items).resolve() == Path(out).resolve():
        raise InputError(f"The prompts would overwrite their own input, {items}.")
    prompts: Counter[str] = Counter()
    applied: Counter[str] = Counter()
    with replacing(Path(out)) as whole, whole.open("w", encoding="utf-8", newline="\n") as file:
        for row in rows:
            file.write(json.dumps(row, default=str) + "\n")
            prompts[row["condition"]] += 1
            applied[row["condition"]] += row["applied"]
    return pd.DataFrame({"prompts": prompts, "applied": applied}).rename_axis("condition").reset_index()


def _all_rows(items: Items, recipe: _Recipe) -> Iterator[dict[str, Any]]:
    numbered: Iterable[tuple[int, Mapping[Any, Any]]]
    if isinstance(items, str | PathLike):
        place, numbered = f"{items}, line", json_lines(Path(items))
    else:
        place, numbered = "Item", enumerate(items.to_dict("records") if isinstance(items, pd.DataFrame) else items, 1)
    seen: dict[str, int] = {}
    for number, item in numbered:
        try:
            if (first := seen.setdefault(name := item_id(item, recipe.id_field), number)) != number:
                raise InputError(f"its id {name!r} is also that of number {first}. Ids must differ.")
            yield from recipe.rows(item)
        except InputError as error:
            raise InputError(f"{place} {number}: {error}") from error
    if not seen:
        raise InputError("There are no items.")
