"""From items to a fit in one step: make the prompts, call the models, grade, fit and report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from refcal_bayes.api import fit
from refcal_bayes.errors import InputError
from refcal_bayes.files import refuse_overwriting, staging, write_csv
from refcal_bayes.outcomes.loading import read_outcomes
from refcal_bayes.outcomes.table import LEAN
from refcal_bayes.progress import Progress, silent
from refcal_bayes.prompts.perturbations import own_function
from refcal_bayes.prompts.published import Items
from refcal_bayes.prompts.references import make_references
from refcal_bayes.reporting.folder import check_folder
from refcal_bayes.reporting.ownership import install, refuse_foreign
from refcal_bayes.running import account
from refcal_bayes.running.callers import Caller, EndpointCaller, FunctionCaller
from refcal_bayes.running.campaign import Campaign, Preview
from refcal_bayes.running.endpoints import endpoints
from refcal_bayes.running.graders import Grader, OwnGrader
from refcal_bayes.running.log import FILE_NAME, Log, writable_log
from refcal_bayes.spec import SpecSource, load_spec

if TYPE_CHECKING:
    from refcal_bayes.results.fit import Fit

type Function = Callable[[Any], object]
type Models = str | Function | Sequence[str | Function] | Mapping[str, Function] | None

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
    settings: str | PathLike[str] | None = None,
    grader: str | OwnGrader | None = None,
    lists: str | None = None,
    numbers: str | None = None,
    design: str | None = None,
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
) -> "Fit | None":
    """Ask the models, and fit and report what they answered. The same call goes on after any interruption.

    A `model` is a name at the endpoint, or a function from a prompt to a reply. A `grader` is a rule's name, or a
    function from a reply and its row to a verdict. `confirm` sees what is to be paid for, and if it says no, this
    returns None. Further keywords go to `make_references`.
    """
    if (width is not None and not 0 < width < 1) or (budget is not None and budget < 1):
        raise InputError("--width is a proportion, such as 0.05 for five points, and --budget a number of calls.")
    options = {"base_url": base_url, "key_variable": key_variable, "temperature": temperature}
    options |= {"max_tokens": max_tokens, "concurrency": concurrency, "timeout": timeout}
    callers, folder, analysis = _callers(model, options, settings), Path(out), load_spec(spec, seed=seed)
    if prompts.get("templates") is None and prompts.get("repeats") is None and prompts.get("formats") is None:
        design = design or LEAN
    table = make_references(items, design=design, seed=seed, **prompts)
    rows = [{str(name): value for name, value in row.items() if value == value} for row in table.to_dict("records")]
    grader = own_function(grader, "grader") if isinstance(grader, str) and ":" in grader else grader
    benchmark = benchmark or (Path(items).name.partition(".")[0] if isinstance(items, str | PathLike) else "benchmark")
    for name in (FILE_NAME, *_TABLES):
        refuse_overwriting(folder / name, [items])

    with Grader(rows, grader, lists, numbers) as grading:
        campaign = Campaign(rows, callers, grading, benchmark, width, budget, seed)
        if not confirm(campaign.preview(Log(folder / FILE_NAME, None))):
            return None
        with writable_log(folder) as log:
            check_folder(folder, is_fit=True)
            refuse_foreign(folder / name for name in _TABLES)
            asked = campaign.carry_out(log, progress)
            progress("Grading", None)
            outcomes, counts = campaign.outcomes(log, asked), account.call_counts(log, campaign.calls_of(asked))
            with staging(folder) as scratch:
                for name, written in zip(_TABLES, (outcomes, counts), strict=True):
                    write_csv(written, scratch / name)
                install(scratch, folder)
            account.warn_of_troubles(counts)
            account.warn_of_wide_intervals(campaign, outcomes)

            study = read_outcomes(outcomes, missing=missing, harmless=harmless, **campaign.layout(outcomes))
            described = msgspec.structs.replace(study.design, collection=account.how_collected(campaign, asked))
            return fit(replace(study, design=described), folder, spec=analysis, progress=progress)


def _callers(model: Models, options: dict[str, Any], settings: str | PathLike[str] | None) -> dict[str, Caller]:
    given = [model] if isinstance(model, str) or callable(model) else model or []
    named = given.items() if isinstance(given, Mapping) else [(getattr(each, "__name__", each), each) for each in given]
    if not all(isinstance(name, str) and name.strip() for name, _ in named) or len(dict(named)) < len(named):
        raise InputError("Each model needs a name of its own. For functions, pass a dict such as {'mine': function}.")
    functions = {str(name): each for name, each in named if callable(each)}
    names = [str(name) for name, _ in named if name not in functions]
    callers: dict[str, Caller] = {
        name: FunctionCaller(function, options["concurrency"] or 1) for name, function in functions.items()
    }
    if names or settings:
        found = endpoints(names, options, Path(settings) if settings else None)
        callers |= {name: EndpointCaller(endpoint) for name, endpoint in found.items()}
    if not callers:
        raise InputError("Name a model with --model, or a file of them with --settings.")
    return callers
