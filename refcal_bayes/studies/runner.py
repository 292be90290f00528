"""Runs many fits in parallel, and remembers each result so that an interrupted study resumes."""

import hashlib
import io
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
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
from refcal_bayes.studies.scheduler import on_cluster

_KEY_LENGTH = 24
_SAFE_PATH = "PYTHONSAFEPATH"


class Task(Protocol):
    """An immutable record whose `repr` determines its result, the seed included."""

    def run(self) -> pd.DataFrame: ...


@dataclass(frozen=True)
class Table:
    """A frame inside a task, whose `repr` is a digest of all its contents."""

    digest: str
    frame: pd.DataFrame = field(repr=False, compare=False)

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Table:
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

    def __post_init__(self) -> None:
        if self.jobs and self.scheduler:
            raise InputError("A scheduler's own workers run the fits, so leave out --jobs.")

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

    def forget(self) -> None:
        """Remove the finished fits from the store, and the store if that empties it."""
        if self.store:
            for path in Path(self.store).glob(f"{'[0-9a-f]' * _KEY_LENGTH}.json"):
                path.unlink()
            with suppress(OSError):
                Path(self.store).rmdir()

    def _execute(self, waiting: list[tuple[int, Task]]) -> Iterator[tuple[int, str]]:
        if self.scheduler:
            yield from on_cluster(self.scheduler, _run_one, waiting)
            return
        jobs = min(self.jobs or joblib.cpu_count(), len(waiting))
        parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)
        with warnings.catch_warnings(), _working_folder_off_the_path():
            # joblib renews a worker whose memory has grown, as it does after a larger fit. No task is lost.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            yield from parallel(joblib.delayed(_run_one)(*pair) for pair in waiting)


LOCAL = Runner()


def task_seed(seed: int, *names: object) -> int:
    """A seed that depends on what the task is, and not on which other tasks are run."""
    return int.from_bytes(hashlib.sha256(repr((seed, *names)).encode()).digest()[:7])


@contextmanager
def _working_folder_off_the_path() -> Iterator[None]:
    """For the workers that start meanwhile, which would else take a user's `random.py` for Python's."""
    was_set = _SAFE_PATH in os.environ
    os.environ.setdefault(_SAFE_PATH, "1")
    try:
        yield
    finally:
        if not was_set:
            os.environ.pop(_SAFE_PATH, None)


def _run_one(index: int, task: Task) -> tuple[int, str]:
    return index, task.run().to_json(orient="table", index=False, double_precision=15)


def _key(task: Task) -> str:
    return hashlib.sha256(_code_fingerprint() + repr(task).encode()).hexdigest()[:_KEY_LENGTH]


@cache
def _code_fingerprint() -> bytes:
    """Results from other code are not resumed."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()
