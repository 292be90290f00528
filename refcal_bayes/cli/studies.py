"""`simulate`, and the commands that take many fits."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import refcal_bayes as rb
from refcal_bayes.cli import common
from refcal_bayes.errors import InputError

_RESUME_FOLDER = ".resume"

runner_options = common.combined(
    click.option("--jobs", type=click.IntRange(1), help="Fits to run at once.  [default: one a core]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run the fits on this Dask scheduler instead."),
)


@contextmanager
def _runner(out: Path, jobs: int | None, scheduler: str | None) -> Iterator[Any]:
    from refcal_bayes.files import staging
    from refcal_bayes.reporting.console import progress_display

    with staging(out):
        pass
    with progress_display() as progress:
        yield rb.Runner(jobs=jobs, scheduler=scheduler, store=out / _RESUME_FOLDER, progress=progress)


def _publish(out: Path, tables: dict[str, Any], figures: dict[str, Any], shown: list[Any], as_json: bool) -> None:
    from refcal_bayes.files import move_in, staging, write_csv
    from refcal_bayes.reporting import console
    from refcal_bayes.reporting.figures.style import save_figure

    with staging(out) as scratch:
        for name, table in tables.items():
            write_csv(table, scratch / f"{name}.csv")
        for name, figure in figures.items():
            save_figure(figure, scratch / f"{name}.png")
        move_in(scratch, out)
    if as_json:
        common.print_json(**tables)
    else:
        console.show_tables(shown)
        console.say(f"The tables and the figure are in {out}.")


@click.command()
@click.option("--out", "-o", metavar="FILE", type=common.PATH, required=True, help="The outcomes table to write.")
@click.option("--truth", metavar="FILE", type=common.PATH, help="The true rates.  [default: beside the table]")
@click.option("--scenario", default="small", show_default=True, help="Any scenario of `calibrate --help`.")
@click.option("--mechanism", type=click.Choice(["threshold", "mixture"]), default="threshold", show_default=True)
@click.option("--models", type=int, help="Number of models.")
@click.option("--benchmarks", type=int, help="Number of benchmarks.")
@click.option("--items", type=int, help="Items in each benchmark.")
@click.option("--repeats", type=int, help="Number of repeats.")
@click.option("--formats", type=int, help="Number of formats.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def simulate(out: Path, truth: Path | None, scenario: str, **options: Any) -> None:
    """Write a simulated study and its true rates. Sizes that are given replace the scenario's."""
    from refcal_bayes.files import replacing, write_csv
    from refcal_bayes.reporting.console import say

    truth = truth or out.with_name(f"{Path(out.name.removesuffix('.gz')).stem}-truth.csv")
    if truth.resolve() == out.resolve():
        raise InputError("--truth and --out name the same file.")
    for path, mark in ((out, "simulated_1,"), (truth, "measure,truth")):
        if path.is_file() and path.stat().st_size and mark not in _first_lines(path):
            raise InputError(f"{path} exists, and is not from a simulation. Choose another name, or remove it.")
    study = rb.simulate(scenario, **options)
    for table, path in ((study.outcomes, out), (study.truth, truth)):
        with replacing(path) as whole:
            write_csv(table, whole)
    say(f"Wrote {len(study.outcomes):,} simulated calls to {out}, and their true rates to {truth}.")


def _first_lines(path: Path) -> str:
    from refcal_bayes.files import opened

    with opened(path) as file:
        return str(file.read(200))


class _ListingScenarios(click.Command):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from refcal_bayes.simulation.scenarios import SCENARIOS

        with formatter.section("Scenarios"):
            formatter.write_dl([(name, scenario.description) for name, scenario in SCENARIOS.items()])


@click.command(cls=_ListingScenarios)
@click.argument("outcomes", required=False, type=common.PATH)
@click.option("--out", "-o", metavar="DIR", type=common.PATH, default="calibration", show_default=True)
@common.names_option("--scenarios", "The scenarios to simulate.  [default: all]")
@click.option("--prior", is_flag=True, help="Draw the studies from the model's own prior.")
@click.option(
    "--studies", type=click.IntRange(2), help="Studies a scenario, or splits.  [default: 20; 200 with --prior]"
)
@click.option("--fraction", type=float, help="The part of OUTCOMES' items to fit on.  [default: 0.25]")
@common.table_options
@common.sampler_options
@runner_options
@common.as_json
def calibrate(
    outcomes: Path | None,
    out: Path,
    scenarios: list[str] | None,
    prior: bool,
    studies: int | None,
    fraction: float | None,
    spec: Path | None,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Measure coverage and precision against known truths, beside the bootstrap.

    Given OUTCOMES, it fits on a part of the items and judges on the rest. Run the same command
    again to resume after an interruption.
    """
    from refcal_bayes.reporting import validation
    from refcal_bayes.studies.prior_checks import RANK_BINS

    if sum(map(bool, (outcomes, scenarios, prior))) > 1 or (fraction is not None and not outcomes):
        raise InputError("Choose one of OUTCOMES (with --fraction, if you like), --scenarios and --prior.")
    layout = {name: settings.pop(name) for name in common.TABLE_OPTIONS}
    if not outcomes and any(value not in (None, {}, "correct") for value in layout.values()):
        raise InputError("The options that describe a table need OUTCOMES.")
    chosen = rb.load_spec(spec, **settings)
    with _runner(out, jobs, scheduler) as runner:
        if prior:
            checked = rb.check_prior(studies=studies or 200, spec=chosen, runner=runner)
        elif outcomes:
            part = 0.25 if fraction is None else fraction
            scored = rb.calibrate_held_out(
                outcomes, fraction=part, splits=studies or 20, spec=chosen, runner=runner, **layout
            )
        else:
            scored = rb.calibrate(scenarios, studies=studies or 20, spec=chosen, runner=runner)
    if prior:
        tables = {
            "prior_predictive": checked.predictive,
            "prior_summary": checked.summary,
            "prior_ranks": checked.ranks,
        }
        figures = {"prior_ranks": validation.rank_histograms(checked.ranks, RANK_BINS)}
        shown = validation.prior_tables(checked.predictive, checked.summary)
    else:
        tables = {
            "calibration": scored.summary,
            "calibration_fits": scored.failed_fits,
            "calibration_estimates": scored.estimates,
        }
        figures = {"calibration": validation.calibration_figure(scored.summary)}
        shown = validation.calibration_tables(scored.summary, scored.failed_fits)
    _publish(out, tables, figures, shown, as_json)


@click.command()
@common.saved_fit
@common.names_option("--variants", "Variants by name, or by kind: prior, reference, baseline, data.  [default: all]")
@click.option("--spec", "specs", metavar="FILE", type=common.PATH, multiple=True, help="Also try this file's priors.")
@click.option("--list", "only_list", is_flag=True, help="Only list the variants that suit this fit.")
@common.decision_options
@runner_options
@common.as_json
def sensitivity(
    folder: Path,
    variants: list[str] | None,
    specs: tuple[Path, ...],
    only_list: bool,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Find out whether a saved fit's conclusions survive other choices.

    Adds sensitivity.csv, a figure, a LaTeX table, and a section in the report and the methods.
    Run the same command again to resume after an interruption.
    """
    from refcal_bayes.reporting import console, robustness
    from refcal_bayes.reporting.folder import refresh

    result, out = rb.load(folder, **settings), common.folder_of(folder)
    if only_list:
        listed = rb.list_variants(result)
        lines = (f"{kind:<10} {name}" for name, kind in listed.to_numpy())
        common.print_json(variants=listed) if as_json else console.say("\n".join(lines))
        return
    if not common.holds(out, folder):
        raise InputError(f"Give {folder} a results folder first: refcal-bayes report {folder} --out DIR")
    if len(named := {path.stem: path for path in specs}) < len(specs):
        raise InputError("Two --spec files have the same name. Their names label the variants, so rename one.")
    with _runner(out, jobs, scheduler) as runner:
        analysis = rb.sensitivity(result, variants, specs=named, runner=runner)
    refresh(result, out, analysis)
    shutil.rmtree(out / _RESUME_FOLDER, ignore_errors=True)
    if as_json:
        common.print_json(conclusions=analysis.conclusions, sensitivity=analysis.table)
    else:
        console.show_tables([robustness.conclusions_table(analysis)])
        console.say("\n".join(robustness.robustness_sentences(analysis)))
        console.say(f"\nOpen {out / 'report.html'}. Every number is in {out / 'sensitivity.csv'}.")
    common.warn_if_unsound(result)
    if analysis.unconverged:
        console.say("A variant did not converge, so no verdict counts as robust.", "bold red", stderr=True)
        raise SystemExit(common.CHECK_FAILED)


def _counts_option(flag: str, help_text: str) -> Any:
    def parse(context: click.Context, option: click.Parameter, text: str | None) -> list[int] | None:
        return None if text is None else [click.IntRange(0)(part, option, context) for part in text.split(",")]

    return click.option(flag, metavar="N,N", callback=parse, help=help_text)


@click.command()
@click.argument("pilot", metavar="[DIR]", required=False, type=common.PATH)
@click.option("--effect", type=float, required=True, help="The effect beyond formatting to detect, such as 0.02.")
@click.option("--power", type=float, help="The chance of detecting it to aim for.  [default: 0.8, without --width]")
@click.option("--width", type=float, help="The widest 95% interval to accept.")
@_counts_option("--items", "Numbers of items to consider.  [default: any]")
@_counts_option("--repeats", "Numbers of repeats.  [default: 1,3]")
@_counts_option("--formats", "Numbers of formats; 0 alone holds the effect against repeats.  [default: 1,2,3,5]")
@click.option("--models", type=int, help="Models to pool over.  [default: the pilot's, or 1]")
@click.option("--perturbations", type=int, help="Perturbations to pay for.  [default: the pilot's, or 1]")
@click.option("--accuracy", type=float, help="Baseline accuracy.")
@click.option("--format-rate", type=float, help="New failures under a format.")
@click.option("--repeat-rate", type=float, help="New failures on a resend.")
@click.option(
    "--overlap", type=float, help="The chance that a failure under one format recurs under another.  [default: 0.4]"
)
@click.option("--sharing", type=float, help="Correlation of the effect between models on an item.  [default: 0.1]")
@click.option("--rope", type=float, help="Effects within ± this proportion are negligible.  [default: 0.01]")
@click.option(
    "--check", metavar="N", type=click.IntRange(0), default=0, help="Simulate and fit the recommended design N times."
)
@click.option("--out", "-o", metavar="DIR", type=common.PATH, default="plan", show_default=True)
@common.seed
@runner_options
@common.as_json
def plan(pilot: Path | None, out: Path, jobs: int | None, scheduler: str | None, as_json: bool, **options: Any) -> None:
    """Find the cheapest study that can detect an effect, from a pilot fit in DIR or from stated rates."""
    from refcal_bayes.reporting import console, planning

    with _runner(out, jobs, scheduler) as runner:
        result = rb.plan(pilot, runner=runner, **options)
    console.say("\n".join(planning.plan_sentences(result)) + "\n", stderr=as_json)
    _publish(
        out, {"plan": result.designs}, {"plan": planning.plan_figure(result)}, [planning.plan_table(result)], as_json
    )


COMMANDS = [sensitivity, plan, simulate, calibrate]
