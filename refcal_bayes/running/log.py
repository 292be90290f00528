"""The log of replies. It only grows, and all else that a run writes follows from it."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, NamedTuple

import msgspec
from filelock import FileLock, Timeout

from refcal_bayes.errors import InputError
from refcal_bayes.running.callers import Reply

FILE_NAME = "replies.jsonl"


class Call(NamedTuple):
    model: str
    item_id: str
    condition: str
    identifier: str = ""  # the arm


class Entry(NamedTuple):
    """What is kept in memory of a call's last line. The response stays on disk."""

    prompt_hash: str
    settings: str
    reply: Reply  # with an empty response, if it has one
    is_empty: bool
    offset: int


class Log:
    def __init__(self, path: Path, file: IO[bytes] | None) -> None:
        self.path, self._file, self._lock = path, file, threading.Lock()
        self.entries: dict[Call, Entry] = {}
        self._end = self._read_all() if path.exists() else 0

    def is_answered(self, call: Call) -> bool:
        return call in self.entries and self.entries[call].reply.error is None

    def append(self, call: Call, prompt_hash: str, settings: str, reply: Reply) -> None:
        assert self._file is not None
        record = call._asdict() | {"prompt_hash": prompt_hash, "settings": settings}
        record |= {"time": datetime.now(UTC).isoformat(timespec="seconds")} | msgspec.to_builtins(reply)
        line = memoryview(json.dumps(record).encode() + b"\n")
        with self._lock:
            try:
                # This also drops a line that a kill or a full disk cut short.
                self._file.truncate(self._end)
                rest = line
                while rest:
                    rest = rest[self._file.write(rest) :]
            except OSError as error:
                raise InputError(
                    f"Cannot write to {self.path}: {error.strerror}. The same command will go on."
                ) from error
            self.entries[call] = _entry(prompt_hash, settings, reply, self._end)
            self._end += len(line)

    def responses(self, calls: list[Call]) -> Iterator[str | None]:
        with self.path.open("rb") as file:
            for call in calls:
                if self.is_answered(call):
                    file.seek(self.entries[call].offset)
                    yield json.loads(file.readline())["response"]
                else:
                    yield None

    def _read_all(self) -> int:
        offset = 0
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n") and b'{"model": '.startswith(line[:10]):
                    break
                try:
                    record = json.loads(line)
                    reply, call = msgspec.convert(record, Reply), Call(*(record[name] for name in Call._fields))
                    if (reply.response is None) == (reply.error is None):
                        raise ValueError
                    self.entries[call] = _entry(record["prompt_hash"], record["settings"], reply, offset)
                except ValueError, KeyError, TypeError, msgspec.ValidationError:
                    raise InputError(
                        f"Line {number} of {self.path} was not written by `run`, or is damaged. Remove that line, or "
                        "choose another folder."
                    ) from None
                offset += len(line)
        return offset


def _entry(prompt_hash: str, settings: str, reply: Reply, offset: int) -> Entry:
    is_empty = reply.response is not None and not reply.response.strip()
    return Entry(
        prompt_hash, settings, msgspec.structs.replace(reply, response=reply.response and ""), is_empty, offset
    )


@contextmanager
def writable_log(path: Path) -> Iterator[Log]:
    """The system lets go of the lock however the process ends."""
    folder = path.parent
    lock = FileLock(folder / f".{path.name}.lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
        file = path.open("ab", buffering=0)
    except Timeout:
        raise InputError(f"Another run is using {folder}. Wait for it, or choose another folder.") from None
    except OSError as error:
        lock.release()
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
    try:
        with file:
            yield Log(path, file)
    finally:
        lock.release()
