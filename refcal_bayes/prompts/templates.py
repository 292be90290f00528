"""A design without a baseline: each item under all of a set of templates, or under a few of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from refcal_bayes.errors import InputError, listed
from refcal_bayes.outcomes.table import PROMPT
from refcal_bayes.prompts.formats import Rotation
from refcal_bayes.prompts.published import Item
from refcal_bayes.prompts.recipe import Recipe

type Templates = Mapping[str, str] | str | PathLike[str]


@dataclass(frozen=True)
class TemplateDesign:
    recipe: Recipe  # of the baseline alone
    templates: Mapping[str, str]
    per_item: int
    rotation: Rotation

    def rows(self, name: str, item: Item) -> Iterator[dict[str, Any]]:
        for condition in self.rotation.draw(self.templates, self.per_item):
            layout = replace(self.recipe.layout, template=self.templates[condition])
            for row in replace(self.recipe, layout=layout).rows(name, item):
                yield row | {"condition": condition, "family": PROMPT, "applied": 1}


def template_design(recipe: Recipe, templates: Templates, per_item: int | None) -> TemplateDesign:
    texts = dict(templates) if isinstance(templates, Mapping) else _read(Path(templates))
    if len(texts) < 2 or len(set(texts.values())) < len(texts):
        raise InputError("--templates needs at least two templates, and no two alike.")
    if faulty := [name for name, text in texts.items() if text.count("{stem}") != 1]:
        raise InputError(f"A template must contain {{stem}} exactly once, and {listed(faulty)} does not.")
    if per_item is not None and not 2 <= per_item <= len(texts):
        raise InputError(f"--per-item must be from 2 to the number of templates, {len(texts)}.")
    return TemplateDesign(recipe, texts, per_item or len(texts), Rotation(recipe.seed))


def _read(folder: Path) -> dict[str, str]:
    if not folder.is_dir():
        raise InputError(f"--templates takes a folder with one text file for each template, and {folder} is none.")
    files = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    if len({path.stem for path in files}) < len(files):
        raise InputError(f"Two files in {folder} have the same name but for their ending. Each names a prompt.")
    return {path.stem: path.read_text("utf-8-sig", errors="replace").removesuffix("\n") for path in files}
