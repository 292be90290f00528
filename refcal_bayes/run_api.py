"""From items to a fit in one step: make the prompts, call the models, grade, fit and report."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import pandas as pd

from refcal_bayes.api import fit
from refcal_bayes.errors import InputError
from refcal_bayes.files import refuse_overwriting, staging, write_csv
from refcal_bayes.outcomes.loading import read_outcomes
from refcal_bayes.outcomes.table import LEAN, arm_of
from refcal_bayes.progress import Progress, silent
from refcal_bayes.prompts.model_features import ModelFeatures
from refcal_bayes.prompts.options import PromptOptions
from refcal_bayes.prompts.outside import Edits
from refcal_bayes.prompts.published import Items, rereadable
from refcal_bayes.prompts.references import prompt_rows
from refcal_bayes.reporting.folder import check_folder
from refcal_bayes.reporting.ownership import install, refuse_foreign
from refcal_bayes.responses.verifier import Verifier
from refcal_bayes.running import account
from refcal_bayes.running.campaign import Campaign, Preview
from refcal_bayes.running.code_graders import EVALPLUS
from refcal_bayes.running.editor import EDITS_FILE, Editor
from refcal_bayes.running.grader_choice import Grading
from refcal_bayes.running.graders import GradingFunction
from refcal_bayes.running.log import FILE_NAME, Log, writable_log
from refcal_bayes.running.models import Function, Models, Settings, callers_of, editor_caller
from refcal_bayes.spec import SpecSource, load_spec

if TYPE_CHECKING:
    from refcal_bayes.results.fit import Fit

_TABLES = ("outcomes.csv", "calls.csv")


def run(
    items: Items,
    model: Models = None,
    out: str | PathLike[str] = "results",
    *,
    base_url: str | None = None,
    key_variable: str | None = None,
    temperature: float | None = None,
    max_tokens: int | None = None,
    concurrency: int | None = None,
    timeout: float | None = None,
    settings: Settings = None,
    editor: str | Function | None = None,
    grader: str | GradingFunction | None = None,
    test_seconds: int = 5,
    lists: str | None = None,
    numbers: str | None = None,
    tokenizer: str | None = None,
    distances: Sequence[str] | None = None,
    embedding_model: str | None = None,
    width: float | None = None,
    budget: int | None = None,
    missing: str | None = None,
    harmless: Sequence[str] | None = None,
    benchmark: str | None = None,
    spec: SpecSource = None,
    seed: int = 0,
    confirm: Callable[[Preview], bool] = lambda preview: True,
    progress: Progress = silent,
    **prompts: Any,
) -> Fit | None:
    """Ask the models, and fit and report what they answered. The same call goes on after any interruption.

    A `model` or an `editor` is a name at the endpoint, or a function from a prompt to a reply. A `grader` is a rule's
    name, or a function from a reply and its row to a verdict. `confirm` sees what is to be paid for, and if it says
    no, this returns None. Further keywords are those of `make_references`.
    """
    if (width is not None and not 0 < width < 1) or (budget is not None and budget < 1):
        raise InputError("--width is a proportion, such as 0.05 for five points, and --budget a number of calls.")
    if editor is not None and budget is not None:
        raise InputError("An editor writes for every item, whatever the budget. Use it in make-references first.")
    if grader == EVALPLUS and width is not None:
        raise InputError("--width needs each round's grades, and EvalPlus grades only after the last.")
    endpoint = {"base_url": base_url, "key_variable": key_variable, "temperature": temperature}
    endpoint |= {"max_tokens": max_tokens, "concurrency": concurrency, "timeout": timeout}
    callers, folder, analysis = callers_of(model, endpoint, settings), Path(out), load_spec(spec, seed=seed)
    benchmark = benchmark or (Path(items).name.partition(".")[0] if isinstance(items, str | PathLike) else "benchmark")
    items = rereadable(items)
    options = PromptOptions(seed=seed, **prompts)
    options = options if options.design or options.sets_references else replace(options, design=LEAN)
    for name in (FILE_NAME, *_TABLES, *[EDITS_FILE] * bool(editor)):
        refuse_overwriting(folder / name, [items, *options.inputs])
    writer = Editor.of(*editor_caller(editor, endpoint, settings), items, options, f"{folder}/") if editor else None
    grading = Grading(grader, lists, numbers, test_seconds, folder)
    features = ModelFeatures(tokenizer, distances, embedding_model)

    with Verifier() as verifier:

        def planned(written: Edits) -> Campaign:
            made = prompt_rows(items, writer.options if writer else options, written)
            rows = [{name: value for name, value in row.items() if _is_given(value)} for row in made]
            return Campaign(rows, callers, grading.grader(rows, verifier), benchmark, width, budget, seed)

        edits = writer.logged() if writer else None
        campaign = planned(writer.save(edits) if writer and edits else None)
        preview = campaign.preview(Log(folder / FILE_NAME, None))
        features.warn_of_erased_edits(campaign.rows)
        if not confirm(account.with_room_for_edits(preview, campaign, writer) if writer and not edits else preview):
            return None
        with writable_log(folder / FILE_NAME) as log:
            check_folder(folder, is_fit=True)
            refuse_foreign(folder / name for name in _TABLES)
            if writer and not edits:
                for caller in callers.values():
                    caller.prepare()
                campaign = planned(writer.save(writer.carry_out(progress)))
            asked = campaign.carry_out(log, progress)
            outcomes = _saved_outcomes(campaign, log, asked, features, progress)
            study = read_outcomes(outcomes, missing=missing, harmless=harmless, **campaign.layout(outcomes))
            collection = account.how_collected(campaign, asked) + (f" {writer.description}" if writer else "")
            described = msgspec.structs.replace(study.design, collection=collection)
            return fit(replace(study, design=described), folder, spec=analysis, progress=progress)


def _is_given(value: object) -> bool:
    return not isinstance(value, float) or value == value


def _saved_outcomes(
    campaign: Campaign, log: Log, asked: dict[str, int], features: ModelFeatures, progress: Progress
) -> pd.DataFrame:
    progress("Grading", None)
    outcomes, counts = campaign.outcomes(log, asked), account.call_counts(log, campaign.marked(log, asked))
    campaign.grader.finish()
    if features.names:
        progress("Computing the features", None)
        rows = features.added_to(campaign.prompts_of(asked))
        values = {
            (row["item_id"], row["condition"], arm_of(row)): [row[name] for name in features.names] for row in rows
        }
        places = ((row["item_id"], row["condition"], arm_of(row)) for row, _, _ in campaign.marked(log, asked))
        outcomes[features.names] = [values[place] for place in places]
    with staging(log.path.parent) as scratch:
        for name, table in zip(_TABLES, (outcomes, counts), strict=True):
            write_csv(table, scratch / name)
        install(scratch, log.path.parent)
    account.warn_of_other_models(campaign, log)
    account.warn_of_troubles(counts)
    account.warn_of_wide_intervals(campaign, outcomes)
    return outcomes
