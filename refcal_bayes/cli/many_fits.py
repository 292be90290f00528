"""What the commands that take many fits share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import refcal_bayes as rb
from refcal_bayes.cli import common

RESUME_FOLDER = ".resume"

runner_options = common.combined(
    click.option("--jobs", type=click.IntRange(1), help="Fits to run at once.  [default: one a core]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run the fits on this Dask scheduler instead."),
)


@contextmanager
def running(out: Path, files: Iterable[str], jobs: int | None, scheduler: str | None) -> Iterator[Any]:
    """A runner, once it is sure that these `files` can be written at the end."""
    from refcal_bayes.files import staging
    from refcal_bayes.reporting.console import progress_display
    from refcal_bayes.reporting.ownership import refuse_foreign

    refuse_foreign(out / name for name in files)
    with staging(out):
        pass
    with progress_display() as progress:
        yield rb.Runner(jobs=jobs, scheduler=scheduler, store=out / RESUME_FOLDER, progress=progress)


def publish(out: Path, tables: dict[str, Any], figures: dict[str, Any], shown: list[Any], as_json: bool) -> None:
    from refcal_bayes.files import staging, write_csv
    from refcal_bayes.reporting import console
    from refcal_bayes.reporting.figures.rendering import saving_figures
    from refcal_bayes.reporting.ownership import install

    with staging(out) as scratch:
        for name, table in tables.items():
            write_csv(table, scratch / f"{name}.csv")
        with saving_figures(scratch) as save_figure:
            for name, figure in figures.items():
                save_figure(figure, name, ["png"])
        install(scratch, out)
    if as_json:
        common.print_json(**tables)
    else:
        console.show_tables(shown)
        console.say(f"The tables and the figure are in {out}.")
