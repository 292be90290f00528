"""`make-references` and `collect`."""

from pathlib import Path
from typing import Any

import click

import refcal_bayes as rb
from refcal_bayes.cli import common


@click.command("make-references")
@click.argument("items", type=common.PATH)
@click.option("--out", "-o", metavar="FILE", type=common.PATH, required=True, help="The JSONL file to write.")
@common.names_option("--perturbations", "Built-in names, or FILE.py:FUNCTION.  [default: the three built in]")
@click.option("--repeats", type=int, default=3, show_default=True, help="Verbatim repeats of the baseline.")
@click.option("--stem-field", default="stem", show_default=True, help="The field with the text to edit.")
@click.option("--id-field", help="The field with the id.  [default: item_id, id or task_id]")
@click.option(
    "--template",
    type=click.File(encoding="utf-8-sig", errors="replace"),
    metavar="FILE",
    help="A prompt with {stem}, {options} or any field.",
)
@click.option("--seed", type=int, default=0, show_default=True)
def make_references(items: Path, out: Path, perturbations: list[str] | None, template: Any, **options: Any) -> None:
    """Write each item of a JSONL file under the baseline, repeats, formats and perturbations."""
    from refcal_bayes.reporting.terminal import TextTable, show_tables

    options |= {"perturbations": perturbations} if perturbations else {}
    counts = rb.make_references(items, out, template=template and template.read().removesuffix("\n"), **options)
    rows = [[name, f"{prompts:,}", f"{applied:,}"] for name, prompts, applied in counts.to_numpy()]
    show_tables([TextTable(f"Wrote {out}", ["Condition", "Prompts", "Changed"], rows, (1, 2))])


@click.command()
@click.argument("logs", nargs=-1, required=True, metavar="[CONDITION=]LOG...")
@click.option("--model", required=True, help="The model's name in the table.")
@click.option("--benchmark", required=True, help="The benchmark's name in the table.")
@click.option(
    "--out", "-o", metavar="FILE", type=common.PATH, required=True, help="The outcomes table to make or add to."
)
@click.option(
    "--prompts", metavar="FILE", type=common.PATH, help="The file of make-references, for family and applied."
)
@common.pairs_option(
    "--family", "families", "CONDITION=FAMILY", "The family of a condition whose name does not tell it."
)
@common.pairs_option("--choose", "choices", "KEY=VALUE", "Pick among what a log offers, such as metric=acc.")
@click.option("--id-field", help="The field of the item, metadata or vars that holds its id.")
@click.option("--partial", type=click.Choice(["wrong", "right", "missing"]), help="What partial credit counts as.")
@click.option("--replace", is_flag=True, help="Overwrite calls that are in the table with another outcome.")
def collect(logs: tuple[str, ...], out: Path, **options: Any) -> None:
    """Add a harness's logs to an outcomes table.

    LOG is a file, a folder or a glob, from lm-evaluation-harness, Inspect, EvalPlus, promptfoo or
    HELM, or JSONL or CSV with an id and `correct`. End it in #KEY=VALUE to choose for it alone.
    """
    from refcal_bayes.reporting.terminal import TextTable, show_tables

    sources = [
        ("", log) if "=" not in log.partition("#")[0] or Path(log).exists() else log.partition("=")[::2] for log in logs
    ]
    counts = (
        rb.collect(sources, out, **options).groupby("condition", sort=False)["correct"].agg(["sum", "count", "size"])
    )
    rows = [
        [name, f"{right:,}", f"{scored:,}", f"{calls - scored:,}"] for name, right, scored, calls in counts.itertuples()
    ]
    show_tables([TextTable(f"Collected into {out}", ["Condition", "Correct", "Scored", "Missing"], rows, (1, 2, 3))])


COMMANDS = [make_references, collect]
