"""A second process, for work that holds the interpreter's lock, as rendering a figure does.

Only a command starts it. It takes the jobs that it gets to first, and the caller does the rest.
"""

import atexit
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from typing import Any, cast

_PIPE_BYTES = 2**20  # a whole figure, since each further read waits for the lock


class _Helper:
    def __init__(self, module: str) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pipesize=_PIPE_BYTES,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        atexit.register(self._process.kill)
        self.queue = ThreadPoolExecutor(1)
        self.queue.submit(self.run, partial(_import, module))

    def run(self, job: Callable[[], Any]) -> Any:
        self._process.stdin.write(pickle.dumps(job))
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)


_helper: _Helper | None = None


def start_helper(module: str) -> None:
    """Call this early, so that the `module` which its jobs need is imported by the time they come."""
    global _helper
    if _helper is None and (os.process_cpu_count() or 1) > 1:
        _helper = _Helper(module)


def offered[Result](job: Callable[[], Result]) -> Callable[[], Result]:
    """What to call for the job's result. The helper takes jobs in order, so ask for the last one first.

    A job must write no file. One that fails there is run again here, where its error can be seen.
    """
    if _helper is None:
        return job
    future = _helper.queue.submit(_helper.run, job)
    return lambda: job() if future.cancel() or future.exception() else cast(Result, future.result())


def _import(module: str) -> None:
    import_module(module)


if __name__ == "__main__":
    results, sys.stdout = sys.stdout.buffer, sys.stderr
    while True:  # until the input ends with the command
        results.write(pickle.dumps(pickle.load(sys.stdin.buffer)()))
        results.flush()
