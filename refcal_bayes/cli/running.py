"""`run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import refcal_bayes as rb
from refcal_bayes.cli import common, fitting, gathering

if TYPE_CHECKING:
    from refcal_bayes.running.campaign import Preview


@click.command()
@click.argument("items", type=common.PATH)
@click.option("--model", "model", metavar="NAME", multiple=True, help="A model at the endpoint. Repeat it for more.")
@click.option("--out", "-o", metavar="DIR", type=common.PATH, default="results", show_default=True)
@click.option("--temperature", type=float, help="[default: the provider's]")
@click.option("--max-tokens", type=int, help="The most tokens of a reply.  [default: the provider's]")
@click.option("--concurrency", type=int, help="Calls at once.  [default: 8]")
@click.option("--timeout", type=float, help="Seconds to wait for a reply.  [default: 600]")
@click.option("--width", type=float, help="Stop a model once its headline intervals are this narrow, such as 0.05.")
@click.option("--budget", type=int, help="The most calls, over all models.")
@click.option("--grader", help="answer, exact, contains, f1, rouge_l, tests, evalplus or FILE.py:FUNCTION.")
@click.option("--test-seconds", default=5, show_default=True, help="Processor time for the tests of one reply's code.")
@gathering.reference_options
@gathering.prompt_options
@click.option("--missing", type=click.Choice(["wrong", "random"]), help="What the calls that failed are.")
@common.names_option("--harmless", "Formats that you vouch for, though they change the answers.")
@click.option("--benchmark", metavar="NAME", help="The items' name in the results.  [default: the file's]")
@click.option("--spec", metavar="FILE", type=common.PATH, help="Priors and settings of the fit, in TOML.")
@click.option("--dry-run", is_flag=True, help="Only say what would be called.")
@common.as_json
def run(items: Path, out: Path, yes: bool, dry_run: bool, as_json: bool, template: Any, **options: Any) -> None:
    """Make the prompts, call the models, grade the replies, fit and report.

    It first shows the cost and one prompt, and asks. After any interruption, the same command goes on.
    """
    from refcal_bayes.reporting import console, terminal

    def confirm(preview: Preview) -> bool:
        console.say(_described(preview, bool(options["width"] or preview.editor_calls)), stderr=as_json)
        if dry_run or yes or not any(preview.calls.values()):
            return not dry_run
        return gathering.is_agreed()

    with console.progress_display() as progress:
        text = gathering.text_of(template)
        result = rb.run(items, out=out, template=text, confirm=confirm, progress=progress, **options)
    if result is not None:
        terminal.show_design(result.study, stderr=as_json)
        fitting.finish(result, out, as_json)


def _described(preview: Preview, may_stop: bool) -> str:
    logged = f" The log has {preview.logged:,} replies already." * bool(preview.logged)
    if not (total := sum(preview.calls.values())):
        return f"No calls are needed.{logged}\n"
    by_model = ", ".join(f"{count:,} to {model}" for model, count in preview.calls.items())
    editing = f" First come at most {preview.editor_calls:,} calls to the editor." * bool(preview.editor_calls)
    return (
        f"The first prompt is:\n\n{gathering.shown_prompt(preview.prompt)}\n\n"
        f"This makes {'at most ' * may_stop}{total:,} calls ({by_model}), with about {preview.input_tokens:,} "
        f"tokens of input. The replies' tokens come on top.{editing}{logged}\n"
    )


COMMANDS = [run]
