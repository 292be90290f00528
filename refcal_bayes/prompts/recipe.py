"""One item under every condition."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from random import Random
from typing import Any

from refcal_bayes.errors import InputError, listed
from refcal_bayes.files import text_hash
from refcal_bayes.outcomes.table import BASELINE, FORMAT, PERTURBATION, REPEAT
from refcal_bayes.prompts import masking
from refcal_bayes.prompts.features import edit_features
from refcal_bayes.prompts.items import Prompt, item_id, parsed, split_prompt
from refcal_bayes.prompts.outside import Edit
from refcal_bayes.prompts.perturbations import FORMATS, Perturbation
from refcal_bayes.prompts.stem import Stem
from refcal_bayes.prompts.tracks import Track


@dataclass(frozen=True)
class Recipe:
    edits: dict[str, Perturbation | Track]
    outside: dict[str, list[Edit]]
    repeats: int
    steps: int
    stem_field: str
    id_field: str | None
    template: str | None
    mask_name: bool
    strip_examples: bool
    features: bool
    seed: int

    def rows(self, item: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        name = item_id(item, self.id_field)
        prompt = split_prompt(item, self.stem_field, self.template, self.strip_examples)
        arms = {masking.VISIBLE: (item, prompt, self.outside.get(name, []))}
        if self.mask_name:
            arms[masking.MASKED] = self._masked(*arms[masking.VISIBLE])
        for arm, (fields, own, outside) in arms.items():
            baseline = own.with_stem(own.stem.text)
            # Both arms take the visible stem's seed, so that they get the same edits.
            edits = [*self._references(baseline), *self._perturbed(own, [name, prompt.stem.text]), *outside]
            if clashes := [condition for condition, n in Counter(edit.condition for edit in edits).items() if n > 1]:
                raise InputError(f"the edits give it the condition {listed(clashes)} twice.")
            for edit in edits:
                text = edit.text if edit.is_whole else own.with_stem(edit.text)
                if own.function and edit.family == PERTURBATION and not parsed(text):
                    raise InputError(f"under {edit.condition} its code no longer parses.")
                row: dict[str, Any] = {
                    "item_id": name,
                    "condition": edit.condition,
                    "family": edit.family,
                    "prompt": text,
                }
                row |= {"applied": int(text != baseline), "prompt_hash": text_hash(text)}
                row |= self._design(edit, arm) | (edit_features(baseline, text) if self.features else {})
                others = (field for field in fields if field not in ("item_id", "prompt"))
                yield row | {f"item_{field}" if field in row else field: fields[field] for field in others}

    def _design(self, edit: Edit, arm: str) -> dict[str, Any]:
        """Every row has the same fields, as harnesses expect, and only those that the recipe needs."""
        described = self.outside or any(isinstance(own, Track) for own in self.edits.values())
        expect = edit.expect if edit.family == PERTURBATION else ""
        steps = {"track": edit.track or "", "dose": float(edit.dose or 0), "expect": expect} if described else {}
        return steps | ({"identifier": arm} if self.mask_name else {})

    def _references(self, baseline: str) -> Iterator[Edit]:
        yield Edit(BASELINE, baseline, True, BASELINE)
        yield from (Edit(f"repeat_{number + 1}", baseline, True, REPEAT) for number in range(self.repeats))
        yield from (Edit(name, wrapper + baseline + wrapper, True, FORMAT) for name, wrapper in FORMATS.items())

    def _perturbed(self, prompt: Prompt, identity: list[str]) -> Iterator[Edit]:
        for name, edit in self.edits.items():
            rng = Random(int.from_bytes(hashlib.sha256(json.dumps([self.seed, name, *identity]).encode()).digest()))
            if isinstance(edit, Track):
                seen = {prompt.stem.text}
                for step, text in enumerate(islice(edit.steps(prompt.stem, rng), self.steps), 1):
                    if text in seen:
                        break
                    seen.add(text)
                    yield Edit(f"{name}_{step}", text, track=name, dose=step, expect=edit.expect)
            else:
                yield Edit(name, _edited(name, edit, prompt.stem, rng))

    def _masked(
        self, item: Mapping[str, Any], prompt: Prompt, outside: list[Edit]
    ) -> tuple[Mapping[str, Any], Prompt, list[Edit]]:
        if not (function := prompt.function):
            raise InputError("its prompt is not Python code with a docstring, so it has no name to mask.")
        fields = masking.masked_item(item, function, self.stem_field)
        edits = [
            edit._replace(text=(masking.masked_code if edit.is_whole else masking.masked_text)(edit.text, function))
            for edit in outside
        ]
        return fields, split_prompt(fields, self.stem_field, self.template, self.strip_examples, function), edits


def _edited(name: str, edit: Perturbation, stem: Stem, rng: Random) -> str:
    try:
        text = edit(stem, rng)
    except InputError:
        raise
    except Exception as error:  # it may be the user's own function
        raise InputError(f"the perturbation {name} raised {type(error).__name__}: {error}") from error
    if not isinstance(text, str):
        raise InputError(f"{name} must return the stem's new text, and gave {type(text).__name__}.")
    return text
