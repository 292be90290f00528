"""Runs a program's tests under bubblewrap. This is the only place where generated code is run."""

import errno
import json
import secrets
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

_MOST_BYTES = 2**30  # of memory
_MOST_OUTPUT = 2**16  # written past `print`, whose output is discarded
_WAITING = 4  # times the processor's limit, for code that sleeps, or a machine that is busy
_STARTED = "<started>"
_OUT_OF_TIME = (128 + 24, 128 + 9, -9)  # SIGXCPU or SIGKILL for the program, or our SIGKILL for bubblewrap
_FORBIDDEN_CALLS = (
    *("clone", "clone3", "fork", "vfork"),  # a limit on processes does not bind root
    *("shmget", "msgget", "semget", "mq_open", "memfd_create"),  # memory that no limit counts
    *("socket", "unshare", "setns", "mount", "ptrace", "keyctl", "add_key", "request_key"),
    *("io_uring_setup", "bpf", "perf_event_open", "userfaultfd"),
)


class Program(NamedTuple):
    solution: str
    test: str  # it defines `check`, after any helpers of the prompt
    entry_point: str


class Verdict(StrEnum):
    PASSED, FAILED, TIMEOUT, BROKEN = "passed", "failed", "timeout", "broken"


class Trial(NamedTuple):
    verdict: Verdict
    cause: str = ""  # of a broken sandbox


@dataclass(frozen=True)
class Sandbox:
    seconds: int  # of processor time for a program, so that a busy machine does not cause timeouts

    def run(self, program: Program) -> Trial:
        passed = secrets.token_hex()
        job = program._asdict() | {"seconds": self.seconds, "bytes": _MOST_BYTES, "started": _STARTED, "passed": passed}
        try:
            output, is_out_of_time = self._contained(json.dumps(job).encode())
        except (OSError, ImportError, RuntimeError) as error:
            return Trial(Verdict.BROKEN, str(error))
        if _STARTED not in output:
            return Trial(Verdict.BROKEN, output.strip()[-300:] or "it did not start")
        return Trial(Verdict.PASSED if passed in output else Verdict.TIMEOUT if is_out_of_time else Verdict.FAILED)

    def _contained(self, job: bytes) -> tuple[str, bool]:
        """The output, and whether time ran out."""
        if not (bubblewrap := shutil.which("bwrap")):
            raise OSError("the program bwrap was not found")
        with tempfile.TemporaryFile() as rules:
            _write_filter(rules)
            command = [bubblewrap, "--seccomp", str(rules.fileno()), *self._arguments]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            process = subprocess.Popen(command, env={}, pass_fds=[rules.fileno()], **pipes)  # type: ignore[call-overload]
        alarm = threading.Timer(_WAITING * self.seconds, process.kill)
        alarm.start()
        try:
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(job)
            output = process.stdout.read(_MOST_OUTPUT)
            is_flood = len(output) == _MOST_OUTPUT
            is_out_of_time = not is_flood and process.wait() in _OUT_OF_TIME
            return output.decode(errors="replace"), is_out_of_time
        finally:
            alarm.cancel()
            process.kill()
            process.wait()
            process.stdout.close()

    @cached_property
    def _arguments(self) -> list[str]:
        """It sees the system's libraries, Python's standard library and NumPy, and can write nowhere."""
        python, packages = Path(sys.executable).resolve(), Path(np.__file__).parents[1]
        library = Path(sysconfig.get_path("stdlib"))
        shared = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", *library.parent.glob("lib*.so*")]
        arguments = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
        for path in map(str, [*shared, library, python]):
            arguments += ["--ro-bind-try", path, path]
        if (installed := library / "site-packages").is_dir():
            arguments += ["--tmpfs", str(installed), "--remount-ro", str(installed)]
        for name in ("numpy", "numpy.libs"):
            arguments += ["--ro-bind-try", str(packages / name), f"/packages/{name}"]
        variables = {"PYTHONPATH": "/packages", "PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "OPENBLAS_NUM_THREADS": "1"}
        variables |= {"PYTHONHOME": sys.base_prefix, "LD_LIBRARY_PATH": str(library.parent)}
        for name, value in variables.items():
            arguments += ["--setenv", name, value]
        script = Path(__file__).with_name("inside.py").read_text("utf-8")
        return [*arguments, "--remount-ro", "/", "--chdir", "/", str(python), "-S", "-B", "-c", script]


def _write_filter(file: IO[bytes]) -> None:
    import pyseccomp

    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    for call in _FORBIDDEN_CALLS:
        rules.add_rule(pyseccomp.ERRNO(errno.EPERM), call)
    rules.export_bpf(file)
    file.seek(0)
