"""One row for each item and condition."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from refcal_bayes.errors import InputError, listed
from refcal_bayes.prompts.items import Prompt, split_prompt
from refcal_bayes.prompts.options import PromptOptions
from refcal_bayes.prompts.outside import Edits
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
from refcal_bayes.prompts.templates import template_design


def prompt_rows(items: Items, options: PromptOptions, written: Edits = None) -> Iterator[dict[str, Any]]:
    """Each arm of an item begins with its baseline. `written` are an editor's edits."""
    recipe = options.recipe(written)
    maker = recipe if options.templates is None else template_design(recipe, options.templates, options.per_item)
    return _of_each_item(items, options, maker.rows, list(recipe.outside))


def baseline_prompts(items: Items, options: PromptOptions) -> dict[str, tuple[Item, Prompt]]:
    """By item id."""

    def prompt(name: str, item: Item) -> Iterator[tuple[str, tuple[Item, Prompt]]]:
        yield name, (item, split_prompt(item, options.layout))

    return dict(_of_each_item(items, options, prompt, []))


def _of_each_item[T](
    items: Items, options: PromptOptions, rows_of: Callable[[str, Item], Iterator[T]], edited_ids: list[str]
) -> Iterator[T]:
    id_field, layout = options.id_field, options.layout
    seen: dict[str, str] = {}
    copies = Counter[str]()
    fields = set[str]()
    columns = list(filter(None, [layout.stem_field, id_field, *STEM_FIELDS, *ID_FIELDS]))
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
    if unknown := [name for name in edited_ids if name not in seen]:
        raise InputError(f"The edits name {listed(unknown)}, which no item has as its id.")
    if unknown := [name for name in layout.leave_out if name not in fields]:
        raise InputError(f"--leave-out names {listed(unknown)}, which no item has.")
