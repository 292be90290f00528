"""`fit`, `report` and `plot`."""

from pathlib import Path
from typing import Any

import click

import refcal_bayes as rb
from refcal_bayes.cli import common
from refcal_bayes.errors import InputError

_DEFAULT_OUT = Path("results")


def _analyse(job: str, outcomes: tuple[Path, ...], out: Path, as_json: bool, options: dict[str, Any]) -> None:
    from refcal_bayes.reporting import console, folder, terminal

    study = rb.read_outcomes(outcomes, **common.take_table_options(options))
    folder.check_folder(out, job == "fit", outcomes)
    terminal.show_design(study, stderr=as_json)
    with console.progress_display() as progress:
        result = getattr(rb, job)(study, out, progress=progress, **options)
    finish(result, out, as_json)


def finish(result: Any, out: Path, as_json: bool) -> None:
    from refcal_bayes.reporting import console, terminal
    from refcal_bayes.results.report import TABLES

    if as_json:
        common.print_json(passed=result.passed, **{name: getattr(result, name) for name in TABLES})
    else:
        terminal.show_result(result)
        console.say(f"Open {out / 'report.html'}. Every number is in {out / 'estimates.csv'}.")
    common.warn_if_unsound(result)


@click.command()
@click.argument("outcomes", nargs=-1, required=True, type=common.PATH)
@click.option(
    "--out", "-o", metavar="DIR", type=common.PATH, default=_DEFAULT_OUT, show_default=True, help="The results folder."
)
@common.table_options
@common.sampler_options
@click.option(
    "--backend",
    type=click.Choice(["engine", "pymc"]),
    help="pymc samples the same model with pm.sample, much more slowly.  [default: engine]",
)
@common.decision_options
@common.as_json
def fit(outcomes: tuple[Path, ...], out: Path, as_json: bool, **options: Any) -> None:
    """Fit the model to a table of outcomes, check it, and write the results.

    OUTCOMES are CSV, Parquet, JSONL or xlsx files, or - for standard input, with one row a call and
    the columns item_id, condition and correct. Add model and benchmark if there are several, and
    family unless the conditions' names tell it.
    """
    from refcal_bayes.memory import never_hoard_memory

    never_hoard_memory()
    common.prepare_to_draw()
    _analyse("fit", outcomes, out, as_json, options)


@click.command()
@click.argument("sources", metavar="OUTCOMES...|DIR", nargs=-1, required=True, type=common.PATH)
@click.option("--out", "-o", metavar="DIR", type=common.PATH, help="The results folder.  [default: results, or DIR]")
@common.table_options
@common.seed
@click.option("--resamples", type=int, help="Bootstrap resamples.  [default: 2000]")
@common.decision_options
@common.as_json
def report(sources: tuple[Path, ...], out: Path | None, as_json: bool, **options: Any) -> None:
    """Report a table by the bootstrap alone, or write a saved fit's results again."""
    common.prepare_to_draw()
    if len(sources) > 1 or not ((source := sources[0]).is_dir() or source.suffix == ".nc"):
        _analyse("report", sources, out or _DEFAULT_OUT, as_json, options)
        return
    from refcal_bayes.reporting import folder, terminal

    settings = {name: options.pop(name) for name in ("rope", "applied_only", "margin")}
    flags = {option.name: option.opts[0] for option in click.get_current_context().command.params}
    if given := [flags[name] for name, value in options.items() if value not in (None, {})]:
        raise InputError(f"{given[0]} needs a new fit, and cannot change a saved one.")
    result = rb.load(source, **settings)
    out = out or common.folder_of(source)
    terminal.show_design(result.study, stderr=as_json)
    if common.holds(out, source):
        folder.refresh(result, out)
    else:
        rb.save(result, out)
    finish(result, out, as_json)


@click.command()
@common.saved_fit
@click.argument("figures", nargs=-1, metavar="[FIGURE]...")
@click.option(
    "--by", type=click.Choice(["model", "benchmark"]), default="model", show_default=True, help="What the rows are."
)
@click.option("--measure", help="Any measure of estimates.csv, for forest, beyond_format and heatmap.")
@common.names_option("--format", "Any of png, pdf and svg.  [default: all three]")
@common.names_option("--models", "Show only these models, in this order.")
@common.names_option("--benchmarks", "Show only these benchmarks, in this order.")
@common.names_option("--conditions", "Show only these perturbations, in this order.")
@click.option("--out", "-o", metavar="DIR", type=common.PATH, help="Where to write them.  [default: DIR/figures]")
@common.decision_options
def plot(
    folder: Path,
    figures: tuple[str, ...],
    by: str,
    format: list[str] | None,
    out: Path | None,
    rope: float | None,
    applied_only: bool | None,
    margin: float | None,
    **shown: Any,
) -> None:
    """Draw a saved fit's figures for a paper.

    FIGURE is any of prompts, forest, accuracy, beyond_format, decomposition, masking, heatmap, dose_response,
    flip_predictors, agreement, predictive and ranks. Without one, all are drawn.
    """
    common.prepare_to_draw()
    from refcal_bayes.reporting.console import say
    from refcal_bayes.reporting.documents import save_figures

    result = rb.load(folder, rope=rope, applied_only=applied_only, margin=margin)
    home = common.folder_of(folder) / "figures"
    for path in save_figures(result, out or home, figures, format, by, **shown):
        say(str(path))
    common.warn_if_unsound(result)


COMMANDS = [fit, report, plot]
