"""Terminal output. Results go to standard output, and progress and warnings to standard error."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from rich import box
from rich.console import Console
from rich.progress import BarColumn, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar
from rich.table import Table
from rich.text import Text

from refcal_bayes.errors import printable
from refcal_bayes.measures.readings import FAULTS
from refcal_bayes.progress import Progress
from refcal_bayes.reporting.wording import failure_notice

_STYLES = {
    **dict.fromkeys([*FAULTS, "exceeded", "fail"], "bold red"),
    **dict.fromkeys(["warn", "inconclusive", "unjudgeable"], "yellow"),
    "pass": "green",
    "unavailable": "dim",
}
_PIPE_WIDTH = 120
_HEADING_WIDTH = 12


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    numeric: Sequence[int] = ()  # the columns to align right
    note: str = ""

    def cut_to(self, most: int, urgency: Callable[[list[str]], int]) -> TextTable:
        """For the terminal: the most urgent rows, in their order."""
        if len(self.rows) <= most:
            return self
        kept = sorted(sorted(range(len(self.rows)), key=lambda index: -urgency(self.rows[index]))[:most])
        title = f"{self.title} (the {most} most urgent of {len(self.rows)} rows; --json gives all)"
        return replace(self, title=title, rows=[self.rows[index] for index in kept])

    def after(self, failed_checks: Sequence[str]) -> TextTable:
        """A table travels without its report, so it says itself that a check failed."""
        if not failed_checks:
            return self
        return replace(self, title=f"CHECK FAILED. {self.title}", note=f"{failure_notice(failed_checks)} {self.note}")


def _console(stderr: bool = False) -> Console:
    """Users' names pass through here, so nothing is read as markup."""
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, _PIPE_WIDTH)
    return console


def say(text: str = "", style: str = "", stderr: bool = False) -> None:
    _console(stderr).print(Text(printable(text), style))


def show_tables(tables: Iterable[TextTable], notes: bool = True) -> None:
    """On a narrow terminal, an interval goes below its estimate."""
    is_narrow = _console().width < _PIPE_WIDTH
    for table in tables:
        grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for index, name in enumerate(table.header):
            numeric = index in table.numeric
            heading = textwrap.fill(printable(name), _HEADING_WIDTH, break_long_words=False)
            grid.add_column(Text(heading), justify="right" if numeric else "left", no_wrap=numeric, overflow="fold")
        for row in table.rows:
            grid.add_row(*(Text(_laid_out(cell, is_narrow), _STYLES.get(cell, "")) for cell in row))
        say(table.title, "bold")
        if table.rows:
            _console().print(grid)
        if notes and table.note:
            say(table.note, "dim")
        say()


def _laid_out(cell: str, is_narrow: bool) -> str:
    return re.sub(r"(?<=\d) (?=\[[−\d])", "\n", printable(cell)) if is_narrow else printable(cell)


def show_list(rows: Iterable[tuple[str, ...]], stderr: bool = False) -> None:
    grid = Table.grid(padding=(0, 2))
    for *labels, text in rows:
        grid.add_row(
            *(Text(label, _STYLES.get(label, "bold")) for label in labels), Text(printable(text), overflow="fold")
        )
    _console(stderr).print(grid)
    say(stderr=stderr)


@contextmanager
def progress_display() -> Iterator[Progress]:
    """A live bar on a terminal, and otherwise one line a stage."""
    console, stages = _console(stderr=True), [""]
    text, counts = (TextColumn(template, markup=False) for template in ("{task.description}", "{task.fields[counts]}"))
    columns = SpinnerColumn(), text, BarColumn(), counts, TimeElapsedColumn()
    bar = Bar(*columns, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False)

    def report(message: str, done: float | None) -> None:
        stage, _, counts = message.partition("\t")
        if stage != stages[-1]:
            stages.append(stage)
            bar.start()  # only now, so that a question before the first stage is not drawn over
            for task in bar.task_ids:
                bar.remove_task(task)
            bar.add_task(printable(stage), total=None if done is None else 1, counts="")
            if not console.is_terminal:
                say(f"{stage}...", stderr=True)
        bar.update(bar.task_ids[0], completed=done, counts=counts)

    try:
        yield report
    finally:
        bar.stop()
