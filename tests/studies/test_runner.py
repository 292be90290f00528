import json
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import pandas as pd
import pytest
from distributed import Client

import refcal_bayes as rb
from refcal_bayes.studies import scheduler
from refcal_bayes.studies.calibration import SimulatedStudy

QUICK = rb.load_spec(chains=2, draws=200, retries=0, resamples=200)
TASKS = [SimulatedStudy("tiny", number, QUICK) for number in range(10)]


@pytest.fixture(scope="module")
def local():
    return pd.concat(rb.Runner(jobs=1).run("", TASKS))


def test_an_interrupted_run_resumes_where_it_stopped(local, tmp_path):
    def interrupt(stage, done):
        if done >= 0.4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rb.Runner(jobs=1, store=tmp_path, progress=interrupt).run("", TASKS)
    seen = []
    resumed = rb.Runner(jobs=2, store=tmp_path, progress=lambda stage, done: seen.append(done)).run("", TASKS)
    assert (seen[0], len(seen)) == (0.4, 7)
    pd.testing.assert_frame_equal(pd.concat(resumed), local, check_exact=True)


def test_other_settings_are_not_resumed(tmp_path):
    runner = rb.Runner(jobs=1, store=tmp_path)
    first, second = (runner.run("", [SimulatedStudy("tiny", 0, rb.load_spec(QUICK, seed=seed))])[0] for seed in (1, 2))
    assert not first["truth"].equals(second["truth"])


@pytest.fixture
def start(tmp_path):
    with ExitStack() as running:

        def start(role, *arguments):
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1", "--no-dashboard"]
            process = subprocess.Popen(
                [*command, "--dashboard-address", "127.0.0.1:0", *arguments], cwd=tmp_path, stderr=subprocess.DEVNULL
            )
            running.callback(process.wait)
            running.callback(process.kill)
            return process

        yield start


@pytest.fixture
def cluster(start, tmp_path):
    """A scheduler's process and address."""
    process = start("scheduler", "--port", "0", "--scheduler-file", str(contact := tmp_path / "scheduler.json"))
    for _ in range(600):
        if contact.is_file() and contact.stat().st_size:
            break
        time.sleep(0.1)
    return process, json.loads(contact.read_text())["address"]


def test_dask_gives_the_same_numbers_though_a_worker_is_killed(local, start, cluster):
    workers = [start("worker", cluster[1], "--nthreads", "1", "--no-nanny") for _ in range(2)]
    with Client(cluster[1], set_as_default=False) as client:
        client.wait_for_workers(2, timeout=60)

    def kill_midway(stage, done):
        if done >= 0.3:
            workers[0].kill()

    remote = rb.Runner(scheduler=cluster[1], progress=kill_midway).run("", TASKS)
    assert workers[0].wait(5) != 0
    pd.testing.assert_frame_equal(pd.concat(remote), local, check_exact=True)


def test_a_scheduler_without_workers_or_one_that_goes_away_gets_one_line(cluster, monkeypatch, capfd):
    process, address = cluster
    monkeypatch.setattr(scheduler, "CONNECT_SECONDS", 2)
    with monkeypatch.context() as impatient, pytest.raises(rb.InputError, match="has no workers"):
        impatient.setattr(scheduler, "WORKER_SECONDS", 0)
        rb.Runner(scheduler=address).run("", TASKS)
    threading.Timer(1.5, process.kill).start()
    with pytest.raises(rb.InputError, match="has gone away"):
        rb.Runner(scheduler=address).run("", TASKS)
    assert not capfd.readouterr().err


def test_workers_do_not_take_a_users_script_for_a_module(tmp_path):
    (tmp_path / "random.py").write_text("raise SystemExit('my script')")
    script = """
import pandas, types
from refcal_bayes.studies.runner import Runner
Runner(jobs=2).run("", [types.SimpleNamespace(run=lambda: pandas.DataFrame({"a": [1]}))] * 2)"""
    assert subprocess.run([sys.executable, "-P", "-c", script], cwd=tmp_path).returncode == 0
