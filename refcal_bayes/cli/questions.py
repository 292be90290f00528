"""`compare`, `explain` and `gate`."""

from pathlib import Path
from typing import Any

import click

import refcal_bayes as rb
from refcal_bayes.cli import common
from refcal_bayes.errors import InputError


def _groups(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, list[str]]:
    if not all("=" in value for value in values):
        raise click.BadParameter("write each group as NAME=A,B.")
    return {
        name.strip(): common.split_names(members) for name, _, members in (value.partition("=") for value in values)
    }


@click.command()
@common.saved_fit
@common.names_option("--models", "Two models.")
@common.names_option("--perturbations", "Two perturbations.")
@click.option(
    "--group",
    "groups",
    metavar="NAME=A,B",
    multiple=True,
    callback=_groups,
    help="A group of models or of conditions, where * is any text. Give two.",
)
@click.option("--measure", help="Any measure of estimates.csv.  [default: the headline]")
@common.as_json
def compare(folder: Path, measure: str | None, as_json: bool, **sides: Any) -> None:
    """Compare two models, groups of models or perturbations. With none, rank the models."""
    from refcal_bayes.reporting import answers, console

    fit = rb.load(folder)
    contrast = any(sides.values())
    table = rb.compare(fit, measure=measure, **sides) if contrast else rb.rank_models(fit, measure=measure)
    if as_json:
        common.print_json(passed=fit.passed, **{"differences" if contrast else "ranks": table})
    else:
        if contrast:
            shown = [answers.comparison_table(rows, fit.study) for _, rows in table.groupby("measure", sort=False)]
        else:
            shown = answers.rank_tables(table, fit.study)
        console.show_tables(text_table.after(fit.failed_checks) for text_table in shown)
    common.warn_if_unsound(fit)


@click.command()
@common.saved_fit
@click.option("--item", metavar="ID", help="The item to explain.")
@click.option("--model", metavar="NAME", help="Only this model.")
@click.option("--benchmark", metavar="NAME", help="Only this benchmark.")
@common.names_option("--perturbations", "Rank the items under only these.")
@click.option("--top", type=click.IntRange(1), default=20, show_default=True, help="How many ranked items to show.")
@common.as_json
def explain(
    folder: Path, item: str | None, perturbations: list[str] | None, top: int, as_json: bool, **place: Any
) -> None:
    """Explain one item's failures. Without --item, list the prompts to read first."""
    from refcal_bayes.reporting import answers, console

    if item is not None and perturbations:
        raise InputError("--perturbations is for the ranked list. With --item, every condition is shown.")
    fit = rb.load(folder)
    if item is None:
        table = rb.rank_items(fit, perturbations=perturbations, **place).head(top)
    else:
        table = rb.explain(fit, item, **place)
    if as_json:
        common.print_json(passed=fit.passed, **{"items" if item is None else "calls": table})
    elif item is None:
        console.show_tables([answers.ranked_items_table(table, fit.study.words).after(fit.failed_checks)])
    else:
        console.show_tables(text_table.after(fit.failed_checks) for text_table in answers.item_tables(table, fit.study))
        console.say(answers.EXCESS_NOTE, "dim")
    common.warn_if_unsound(fit)


@click.command()
@common.saved_fit
@click.option("--margin", type=float, required=True, help="The most that a perturbation may add, as a proportion.")
@click.option(
    "--measure", help="net_loss, or any beyond_ measure.  [default: the headline; without a reference, net_loss]"
)
@common.names_option("--models", "Judge only these models.")
@common.names_option("--perturbations", "Judge only these perturbations.")
@common.as_json
def gate(folder: Path, margin: float, as_json: bool, **among: Any) -> None:
    """Pass only if every perturbation credibly adds less than a margin.

    Exits with 3 after a failed check, else with 4 if the margin is exceeded, else with 5 if a row is
    inconclusive or cannot be judged.
    """
    from refcal_bayes.analysis.gate import EXCEEDED, PASS
    from refcal_bayes.outcomes.table import ALL
    from refcal_bayes.reporting import answers, console
    from refcal_bayes.reporting.lookup import Lookup

    result = rb.load(folder)
    judged = rb.gate(result, margin, **among)
    passed = bool((judged["status"] == PASS).all())
    if as_json:
        common.print_json(passed=passed, margin=margin, estimates=judged)
    else:
        shown = judged[
            (judged["model"] != ALL) | bool(among["models"]) | (judged["model"].nunique() > 2)
        ]  # one model is its own pool
        console.show_tables([answers.gate_table(shown, margin, Lookup(result)).after(result.failed_checks)])
        for sentence in answers.gate_sentences(shown):
            console.say(sentence)
    common.warn_if_unsound(result)
    if not passed:
        raise SystemExit(common.GATE_EXCEEDED if (judged["status"] == EXCEEDED).any() else common.GATE_UNSETTLED)


COMMANDS = [compare, explain, gate]
