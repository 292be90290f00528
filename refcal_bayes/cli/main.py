"""The `refcal-bayes` command."""

import gc
import io
import logging
import os
import signal
import socket
import sys
import threading
import time
import traceback
from types import FrameType
from typing import Any

import click

from refcal_bayes.cli import fitting, gathering, questions, running, studies, validation
from refcal_bayes.cli.common import BAD_INPUT, INTERRUPTED
from refcal_bayes.errors import InputError, printable


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(f"Warning: {printable(record.getMessage())}", err=True)


_WARNINGS = _Warnings()
_SECONDS_TO_CLEAN_UP = 3
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # at the usual 700, searching for garbage takes a sixth of the imports' time


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        logging.getLogger("refcal_bayes").addHandler(_WARNINGS)
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            ctx.exit(BAD_INPUT)
        except MemoryError:
            click.echo("Error: Out of memory. Choose fewer models or benchmarks, or fewer draws.", err=True)
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)


@click.group(
    cls=_Commands,
    commands=[
        command
        for module in (running, fitting, questions, studies, validation, gathering)
        for command in module.COMMANDS
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="refcal-bayes", prog_name="refcal-bayes")
def main() -> None:
    """Did the perturbation do that?

    Separates the failures that a prompt edit adds from those that a resend or a harmless reformat
    would have caused too. Start with `run` if you have items, or `fit` if you have outcomes.
    """


def _interrupt(number: int, frame: FrameType | None) -> None:
    """An exception that unwinds through LLVM's bindings can crash Python. A compiler leaves nothing to clean up."""
    modules = (caller.f_globals.get("__name__", "") for caller, _ in traceback.walk_stack(frame))
    if any(name.startswith(("llvmlite", "numba")) for name in modules):
        os.write(sys.stderr.fileno(), b"Interrupted.\n")
        os._exit(INTERRUPTED)
    raise KeyboardInterrupt


def run() -> None:
    """The program. A compiler can swallow Ctrl-C, hold it up or turn it into an error, so a thread sees it through."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin on the cores that ours need
    listener, alarm = socket.socketpair()
    alarm.setblocking(False)
    signal.set_wakeup_fd(alarm.fileno())
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    interrupted = threading.Event()

    def watch() -> None:
        with alarm:  # held here, so that it stays open for as long as the program runs
            while listener.recv(1) != bytes([signal.SIGINT]):
                pass
            interrupted.set()
            time.sleep(_SECONDS_TO_CLEAN_UP)
            os._exit(INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()
    try:
        main(prog_name="refcal-bayes")
    finally:
        gc.freeze()  # spares the interpreter a last search for garbage, through all that the libraries made
        if interrupted.is_set():
            raise SystemExit(INTERRUPTED)
