"""One item under every condition."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from random import Random
from typing import Any

from refcal_bayes.choices import find_options
from refcal_bayes.errors import InputError, listed
from refcal_bayes.files import prompt_hash
from refcal_bayes.outcomes.table import BASELINE, FORMAT, ITEMS_A_REPEAT, PERTURBATION, REPEAT, SOME_REPEAT
from refcal_bayes.prompts import masking, shuffling
from refcal_bayes.prompts.completeness import refuse_unplaced
from refcal_bayes.prompts.features import edit_features
from refcal_bayes.prompts.formats import Format, FormatSampler, Rotation
from refcal_bayes.prompts.items import Prompt, PromptLayout, parsed, split_prompt
from refcal_bayes.prompts.outside import Edit
from refcal_bayes.prompts.perturbations import Perturbation
from refcal_bayes.prompts.published import ANSWERS, Item
from refcal_bayes.prompts.stem import Stem
from refcal_bayes.prompts.tracks import Track


@dataclass(frozen=True)
class Recipe:
    edits: dict[str, Perturbation | Track | None]  # None shuffles the options
    outside: dict[str, list[Edit]]
    repeats: int
    some_repeat: Rotation | None  # which gives one repeat to every third item
    formats: FormatSampler
    steps: int
    layout: PromptLayout
    mask_name: bool
    features: bool
    seed: int

    def rows(self, name: str, item: Item) -> Iterator[dict[str, Any]]:
        prompt = split_prompt(item, self.layout)
        refuse_unplaced(item, prompt.sent(prompt.text), self.layout.accounted_for(item))
        formats = self.formats.draw(prompt.text, _option_texts(item))
        repeats = [f"repeat_{number + 1}" for number in range(self.repeats)]
        if self.some_repeat and self.some_repeat.draw(map(str, range(ITEMS_A_REPEAT)), 1) == ["0"]:
            repeats.append(SOME_REPEAT)
        arms = {masking.VISIBLE: (item, prompt, self.outside.get(name, []))}
        if self.mask_name:
            arms[masking.MASKED] = self._masked(*arms[masking.VISIBLE])
        for arm, (fields, arm_prompt, outside) in arms.items():
            # Both arms take the visible stem's seed, so that they get the same edits.
            edits = [
                *self._references(fields, arm_prompt.text, repeats, formats),
                *self._perturbed(fields, arm_prompt, [name, prompt.stem.text]),
                *(_in_the_items_terms(edit, fields) for edit in outside),
            ]
            counts = Counter(edit.condition for edit in edits)
            if clashes := [condition for condition, count in counts.items() if count > 1]:
                raise InputError(f"the edits give it the condition {listed(clashes)} twice.")
            for edit in edits:
                yield self._row({"item_id": name} | self._design(edit, arm), fields, arm_prompt, edit)

    def _row(self, place: dict[str, Any], item: Item, baseline: Prompt, edit: Edit) -> dict[str, Any]:
        text = edit.text if edit.is_whole else self._rendered(item, baseline, edit)
        if (
            baseline.function
            and edit.family == PERTURBATION
            and not (baseline.chat or parsed(baseline.unwrapped(text)))
        ):
            raise InputError(f"under {edit.condition} its code no longer parses.")
        sent = baseline.sent(text) if isinstance(text, str) else text
        row = {"item_id": place["item_id"], "condition": edit.condition, "family": edit.family, "prompt": sent}
        row |= {"applied": int(sent != baseline.sent(baseline.text)), "prompt_hash": prompt_hash(sent)} | place
        if self.features:
            row |= edit_features(baseline.text, str(text))
        fields = item | dict(edit.fields)
        if baseline.chat:
            fields[baseline.chat.field] = sent
        # A reply's tests need the code without the template around it.
        left_out = ("item_id",) if any(baseline.wrapper) else ("item_id", "prompt")
        others = (field for field in fields if field not in left_out)
        return row | {f"item_{field}" if field in row else field: fields[field] for field in others}

    def _rendered(self, item: Item, baseline: Prompt, edit: Edit) -> str:
        """From the edit's stem, and from its options if it has any."""
        stem = baseline.stem.text if edit.text is None else edit.text
        edited = item | dict(edit.fields)
        old, new = _option_texts(item), _option_texts(edited)
        if old == new:
            return baseline.with_stem(stem)
        placed = split_prompt(edited, self.layout)
        if placed.text != baseline.text:
            return placed.with_stem(stem)
        if len(old) != len(new):
            raise InputError(f"{edit.condition} has another number of options, so give it a whole `prompt`.")
        return baseline.before + stem + shuffling.with_options_replaced(baseline.after, old, new)

    def _design(self, edit: Edit, arm: str) -> dict[str, Any]:
        """Every row has the same fields, as harnesses expect, and only those that the recipe needs."""
        design: dict[str, Any] = {}
        if self.outside or any(isinstance(perturbation, Track) for perturbation in self.edits.values()):
            design["track"] = edit.track or ""
            design["dose"] = float(edit.dose or 0)
            design["expect"] = edit.expect if edit.family == PERTURBATION else ""
        if self.mask_name:
            design["identifier"] = arm
        return design

    def _references(self, item: Item, baseline: str, repeats: list[str], formats: dict[str, Format]) -> Iterator[Edit]:
        yield Edit(BASELINE, baseline, True, BASELINE)
        yield from (Edit(name, baseline, True, REPEAT) for name in repeats)
        options = _option_texts(item)
        yield from (Edit(name, style.applied(baseline, options), True, FORMAT) for name, style in formats.items())

    def _perturbed(self, item: Item, prompt: Prompt, identity: list[str]) -> Iterator[Edit]:
        for name, edit in self.edits.items():
            digest = hashlib.sha256(json.dumps([self.seed, name, *identity]).encode()).digest()
            rng = Random(int.from_bytes(digest))
            if edit is None:
                yield Edit(name, prompt.stem.text, fields=shuffling.shuffled_fields(item, prompt.stem.text, rng))
            elif isinstance(edit, Track):
                seen = {prompt.stem.text}
                for step, text in enumerate(islice(edit.steps(prompt.stem, rng), self.steps), 1):
                    if text in seen:
                        break
                    seen.add(text)
                    yield Edit(f"{name}_{step}", text, track=name, dose=step, expect=edit.expect)
            else:
                yield Edit(name, _edited(name, edit, prompt.stem, rng))

    def _masked(self, item: Item, prompt: Prompt, outside: list[Edit]) -> tuple[Item, Prompt, list[Edit]]:
        function = prompt.function
        if not function or prompt.chat:
            raise InputError("its prompt is not Python code with a docstring, so it has no name to mask.")
        fields = masking.masked_item(item, function, self.layout.stem_field_of(item))
        edits = []
        for edit in outside:
            mask = masking.masked_code if edit.is_whole and not any(prompt.wrapper) else masking.masked_text
            edits.append(edit._replace(text=mask(edit.text, function)))
        return fields, split_prompt(fields, self.layout, function), edits


def _option_texts(item: Item) -> tuple[str, ...]:
    return options.texts if (options := find_options(item)) else ()


def _in_the_items_terms(edit: Edit, item: Item) -> Edit:
    """The item's other fields for its answer and its options change too, since a harness might read them."""
    if not edit.fields:
        return edit
    fields = dict(edit.fields)
    answer = fields["answer"]
    if isinstance(item.get("answer"), int) and str(answer).strip().isdecimal():
        answer = int(answer)
    fields |= {name: answer for name in ANSWERS if name in item or name == "answer"}
    published = find_options({name: value for name, value in item.items() if name != "options"})
    if published and "options" in fields:
        texts = list(_option_texts(fields))
        values = [texts] if len(published.fields) == 1 else [*texts, *[""] * len(published.fields)]
        fields |= zip(published.fields, values, strict=False)
    return edit._replace(fields=fields)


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
