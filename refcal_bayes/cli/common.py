"""Options and exit statuses that the commands share."""

import csv
import json
from pathlib import Path
from typing import Any

import click

BAD_INPUT, CHECK_FAILED, GATE_EXCEEDED, GATE_UNSETTLED, INTERRUPTED = 2, 3, 4, 5, 130

PATH = click.Path(path_type=Path)


def split_names(text: str) -> list[str]:
    """Comma-separated names. Double quotes keep a comma inside one."""
    return [
        name.strip() for row in csv.reader(text.splitlines(), skipinitialspace=True) for name in row if name.strip()
    ]


def names_option(flag: str, help_text: str) -> Any:
    def gather(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
        names = [name for value in values for name in split_names(value)]
        if values and not names:
            raise click.BadParameter("give at least one name.")
        return names or None

    return click.option(flag, metavar="A,B", multiple=True, callback=gather, help=help_text)


def pairs_option(flag: str, name: str, metavar: str, help_text: str) -> Any:
    def parse(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
        if not all("=" in value for value in values):
            raise click.BadParameter(f"write it as {metavar}.")
        return dict(value.split("=", 1) for value in values)

    return click.option(flag, name, metavar=metavar, multiple=True, callback=parse, help=help_text)


def combined(*decorators: Any) -> Any:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


saved_fit = click.argument("folder", metavar="DIR", type=PATH)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
seed = click.option("--seed", type=int, help="The same seed gives the same numbers.  [default: 0]")
naming_options = combined(
    pairs_option("--column", "columns", "STANDARD=YOURS", "Your name for a column, such as condition=variant."),
    click.option("--baseline", metavar="CONDITION", help="The condition with the unedited prompt, or none."),
    pairs_option("--family", "families", "CONDITION=FAMILY", "A condition's family. * in its name matches any text."),
    names_option("--factors", "Columns of arms or item properties, or none.  [default: arm, identifier, difficulty]"),
)
table_options = combined(
    names_option("--benchmarks", "Use only these benchmarks."),
    names_option("--models", "Use only these models."),
    names_option("--without", "Leave out these conditions."),
    click.option("--outcome", metavar="COLUMN", help="The column of verdicts or scores.  [default: correct]"),
    click.option(
        "--outcome-kind",
        type=click.Choice(["graded", "similarity"], case_sensitive=False),
        help="Whether a score is against a gold answer, or against the baseline's response.",
    ),
    click.option("--event", metavar="NAME", help="What a 1 stands for, and by default the column of outcomes."),
    click.option("--scale", metavar="LOW-HIGH", help="The outcomes are ratings on this scale, such as 1-10."),
    click.option(
        "--better",
        type=click.Choice(["higher", "lower", "neither"], case_sensitive=False),
        help="Which way is better, for an event or a rating.  [default for ratings: neither]",
    ),
    naming_options,
    names_option("--baseline-model", "The model that the others are new versions of, or pairs NEW=OLD."),
    names_option("--features", "Numeric columns that describe the edit, or none.  [default: those that seem to]"),
    click.option(
        "--cluster", metavar="COLUMN|none", help="What items share, such as a passage.  [default: the column cluster]"
    ),
    click.option(
        "--missing",
        type=click.Choice(["wrong", "random"], case_sensitive=False),
        help="What missing calls are: wrong answers, or lost at random.",
    ),
    click.option("--sampled", is_flag=True, default=None, help="Absent rows were never meant to be asked."),
    names_option("--harmless", "Formats that you vouch for, though they change the answers."),
    names_option("--stops", "What ends at an item's first failure: TRACK, TRACK:MODEL, all, or none."),
)
TABLE_OPTIONS = (
    *("benchmarks", "models", "without", "outcome", "columns", "baseline", "families", "factors", "features"),
    *("cluster", "missing", "sampled", "harmless", "stops", "outcome_kind"),
    *("baseline_model", "event", "better", "scale"),
)
decision_options = combined(
    click.option("--rope", type=float, help="Effects within ± this proportion are negligible.  [default: 0.01]"),
    click.option("--applied-only/--all-items", default=None, help="Keep only the items that each edit changed."),
    click.option("--margin", type=float, help="Report the dose of a track that first adds this.  [default: 0.05]"),
)
sampler_options = combined(
    click.option("--spec", metavar="FILE", type=PATH, help="Priors and settings, in TOML."),
    seed,
    click.option("--chains", type=int, help="Markov chains.  [default: 4]"),
    click.option("--tune", type=int, help="Warm-up iterations a chain.  [default: 200]"),
    click.option("--draws", type=int, help="Draws a chain, and more if they have not converged.  [default: 500]"),
)


def take_table_options(options: dict[str, Any]) -> dict[str, Any]:
    """Remove them from a command's options, and return those that were given."""
    return {name: value for name in TABLE_OPTIONS if (value := options.pop(name))}


def folder_of(saved: Path) -> Path:
    return saved if saved.is_dir() else saved.parent


def holds(folder: Path, saved: Path) -> bool:
    """Whether the saved fit is this folder's own `posterior.nc`."""
    return saved.resolve() in (folder.resolve(), (folder / "posterior.nc").resolve())


def print_json(**parts: Any) -> None:
    """Tables become lists of records, with null where a value is missing."""
    click.echo(
        json.dumps(parts, default=lambda table: json.loads(table.to_json(orient="records", double_precision=12)))
    )


def warn_if_unsound(result: Any) -> None:
    """End with the status of a failed check, and say which."""
    from refcal_bayes.reporting.console import say
    from refcal_bayes.reporting.wording import failure_notice

    if result.failed_checks:
        say(failure_notice(result.failed_checks), "bold red", stderr=True)
        raise SystemExit(CHECK_FAILED)


def prepare_to_draw() -> None:
    from refcal_bayes.helper_process import start_helper

    start_helper("refcal_bayes.reporting.figures.rendering")
