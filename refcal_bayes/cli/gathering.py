"""`make-references` and `collect`."""

import sys
from pathlib import Path
from typing import Any

import click

import refcal_bayes as rb
from refcal_bayes.cli import common
from refcal_bayes.errors import InputError

_KEEP_OR_MISSING = click.Choice(["keep", "missing"])
prompt_options = common.combined(
    click.option(
        "--design",
        type=click.Choice(["lean", "full"]),
        help="lean: two formats of the pool, and a repeat of a third of the items. full: three of each.",
    ),
    common.names_option("--perturbations", "Built-in edits or tracks, FILE.py:FUNCTION, or none."),
    click.option("--repeats", type=int, help="Verbatim repeats of the baseline.  [default: 3]"),
    click.option(
        "--formats", type=int, help="Give each item this many formats of the pool.  [default: the usual three]"
    ),
    click.option("--stem-field", help="The field with the text to edit.  [default: stem or question]"),
    click.option("--id-field", help="The field with the id, or none for a hash.  [default: item_id, id or task_id]"),
    common.names_option("--leave-out", "Fields that look like part of the question, but that the model is not to see."),
    click.option(
        "--template",
        type=click.File(encoding="utf-8-sig", errors="replace"),
        metavar="FILE",
        help="A prompt with {stem}, {options} or any field.",
    ),
    click.option(
        "--templates", metavar="DIR", type=common.PATH, help="A folder of templates, for a study of many prompts."
    ),
    click.option("--per-item", type=int, help="Give each item only this many of those templates."),
    click.option(
        "--rate", default=0.1, show_default=True, help="The share of words for keyboard_typos, ocr_errors, synonyms."
    ),
    click.option("--steps", default=10, show_default=True, help="The most steps of a track."),
    click.option("--opposites", metavar="FILE", type=common.PATH, help="More flips, in the columns word and opposite."),
    click.option("--glossary", metavar="FILE", type=common.PATH, help="More jargon, in the columns word and jargon."),
    click.option(
        "--edits", metavar="FILE", type=common.PATH, help="Your own edits: item_id, condition, stem or prompt."
    ),
    click.option("--mask-name", is_flag=True, help="Add an arm in which the function is called `solved`."),
    click.option("--strip-examples", is_flag=True, help="Remove worked examples and constraints first."),
    click.option("--features", is_flag=True, help="Add numbers that describe each edit."),
    click.option("--tokenizer", metavar="NAME", help="Also count what each edit does to this model's tokens."),
    common.names_option("--distances", "Also measure each edit by embedding, semantic_shift or both."),
    click.option("--embedding-model", metavar="NAME", help="A sentence-transformers model for those distances."),
    click.option("--editor", metavar="NAME", help="A model that writes paraphrase, lexical_flips and jargon."),
    click.option("--base-url", metavar="URL", help="Any endpoint that is compatible with OpenAI's.  [default: OpenAI]"),
    click.option("--key-variable", metavar="NAME", help="The environment variable with this endpoint's key."),
    click.option("--settings", metavar="FILE", type=common.PATH, help="Each model's own settings, in TOML."),
    click.option("--yes", "-y", is_flag=True, help="Do not ask before calling."),
    click.option("--seed", type=int, default=0, show_default=True),
)
reference_options = common.combined(
    click.option(
        "--numbers", type=click.Choice(["index-from-0", "index-from-1", "value"]), help="What a numeric reference is."
    ),
    click.option(
        "--lists", type=click.Choice(["any", "all"]), help="Whether a list of references is choices or parts."
    ),
)


@click.command("make-references")
@click.argument("items", type=common.PATH)
@click.option("--out", "-o", metavar="FILE", type=common.PATH, required=True, help="The JSONL file to write.")
@prompt_options
@click.option("--replace", is_flag=True, help="Overwrite FILE even if it holds more than earlier prompts.")
def make_references(items: Path, out: Path, template: Any, yes: bool, **options: Any) -> None:
    """Write each item under the baseline, repeats, formats and perturbations.

    ITEMS is JSONL, JSON, CSV, Parquet or xlsx. The default edits are typos_k3 (any k), sequence_spaces
    and drop_stopwords. The others are option_shuffle, lower_case, drop_punctuation, ocr_errors,
    irrelevant_sentence, keyboard_typos and synonyms. The tracks are word_deletion, lexical_flips and jargon.
    """
    from refcal_bayes.files import refuse_overwriting
    from refcal_bayes.reporting.console import TextTable, progress_display, say, show_tables

    def confirm(calls: int) -> None:
        say(f"This makes at most {calls:,} calls to the editor, and a third of that if it writes well.")
        if not (yes or is_agreed()):
            raise click.Abort

    refuse_overwriting(out, [template and template.name])
    options["perturbations"] = options["perturbations"] or None
    with progress_display() as progress:
        counts = rb.make_references(
            items, out, template=text_of(template), confirm=confirm, progress=progress, **options
        )
    say(f"Check the first prompt:\n\n{shown_prompt(counts.attrs['example'])}\n")
    pooled = counts.groupby(_with_one_pool(counts["condition"]), sort=False)
    rows = [
        [name, f"{prompts:,}", f"{applied:,}"]
        for name, prompts, applied in pooled[["prompts", "applied"]].sum().itertuples()
    ]
    show_tables([TextTable(f"Wrote {out}", ["Condition", "Prompts", "Changed"], rows, (1, 2))])


def is_agreed() -> bool:
    if not sys.stdin.isatty():
        raise InputError("There is no terminal to ask at. Pass --yes to make these calls.")
    return click.confirm("Make these calls?", err=True)


def text_of(template: Any) -> str | None:
    return template and template.read().removesuffix("\n")


def _with_one_pool(conditions: Any) -> Any:
    """The pool's formats would fill the screen."""
    from refcal_bayes.outcomes.table import POOL

    return conditions.astype(str).str.replace(f"^{POOL}.*", f"{POOL}*", regex=True)


def shown_prompt(prompt: Any) -> str:
    if isinstance(prompt, str):
        return prompt
    return "\n".join(f"[{message['role']}] {message.get('content')}" for message in prompt)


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
@click.option("--errors", type=_KEEP_OR_MISSING, help="What becomes of a verdict that has an error beside it.")
@click.option("--other-models", type=_KEEP_OR_MISSING, help="What becomes of answers that another model gave.")
@common.names_option("--same-items", "Conditions whose ids you vouch for, though their targets or texts differ.")
@common.pairs_option("--arm", "arm", "COLUMN=VALUE", "The arm of these calls, such as arm=cot or temperature=1.")
@click.option("--identifier", type=click.Choice(["visible", "masked"]), help="The arm, if the logs do not tell it.")
@common.names_option("--keep", "Fields of the prompts to copy into the table, such as difficulty.")
@click.option("--replace", is_flag=True, help="Overwrite calls that are in the table with another outcome.")
def collect(logs: tuple[str, ...], out: Path, **options: Any) -> None:
    """Add a harness's logs to an outcomes table.

    LOG is a file, a folder or a glob, from lm-evaluation-harness, Inspect, EvalPlus, promptfoo or
    HELM, or JSON, JSONL or CSV with an id and `correct`. End it in #KEY=VALUE to choose for it alone.
    """
    from refcal_bayes.reporting.console import TextTable, show_tables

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


@click.command()
@click.argument("responses", type=common.PATH)
@click.option("--out", "-o", metavar="FILE", type=common.PATH, required=True, help="The outcomes table to write.")
@common.names_option("--metrics", "Any of bleu, rouge_l, jaccard, embedding and halstead.  [default: the first three]")
@click.option(
    "--correct",
    type=click.Choice(["answer", "exact", "contains", "f1"]),
    help="Also grade against `reference`. `answer` reads the final answer.",
)
@click.option(
    "--no-answer", type=click.Choice(["wrong", "missing"]), help="What a reply without one is.  [default: wrong]"
)
@reference_options
@click.option("--embedding-model", metavar="NAME", help="A sentence-transformers model, by name or folder.")
@common.naming_options
@click.option("--replace", is_flag=True, help="Overwrite FILE even if `score` did not write it as it is.")
def score(responses: Path, out: Path, **options: Any) -> None:
    """Compare each free-text response with its baseline's, and write the outcomes table.

    RESPONSES has the columns item_id, condition and response, in any format that `fit` reads.
    """
    from refcal_bayes.measures.descriptions import score_spreads
    from refcal_bayes.reporting.console import say, show_tables
    from refcal_bayes.reporting.design_tables import spreads_table

    table = rb.score(responses, out, **options)
    names = list(table.attrs["settings"]["metrics"])
    edited = table[table["family"] != "baseline"]
    show_tables([spreads_table(score_spreads(edited.assign(condition=_with_one_pool(edited["condition"])), names))])
    outcome = next(name for name in ("correct", "f1", "rouge_l", names[0]) if name in names)
    say(f"Wrote {out}. Next: refcal-bayes fit {out}" + f" --outcome {outcome}" * (outcome != "correct"))


COMMANDS = [make_references, collect, score]
