"""One row for each item and condition."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from refcal_bayes.errors import InputError, chosen, listed
from refcal_bayes.files import refuse_overwriting
from refcal_bayes.outcomes.table import DESIGNS, LEAN, LEAN_FORMATS, PERTURBATION, family_of_name
from refcal_bayes.prompts.formats import MOST_FORMATS, FormatSampler, Rotation
from refcal_bayes.prompts.items import PromptLayout
from refcal_bayes.prompts.outside import Edits, outside_edits
from refcal_bayes.prompts.perturbations import DEFAULTS, Perturbation, find_perturbation
from refcal_bayes.prompts.published import (
    BY_CONTENT,
    ID_FIELDS,
    STEM_FIELDS,
    Item,
    Items,
    item_id,
    numbered_items,
    standardised,
)
from refcal_bayes.prompts.recipe import Recipe
from refcal_bayes.prompts.saving import save_prompts
from refcal_bayes.prompts.templates import Templates, template_design
from refcal_bayes.prompts.tracks import Track, WordTable, built_in_tracks

_MOST_REPEATS = _MOST_STEPS = 100


def make_references(
    items: Items,
    out: str | PathLike[str] | None = None,
    *,
    perturbations: Sequence[str | Perturbation] | None = None,
    design: str | None = None,
    repeats: int | None = None,
    formats: int | None = None,
    stem_field: str | None = None,
    id_field: str | None = None,
    template: str | None = None,
    templates: Templates | None = None,
    per_item: int | None = None,
    leave_out: Sequence[str] | None = None,
    rate: float = 0.1,
    steps: int = 10,
    opposites: WordTable = None,
    glossary: WordTable = None,
    edits: Edits = None,
    mask_name: bool = False,
    strip_examples: bool = False,
    features: bool = False,
    seed: int = 0,
    replace: bool = False,
) -> pd.DataFrame:
    """Each item under the baseline, the repeats, the formats and the perturbations, or else under `templates`.

    Without `out`, this returns the rows. With it, they are streamed to that JSONL file, and it
    returns the numbers of `prompts` and of `applied` edits for each condition, with the first prompt in `attrs`.
    """
    if design and (repeats is not None or formats is not None or templates is not None):
        raise InputError("--design sets the repeats and the formats. Give either it or them.")
    if is_lean := bool(design) and chosen("design", design, DESIGNS) == [LEAN]:
        repeats, formats = 0, LEAN_FORMATS
    if templates is not None:
        if perturbations or repeats or formats or template or edits is not None or features:
            raise InputError("With --templates no prompt is the baseline, so there are no edits, repeats or formats.")
        perturbations, repeats, formats = (), 0, 0
    elif per_item is not None:
        raise InputError("--per-item has no effect without --templates.")
    perturbations, repeats = DEFAULTS if perturbations is None else perturbations, 3 if repeats is None else repeats
    if not (0 < rate <= 1 and 1 <= steps <= _MOST_STEPS):
        raise InputError(f"The rate must be above 0 and at most 1, and the steps from 1 to {_MOST_STEPS}.")
    tracks = built_in_tracks(opposites, glossary)
    outside = outside_edits(edits)
    named = [_named_edit(edit, tracks, rate) for edit in perturbations if edit != "none"]
    names = Counter(name for name, _ in named)
    for option, table, track in (("--opposites", opposites, "lexical_flips"), ("--glossary", glossary, "jargon")):
        if table is not None and track not in names:
            raise InputError(f"{option} has no effect without --perturbations {track}.")
    clashes = [name for name, times in names.items() if times > 1 or family_of_name(name) not in ("", PERTURBATION)]
    if clashes:
        raise InputError(f"Perturbations need names of their own, and {listed(clashes)} is taken.")
    if not 0 <= repeats <= _MOST_REPEATS:
        raise InputError(f"The number of repeats must be from 0 to {_MOST_REPEATS}.")
    if template is not None and template.count("{stem}") != 1:
        raise InputError("The template must contain {stem} exactly once.")
    if formats is not None and not 0 <= formats <= MOST_FORMATS:
        raise InputError(f"The number of formats must be from 0 to {MOST_FORMATS}.")
    left_out = [leave_out] if isinstance(leave_out, str) else leave_out or ()
    recipe = Recipe(
        edits=dict(named),
        outside=outside,
        repeats=repeats,
        some_repeat=Rotation(seed) if is_lean else None,
        formats=FormatSampler(formats, seed),
        steps=steps,
        layout=PromptLayout(stem_field, template, strip_examples, left_out),
        mask_name=mask_name,
        features=features,
        seed=seed,
    )
    maker = recipe if templates is None else template_design(recipe, templates, per_item)
    rows = _all_rows(items, id_field, recipe, maker.rows)
    if out is None:
        return _as_frame(rows)
    scripts = [edit.rpartition(":")[0] for edit in perturbations if isinstance(edit, str) and ".py:" in edit]
    refuse_overwriting(Path(out), [items, opposites, glossary, edits, *scripts])
    return save_prompts(rows, Path(out), replace)


def _named_edit(
    edit: str | Perturbation, tracks: dict[str, Track], rate: float
) -> tuple[str, Perturbation | Track | None]:
    if callable(edit):
        return edit.__name__, edit
    if edit in tracks:
        return edit, tracks[edit]
    return find_perturbation(edit, rate)


def _as_frame(rows: Iterator[dict[str, Any]]) -> pd.DataFrame:
    try:
        return pd.DataFrame(rows)
    except UnicodeEncodeError as error:
        raise InputError(f"An item holds half of a character, in {listed([error.object])}.") from error


def _all_rows(
    items: Items, id_field: str | None, recipe: Recipe, rows_of: Callable[[str, Item], Iterator[dict[str, Any]]]
) -> Iterator[dict[str, Any]]:
    seen: dict[str, str] = {}
    copies = Counter[str]()
    fields = set[str]()
    columns = list(filter(None, [recipe.layout.stem_field, id_field, *STEM_FIELDS, *ID_FIELDS]))
    for place, given in numbered_items(items, columns):
        name = ""
        try:
            item = standardised(given)
            name = item_id(item, id_field)
            if id_field == BY_CONTENT:  # a benchmark may hold an item twice
                copies[name] += 1
                if copies[name] > 1:
                    name += f"-{copies[name]}"
            first = seen.setdefault(name, place)
            if first != place:
                raise InputError(f"its id is also that of {first.rpartition(', ')[2].lower()}. Ids must differ.")
            fields.update(given, item)
            yield from rows_of(name, item)
        except InputError as error:
            where = f"{place} (id {name!r})" if name else place
            raise InputError(f"{where}: {error}") from error
    if not seen:
        raise InputError("There are no items.")
    if unknown := [name for name in recipe.outside if name not in seen]:
        raise InputError(f"The edits name {listed(unknown)}, which no item has as its id.")
    if unknown := [name for name in recipe.layout.leave_out if name not in fields]:
        raise InputError(f"--leave-out names {listed(unknown)}, which no item has.")
