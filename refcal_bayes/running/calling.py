"""Makes one model's calls concurrently, and logs each reply as it arrives."""

from collections.abc import Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any

import msgspec

from refcal_bayes.errors import InputError, listed
from refcal_bayes.progress import Progress
from refcal_bayes.running.callers import Caller, Reply
from refcal_bayes.running.log import Call, Log

type Prompts = Mapping[Call, Mapping[str, Any]]

_PERSISTENT = 10  # errors in a row


def try_one(caller: Caller, log: Log, prompts: Prompts) -> None:
    """So that a wrong key, name or setting costs one call."""
    call, row = next(iter(prompts.items()))
    reply = caller.ask(row["prompt"])
    if reply.error:
        raise InputError(f"The trial call to {listed([call.model])} failed, so no more were made. {reply.error}")
    if reply.is_truncated and not str(reply.response).strip():
        raise InputError(f"{listed([call.model])} used all its tokens before it answered. Raise --max-tokens.")
    log.append(call, row["prompt_hash"], caller.fingerprint, reply)


def call_all(caller: Caller, log: Log, prompts: Prompts, progress: Progress) -> None:
    """In their order. A call that failed in an earlier run may always fail, so it goes last and stops nothing."""
    failed_before = {call for call in prompts if call in log.entries}
    queue = iter(sorted(prompts, key=failed_before.__contains__))
    fingerprint = caller.fingerprint

    def ask(call: Call) -> tuple[Call, Reply]:
        reply = caller.ask(prompts[call]["prompt"])
        log.append(call, prompts[call]["prompt_hash"], fingerprint, reply)
        return call, msgspec.structs.replace(reply, response=None)

    finished = errors = errors_in_a_row = tokens = 0
    in_flight: set[Future[tuple[Call, Reply]]] = set()
    with ThreadPoolExecutor(caller.concurrency) as pool:  # on the way out, it waits for the replies that are paid for
        while in_flight := in_flight | {
            pool.submit(ask, call) for call in islice(queue, caller.concurrency - len(in_flight))
        }:
            done, in_flight = wait(in_flight, return_when=FIRST_COMPLETED)
            for call, reply in map(Future.result, done):
                finished, errors = finished + 1, errors + bool(reply.error)
                tokens += reply.input_tokens + reply.output_tokens
                errors_in_a_row = errors_in_a_row + 1 if reply.error and call not in failed_before else 0
                if errors_in_a_row >= _PERSISTENT:
                    raise InputError(
                        f"{_PERSISTENT} calls in a row to {listed([call.model])} failed, so the run stopped. The same "
                        f"command will go on from here. The last error was: {reply.error}"
                    )
            counts = f"{finished:,} of {len(prompts):,} calls, {tokens:,} tokens" + f", {errors:,} errors" * bool(
                errors
            )
            progress(f"Calling {call.model}\t{counts}", finished / len(prompts))
