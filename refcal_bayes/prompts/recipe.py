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
from refcal_bayes.outcomes.table import BASELINE, FORMAT, PERTURBATION, REPEAT
from refcal_bayes.prompts import masking, shuffling
from refcal_bayes.prompts.completeness import refuse_unplaced
from refcal_bayes.prompts.features import edit_features
from refcal_bayes.prompts.formats import Dealer, Format
from refcal_bayes.prompts.items import Placing, Prompt, parsed, split_prompt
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
    formats: Dealer
    steps: int
    placing: Placing
    mask_name: bool
    features: bool
    seed: int

    def rows(self, name: str, item: Item) -> Iterator[dict[str, Any]]:
        prompt = split_prompt(item, self.placing)
        refuse_unplaced(item, prompt.sent(prompt.text), self.placing.accounted_for(item))
        formats = self.formats.deal(prompt.text, _option_texts(item))
        arms = {masking.VISIBLE: (item, prompt, self.outside.get(name, []))}
        if self.mask_name:
            arms[masking.MASKED] = self._masked(*arms[masking.VISIBLE])
        for arm, (fields, own, outside) in arms.items():
            # Both arms take the visible stem's seed, so that they get the same edits.
            edits = [
                *self._references(fields, own.text, formats),
                *self._perturbed(fields, own, [name, prompt.stem.text]),
                *(_in_the_items_terms(edit, fields) for edit in outside),
            ]
            if clashes := [condition for condition, n in Counter(edit.condition for edit in edits).items() if n > 1]:
                raise InputError(f"the edits give it the condition {listed(clashes)} twice.")
            for edit in edits:
                yield self._row({"item_id": name} | self._design(edit, arm), fields, own, edit)

    def _row(self, place: dict[str, Any], item: Item, own: Prompt, edit: Edit) -> dict[str, Any]:
        text = edit.text if edit.is_whole else self._rendered(item, own, edit)
        if own.function and edit.family == PERTURBATION and not (own.chat or parsed(text)):
            raise InputError(f"under {edit.condition} its code no longer parses.")
        sent = own.sent(text) if isinstance(text, str) else text
        row = {"item_id": place["item_id"], "condition": edit.condition, "family": edit.family, "prompt": sent}
        row |= {"applied": int(sent != own.sent(own.text)), "prompt_hash": prompt_hash(sent)} | place
        row |= edit_features(own.text, str(text)) if self.features else {}
        fields = item | dict(edit.fields) | ({own.chat.field: sent} if own.chat else {})
        others = (field for field in fields if field not in ("item_id", "prompt"))
        return row | {f"item_{field}" if field in row else field: fields[field] for field in others}

    def _rendered(self, item: Item, own: Prompt, edit: Edit) -> str:
        """From the edit's stem, and from its options if it has any."""
        stem, edited = own.stem.text if edit.text is None else edit.text, item | dict(edit.fields)
        old, new = _option_texts(item), _option_texts(edited)
        if old == new:
            return own.with_stem(stem)
        if (placed := split_prompt(edited, self.placing)).text != own.text:
            return placed.with_stem(stem)
        if len(old) != len(new):
            raise InputError(f"{edit.condition} has another number of options, so give it a whole `prompt`.")
        return own.before + stem + shuffling.with_options_replaced(own.after, old, new)

    def _design(self, edit: Edit, arm: str) -> dict[str, Any]:
        """Every row has the same fields, as harnesses expect, and only those that the recipe needs."""
        described = self.outside or any(isinstance(own, Track) for own in self.edits.values())
        expect = edit.expect if edit.family == PERTURBATION else ""
        steps = {"track": edit.track or "", "dose": float(edit.dose or 0), "expect": expect} if described else {}
        return steps | ({"identifier": arm} if self.mask_name else {})

    def _references(self, item: Item, baseline: str, formats: dict[str, Format]) -> Iterator[Edit]:
        yield Edit(BASELINE, baseline, True, BASELINE)
        yield from (Edit(f"repeat_{number + 1}", baseline, True, REPEAT) for number in range(self.repeats))
        options = _option_texts(item)
        yield from (Edit(name, own.applied(baseline, options), True, FORMAT) for name, own in formats.items())

    def _perturbed(self, item: Item, prompt: Prompt, identity: list[str]) -> Iterator[Edit]:
        for name, edit in self.edits.items():
            rng = Random(int.from_bytes(hashlib.sha256(json.dumps([self.seed, name, *identity]).encode()).digest()))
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
        if not (function := prompt.function) or prompt.chat:
            raise InputError("its prompt is not Python code with a docstring, so it has no name to mask.")
        fields = masking.masked_item(item, function, self.placing.stem_field_of(item))
        edits = [
            edit._replace(text=(masking.masked_code if edit.is_whole else masking.masked_text)(edit.text, function))
            for edit in outside
        ]
        return fields, split_prompt(fields, self.placing, function), edits


def _option_texts(item: Item) -> tuple[str, ...]:
    return options.texts if (options := find_options(item)) else ()


def _in_the_items_terms(edit: Edit, item: Item) -> Edit:
    """The item's other fields for its answer and its options change too, since a harness might read them."""
    if not edit.fields:
        return edit
    fields, answer = dict(edit.fields), edit.fields["answer"]
    if isinstance(item.get("answer"), int) and str(answer).strip().isdecimal():
        answer = int(answer)
    fields |= {name: answer for name in ANSWERS if name in item or name == "answer"}
    published = find_options({name: own for name, own in item.items() if name != "options"})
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
