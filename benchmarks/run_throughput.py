"""The calls a second that `run` makes, against a server on loopback whose replies take a second.

python benchmarks/run_throughput.py
"""

import sys
import tempfile
import time
from multiprocessing import Process, Queue
from pathlib import Path

import refcal_bayes as rb

sys.path.append(str(Path(__file__).parents[1] / "tests" / "running"))
from stand_in import StandIn, sums

CONCURRENCY, ITEMS = 64, 303


def serve(address):
    with StandIn(seconds=1) as server:
        address.put(server.url)
        time.sleep(3600)


if __name__ == "__main__":
    address, times = Queue(), []
    Process(target=serve, args=(address,), daemon=True).start()

    def note(stage, done):
        times.extend([time.perf_counter()] * stage.startswith("Calling"))

    with tempfile.TemporaryDirectory() as folder:
        fit = rb.run(sums(ITEMS), "m", folder, base_url=address.get(), concurrency=CONCURRENCY, progress=note)
    seconds, calls = times[-1] - times[0] + 1, len(fit.study.table) - 1  # the trial call goes alone
    print(f"{calls:,} calls in {seconds:.1f} s: {calls / seconds / CONCURRENCY:.1%} of the ideal")
