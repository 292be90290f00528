"""`sensitivity` and `plan`."""

from pathlib import Path
from typing import Any

import click

import refcal_bayes as rb
from refcal_bayes.cli import common
from refcal_bayes.cli.many_fits import publish, runner_options, running
from refcal_bayes.errors import InputError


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
    if not only_list:
        common.prepare_to_draw()
    from refcal_bayes.reporting import console, robustness
    from refcal_bayes.reporting.folder import check_documents, refresh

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
    check_documents(out, with_sensitivity=True)
    with running(out, (), jobs, scheduler) as runner:
        analysis = rb.sensitivity(result, variants, specs=named, runner=runner)
    refresh(result, out, analysis)
    runner.forget()
    if as_json:
        common.print_json(passed=result.passed, conclusions=analysis.conclusions, sensitivity=analysis.table)
    else:
        console.show_tables([robustness.conclusions_table(analysis).cut_to(24, lambda row: row[-1] != "none")])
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
@common.names_option("--designs", "Price the designs of `run`: lean, full or both.")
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
@click.option("--cluster-size", type=float, help="Items in a cluster.  [default: the pilot's, or 1]")
@click.option("--cluster-correlation", type=float, help="Correlation of the effect between items of a cluster.")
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
    from refcal_bayes.reporting.documents import flagged

    with running(out, ["plan.csv", "plan.png"], jobs, scheduler) as runner:
        result = rb.plan(pilot, runner=runner, **options)
    console.say("\n".join(planning.plan_sentences(result)) + "\n", stderr=as_json)
    tables = {"plan": flagged(result.designs, result.failed_checks)}
    publish(out, tables, {"plan": planning.plan_figure(result)}, [planning.plan_table(result)], as_json)
    common.warn_if_unsound(result)


COMMANDS = [sensitivity, plan]
