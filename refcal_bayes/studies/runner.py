"""Runs many fits in parallel, and remembers each result so that an interrupted study resumes."""

import hashlib
import io
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Protocol

import joblib
import pandas as pd

from refcal_bayes.errors import InputError
from refcal_bayes.files import replacing
from refcal_bayes.progress import Progress, silent

_CONNECT_SECONDS = 15


class Task(Protocol):
    """An immutable record whose `repr` determines its result, the seed included."""

    def run(self) -> pd.DataFrame: ...


@dataclass(frozen=True)
class Table:
    """A frame inside a task, whose `repr` is a digest of all its contents."""

    digest: str
    frame: pd.DataFrame = field(repr=False, compare=False)

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Table":
        return cls(hashlib.sha256(pd.util.hash_pandas_object(frame).to_numpy().tobytes()).hexdigest(), frame)


@dataclass(frozen=True)
class Runner:
    """Where fits run: in `jobs` local processes (one a core by default), or on a Dask `scheduler`.

    With a `store` folder, finished fits are kept there and not run again.
    """

    jobs: int | None = None
    scheduler: str | None = None
    store: str | PathLike[str] | None = None
    progress: Progress = silent

    def run(self, stage: str, tasks: Sequence[Task]) -> list[pd.DataFrame]:
        """The results in the tasks' order, the same however they were scheduled."""
        paths = [Path(self.store, f"{_key(task)}.json") if self.store else None for task in tasks]
        done = {index: path.read_text("utf-8") for index, path in enumerate(paths) if path and path.is_file()}
        self.progress(stage, len(done) / max(len(tasks), 1))
        waiting = [(index, task) for index, task in enumerate(tasks) if index not in done]
        for index, result in self._execute(waiting) if waiting else ():
            done[index] = result
            if path := paths[index]:
                with replacing(path) as whole:
                    whole.write_text(result, "utf-8")
            self.progress(stage, len(done) / len(tasks))
        return [pd.read_json(io.StringIO(done[index]), orient="table") for index in range(len(tasks))]

    def _execute(self, waiting: list[tuple[int, Task]]) -> Iterator[tuple[int, str]]:
        if self.scheduler:
            yield from _on_cluster(self.scheduler, waiting)
            return
        jobs = min(self.jobs or joblib.cpu_count(), len(waiting))
        parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)
        with warnings.catch_warnings():
            # joblib renews a worker whose memory has grown, as it does after a larger fit. No task is lost.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            yield from parallel(joblib.delayed(_run_one)(*pair) for pair in waiting)


LOCAL = Runner()


def task_seed(seed: int, *names: object) -> int:
    """A seed that depends on what the task is, and not on which other tasks are run."""
    return int.from_bytes(hashlib.sha256(repr((seed, *names)).encode()).digest()[:7])


def _on_cluster(address: str, waiting: list[tuple[int, Task]]) -> Iterator[tuple[int, str]]:
    """The scheduler hands a dead worker's tasks to another, and their seeds make the results the same."""
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise InputError('A scheduler needs Dask. In a clone of refcal-bayes, run: pip install ".[dask]"') from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        futures = [client.submit(_run_one, *pair, pure=False) for pair in waiting]
        for future in as_completed(futures, loop=client.loop):
            yield future.result()


def _run_one(index: int, task: Task) -> tuple[int, str]:
    return index, task.run().to_json(orient="table", index=False, double_precision=15)


def _key(task: Task) -> str:
    return hashlib.sha256(_code_fingerprint() + repr(task).encode()).hexdigest()[:24]


@cache
def _code_fingerprint() -> bytes:
    """Results from other code are not resumed."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()
