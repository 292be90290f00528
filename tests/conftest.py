"""A few real fits, shared by many tests."""

import gc
import os
import shutil

import pandas as pd
import pytest
from helpers import HOSTILE, ROOT
from hypothesis import settings

import refcal_bayes as rb

gc.set_threshold(100_000)  # these two as the command does. The workers inherit the second
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def example_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    rb.fit(ROOT / "data" / "example.csv", folder)
    return folder


@pytest.fixture(scope="session")
def example(example_folder):
    return rb.load(example_folder)


@pytest.fixture
def example_copy(example_folder, tmp_path):
    return shutil.copytree(example_folder, tmp_path / "results")


@pytest.fixture(scope="session")
def hostile_folder(tmp_path_factory):
    """Names that are markup, formulas or paths, in a design with a partial edit, domains and gaps."""
    outcomes = rb.simulate("half-applied", models=4, benchmarks=2, items=60, seed=3).outcomes
    outcomes["model"] = outcomes["model"].map({f"simulated_{n + 1}": name for n, name in enumerate(HOSTILE)})
    outcomes["benchmark"] = outcomes["benchmark"].map({"benchmark_1": HOSTILE[0], "benchmark_2": "@b\\{x}~^"})
    outcomes["condition"] = outcomes["condition"].replace({"typos_k3": HOSTILE[0], "fmt_quotes": "-2+3"})
    outcomes["domain"] = pd.Series("=cmd", outcomes.index)
    lacking = (outcomes["model"] == HOSTILE[1]) & (outcomes["benchmark"] == HOSTILE[0])
    folder = tmp_path_factory.mktemp("hostile")
    rb.fit(outcomes[~lacking].iloc[:-3], folder / "results")
    return folder / "results"
