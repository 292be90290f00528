"""Times each command, its Python function and the script that a user would write instead, in one run.

    python benchmarks/run.py [fits] [scaling] [questions] [rivals] [pymc] [--earlier FOLDER]

Without names it runs all five parts. `pymc` takes two hours, and the others half an hour together.
With the folder of an earlier version's code, that is timed too, on the fits and on `sensitivity`.
The inputs are simulated afresh, from a seed that changes with the day. Needs a POSIX system.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from datetime import date
from pathlib import Path

HERE = Path(__file__).resolve().parent
COMMAND = ["-m", "refcal_bayes"]
SAMPLER = ["--chains", 4, "--tune", 400, "--draws", 500]
TRACKS = ("doses-persistent", "doses-walk", "doses-stopping")
seconds, megabytes = {}, {}


def timed(label, *arguments, repeats=1, allowed=(0,), **environment):
    """This process stays small, because a child starts out with its parent's memory."""
    for _ in range(repeats):
        start, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        _, status, usage = os.wait4(subprocess.Popen(command, env=os.environ | environment, **quiet).pid, 0)
        seconds[label] = min(time.perf_counter() - start, seconds.get(label, float("inf")))
    megabytes[label], status = usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status)
    remark = "" if status in allowed else f"  ENDED WITH STATUS {status}"
    print(f"{label:<52} {seconds[label]:8.2f} s {megabytes[label]:6.0f} MB{remark}", flush=True)


def ratio(first, second):
    print(f"{first + ' / ' + second:<72} {seconds[first] / seconds[second]:6.2f}", end="")
    print(f"   memory {megabytes[first] / megabytes[second]:5.2f}", flush=True)


def beside_earlier(label, command, source, *options, earlier_source=None, **keywords):
    timed(label, *COMMAND, command, source, *options, **keywords)
    if earlier:
        own = ["-o", "earlier"] if command == "fit" else []
        options = [option for option in options if not str(option).startswith("--stops")]  # 0.2.0 needs no telling
        keywords |= {"PYTHONPATH": earlier, "allowed": (0, 3)}
        timed(f"earlier {label}", *COMMAND, command, earlier_source or source, *options, *own, **keywords)
        ratio(f"earlier {label}", label)


def fit(name, *options, compared=False):
    label, arguments = f"fit, {name}", [f"{name}.csv", "-o", name, *options]
    beside_earlier(label, "fit", *arguments) if compared else timed(label, *COMMAND, "fit", *arguments)
    with Path(name, "estimates.csv").open(encoding="utf-8") as file:
        ess = sorted(float(row["ess"]) for row in csv.DictReader(file) if row["ess"])
    least, median = (value / seconds[label] for value in (ess[0], ess[len(ess) // 2]))
    size = Path(name, "posterior.nc").stat().st_size / 1e6
    print(f"  effective draws a second: least {least:.0f}, median {median:.0f}; posterior.nc {size:.1f} MB")


def fits():
    cold = str(Path("cold").resolve())
    caches = {"NUMBA_CACHE_DIR": cold, "PYTENSOR_FLAGS": f"base_compiledir={cold}", "XDG_CACHE_HOME": cold}
    os.environ.update(caches)
    beside_earlier("first fit, small", "fit", "small.csv", "-o", "small")
    beside_earlier("fit, small", "fit", "small.csv", "-o", "small", repeats=2)
    timed("one-parameter PyMC", HERE / "one_parameter.py", repeats=3)
    ratio("fit, small", "one-parameter PyMC")
    for name, *options in (["drift", "--outcome", "rouge_l"], ["prompts"], ["doses-walk"]):  # each compiles a kernel
        quick = ["--chains", 1, "--tune", 10, "--draws", 10, "-o", "quick"]
        timed(f"warming up, {name}", *COMMAND, "fit", f"{name}.csv", *options, *quick, allowed=(0, 3))
    for name in ("prompts", *TRACKS, "tenfold", "published"):
        fit(name, *["--stops=all"] * (name == "doses-stopping"), compared=True)
    fit("drift", "--outcome", "rouge_l")
    fit("lean", "--sampled")


def scaling():
    for name in ("published", "models", "formats"):
        fit(name)
        ratio(f"fit, {name}", "fit, published")


def questions():
    for name in ("small", "published", "tenfold"):
        timed(f"report, {name}", *COMMAND, "report", f"{name}.csv", "-o", "bootstrap")
        timed(f"report of a saved fit, {name}", *COMMAND, "report", name)
        timed(f"plot, {name}", *COMMAND, "plot", name, "beyond_format")
        timed(f"plan, {name}", *COMMAND, "plan", name, "--effect", 0.01)
        timed(f"loading, {name}", "-c", f"import xarray; xarray.load_datatree('{name}/posterior.nc')", repeats=2)
        timed(f"compare, {name}", *COMMAND, "compare", name, "--models", "simulated_1,simulated_2", repeats=2)
        timed(f"explain, {name}", *COMMAND, "explain", name, "--item", 1, repeats=2)
        timed(f"gate, {name}", *COMMAND, "gate", name, "--margin", 0.05, allowed=(0, 4, 5))
        ratio(f"compare, {name}", f"loading, {name}")
        ratio(f"explain, {name}", f"loading, {name}")
    timed("simulate, published", *COMMAND, "simulate", "--scenario", "published", "-o", "simulated.csv")
    timed("sensitivity, small", *COMMAND, "sensitivity", "small")
    beside_earlier("sensitivity, published", "sensitivity", "published", earlier_source="earlier")
    ratio("sensitivity, published", "fit, published")


def rivals():
    timed("pandas groupby", HERE / "pandas_bootstrap.py", "published.csv", 2000)
    ratio("pandas groupby", "report, published")
    timed("report, single", *COMMAND, "report", "single.csv", "-o", "bootstrap")
    timed("evalstats", HERE / "evalstats_compare.py", "single.csv", 2000)
    ratio("evalstats", "report, single")
    timed("score", *COMMAND, "score", "responses.jsonl", "-o", "scores.csv")
    timed("plain scoring loop", HERE / "plain_scores.py", "responses.jsonl")
    ratio("plain scoring loop", "score")
    for name in ("numbers", "expressions"):
        grading = ["--correct", "answer", "--metrics", "jaccard"]
        timed(f"grade {name}", *COMMAND, "score", f"{name}.jsonl", "-o", f"{name}.csv", *grading)
        timed(f"math-verify, {name}", HERE / "plain_grades.py", f"{name}.jsonl")
        ratio(f"math-verify, {name}", f"grade {name}")
    timed("make-references", *COMMAND, "make-references", "items.jsonl", "-o", "prompts.jsonl")
    place = ["--model", "m", "--benchmark", "b", "--prompts", "prompts.jsonl"]
    timed("collect", *COMMAND, "collect", *place, "-o", "collected.csv", "log.jsonl")
    timed("import click", "-c", "import click", repeats=10)
    for label, *arguments in (["--help", "--help"], ["usage error", "fit", "--sed", 1]):
        timed(label, *COMMAND, *arguments, repeats=10, allowed=(0, 2))
        ratio(label, "import click")
    subprocess.run([sys.executable, HERE / "functions.py", "."], check=True)


def pymc():
    for name in ("published", "second", "third"):
        fit(name, *SAMPLER)
        timed(f"hand-written PyMC, {name}", HERE / "plain_pymc.py", f"{name}.csv", *SAMPLER[1::2])
        ratio(f"hand-written PyMC, {name}", f"fit, {name}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (fits, scaling, questions, rivals, pymc)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", choices=[*parts])
    parser.add_argument("--earlier", metavar="FOLDER", type=os.path.abspath)
    given = parser.parse_args()
    wanted, earlier = set(given.parts or parts), given.earlier
    wanted |= {"questions"} if "rivals" in wanted else set()  # each needs the results of the one before
    wanted |= {"fits"} if "questions" in wanted else set()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        subprocess.run([sys.executable, HERE / "inputs.py", ".", str(date.today().toordinal())], check=True)
        for name in filter(wanted.__contains__, parts):
            parts[name]()
