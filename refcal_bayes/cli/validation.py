"""`simulate` and `calibrate`."""

from pathlib import Path
from typing import Any

import click

import refcal_bayes as rb
from refcal_bayes.cli import common
from refcal_bayes.cli.many_fits import publish, runner_options, running
from refcal_bayes.errors import InputError

_OF_THE_PRIOR = ("prior_predictive.csv", "prior_summary.csv", "prior_ranks.csv", "prior_ranks.png")
_OF_A_CALIBRATION = ("calibration.png", *(f"calibration{part}.csv" for part in ("", "_fits", "_claims", "_estimates")))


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
    from refcal_bayes.reporting.console import say
    from refcal_bayes.simulation.saving import check_files, save_simulation

    truth = truth or out.with_name(f"{Path(out.name.removesuffix('.gz')).stem}-truth.csv")
    check_files(out, truth)
    study = rb.simulate(scenario, **options)
    save_simulation(study, out, truth)
    say(f"Wrote {len(study.outcomes):,} simulated calls to {out}, and their true rates to {truth}.")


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
    from refcal_bayes.files import refuse_overwriting
    from refcal_bayes.reporting import validation
    from refcal_bayes.studies.prior_checks import RANK_BINS

    if sum(map(bool, (outcomes, scenarios, prior))) > 1 or (fraction is not None and not outcomes):
        raise InputError("Choose one of OUTCOMES (with --fraction, if you like), --scenarios and --prior.")
    layout = common.take_table_options(settings)
    if layout and not outcomes:
        raise InputError("The options that describe a table need OUTCOMES.")
    files = _OF_THE_PRIOR if prior else _OF_A_CALIBRATION
    for name in files:
        refuse_overwriting(out / name, [outcomes])
    chosen = rb.load_spec(spec, **settings)
    with running(out, files, jobs, scheduler) as runner:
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
            "calibration_claims": scored.claims,
            "calibration_estimates": scored.estimates,
        }
        figures = {"calibration": validation.calibration_figure(scored.summary)}
        shown = validation.calibration_tables(scored.summary, scored.failed_fits, scored.claims)
    publish(out, tables, figures, shown, as_json)


COMMANDS = [simulate, calibrate]
