"""From items to the prompts of a study, for a harness of the user's own."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from refcal_bayes.errors import InputError, listed
from refcal_bayes.files import refuse_overwriting
from refcal_bayes.progress import Progress, silent
from refcal_bayes.prompts.model_features import ModelFeatures
from refcal_bayes.prompts.options import PromptOptions
from refcal_bayes.prompts.published import Items, rereadable
from refcal_bayes.prompts.references import prompt_rows
from refcal_bayes.prompts.saving import save_prompts
from refcal_bayes.running.editor import Editor
from refcal_bayes.running.models import Function, Settings, editor_caller


def make_references(
    items: Items,
    out: str | PathLike[str] | None = None,
    *,
    editor: str | Function | None = None,
    base_url: str | None = None,
    key_variable: str | None = None,
    settings: Settings = None,
    tokenizer: str | None = None,
    distances: Sequence[str] | None = None,
    embedding_model: str | None = None,
    replace: bool = False,
    confirm: Callable[[int], None] = lambda calls: None,
    progress: Progress = silent,
    **prompts: Any,
) -> pd.DataFrame:
    """Each item under the baseline, the repeats, the formats and the perturbations, or else under `templates`.

    Without `out`, this returns the rows. With it, they are streamed to that JSONL file, and it
    returns the numbers of `prompts` and of `applied` edits for each condition, with the first prompt in `attrs`.
    An `editor` is a model's name, or a function from a request to a reply. `confirm` is told the most calls to it,
    and may raise. The further keywords are the command's other options, such as `perturbations` and `template`.
    """
    options = PromptOptions(**prompts)
    if editor is None and (base_url or key_variable or settings):
        raise InputError("--base-url, --key-variable and --settings have no effect without --editor.")
    if out is not None:
        refuse_overwriting(Path(out), [items, settings, *options.inputs])
    features = ModelFeatures(tokenizer, distances, embedding_model)
    items = rereadable(items) if editor or tokenizer else items
    with tempfile.TemporaryDirectory() if editor else nullcontext() as scratch:
        written = None
        if editor:
            name, caller = editor_caller(editor, {"base_url": base_url, "key_variable": key_variable}, settings)
            prefix = f"{scratch}/" if out is None else f"{Path(out).with_suffix('')}."
            writer = Editor.of(name, caller, items, options, prefix)
            options, written = writer.options, _edits(items, writer, confirm, progress)
        if tokenizer:
            features.warn_of_erased_edits(prompt_rows(items, options, written))
        rows = prompt_rows(items, options, written)
    rows = features.added_to(rows) if features.names else rows
    return _as_frame(rows) if out is None else save_prompts(rows, Path(out), replace)


def _edits(items: Items, editor: Editor, confirm: Callable[[int], None], progress: Progress) -> Path | None:
    if (results := editor.logged()) is None:
        for _ in prompt_rows(items, editor.options):  # so that a faulty item costs no call
            pass
        confirm(editor.most_calls)
        results = editor.carry_out(progress)
    return editor.save(results)


def _as_frame(rows: Iterator[dict[str, Any]]) -> pd.DataFrame:
    try:
        return pd.DataFrame(rows)
    except UnicodeEncodeError as error:
        raise InputError(f"An item holds half of a character, in {listed([error.object])}.") from error
