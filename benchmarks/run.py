"""Times each command, its Python function and the script that a user would write instead, in one run.

    python benchmarks/run.py [--baseline SCRIPT]

SCRIPT is a hand-written PyMC model, called as `python SCRIPT OUTCOMES CHAINS TUNE DRAWS`.
The inputs are simulated afresh, from a seed that changes with the day. Needs a POSIX system.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from datetime import date
from pathlib import Path

import refcal_bayes as rb

COMMAND = [sys.executable, "-m", "refcal_bayes"]
SAMPLER = {"chains": 4, "tune": 400, "draws": 500}


def timed(label, *command):
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{label} ended with status {os.waitstatus_to_exitcode(status)}")
    print(f"{label:<44} {seconds:7.2f} s {usage.ru_maxrss / 1024:7.0f} MB", flush=True)
    return seconds


def timed_call(label, function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    print(f"{label:<44} {time.perf_counter() - start:7.2f} s", flush=True)


def main(baseline, folder):
    seed, here = date.today().toordinal(), Path(__file__).parent
    small, published, results = folder / "small.csv", folder / "published.csv", folder / "results"
    for table, *shape in ((small, "--models", 3, "--benchmarks", 1), (published, "--scenario", "published")):
        timed(f"simulate {table.stem}", *COMMAND, "simulate", "-o", table, "--seed", seed, *shape)
    timed("fit, 3,000 rows, compiling if it must", *COMMAND, "fit", small, "-o", results)
    timed("fit, 3,000 rows", *COMMAND, "fit", small, "-o", results)

    settings = [part for name, value in SAMPLER.items() for part in (f"--{name}", value)]
    fit = timed("fit, published shape", *COMMAND, "fit", published, "-o", results, *settings)
    print(f"posterior.nc: {(results / 'posterior.nc').stat().st_size / 1e6:.0f} MB")
    report = timed("report, bootstrap", *COMMAND, "report", published, "-o", folder / "bootstrap")
    groupby = timed("pandas groupby bootstrap", sys.executable, here / "pandas_bootstrap.py", published, 2000)
    timed("report, saved fit", *COMMAND, "report", results)
    timed("plot, one figure", *COMMAND, "plot", results, "beyond_format")
    timed("compare", *COMMAND, "compare", results, "--models", "simulated_1,simulated_2")
    timed("explain", *COMMAND, "explain", results, "--item", "1")
    timed("plan", *COMMAND, "plan", results, "--effect", 0.01, "-o", folder / "plan")
    timed("--help", *COMMAND, "--help")
    sensitivity = timed("sensitivity", *COMMAND, "sensitivity", results)
    plain = baseline and timed("hand-written PyMC", sys.executable, baseline, published, *SAMPLER.values())

    # Last, because a child process starts out with its parent's memory.
    rb.fit(small)
    saved = rb.load(results)
    timed_call("rb.fit, 3,000 rows", lambda: rb.fit(small).checks)
    timed_call("rb.report, published shape", lambda: rb.report(published).estimates)
    timed_call("rb.load", rb.load, results)
    timed_call("rb.compare", rb.compare, saved, models=["simulated_1", "simulated_2"])
    timed_call("rb.explain", rb.explain, saved, "1")

    print(f"\nreport is {groupby / report:.1f} times as fast as pandas groupby")
    print(f"sensitivity costs {sensitivity / fit:.1f} fits")
    if plain:
        print(f"fit is {plain / fit:.1f} times as fast as hand-written PyMC")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--baseline", metavar="SCRIPT", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().baseline, Path(scratch))
