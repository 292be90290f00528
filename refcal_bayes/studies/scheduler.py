"""Runs calls on a Dask scheduler, which hands a dead worker's share to another."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from refcal_bayes.errors import InputError

CONNECT_SECONDS = 15
WORKER_SECONDS = 60  # a batch system can take a while to start or renew them
_POLL_SECONDS = 0.1


def on_cluster[Result](
    address: str, function: Callable[..., Result], calls: Sequence[tuple[Any, ...]]
) -> Iterator[Result]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError('A scheduler needs Dask. In a clone of refcal-bayes, run: pip install ".[dask]"') from error
    with _quiet("distributed"):
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
        with client:
            try:
                pending = {client.submit(function, *call, pure=False) for call in calls}
                staffed = time.monotonic()
                while pending:
                    time.sleep(_POLL_SECONDS)
                    done = {future for future in pending if future.done()}
                    yield from (future.result() for future in done)
                    if (pending := pending - done) and _has_workers(client):
                        staffed = time.monotonic()
                    elif pending and time.monotonic() - staffed > WORKER_SECONDS:
                        raise InputError(
                            f"The Dask scheduler at {address} has no workers. Start some, and run this again."
                        )
            except (CancelledError, OSError, KilledWorker) as error:
                what = "keeps losing its workers" if isinstance(error, KilledWorker) else "has gone away"
                raise InputError(f"The Dask scheduler at {address} {what}. See to it, and run this again.") from error


def _has_workers(client: Any) -> bool:
    if client.status != "running":
        raise ConnectionError
    return bool(client.nthreads())


@contextmanager
def _quiet(library: str) -> Iterator[None]:
    """Dask logs a traceback for each broken connection, which would bury our own line."""
    logger = logging.getLogger(library)
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        logger.setLevel(level)
