import os
from functools import partial

import pytest

import refcal_bayes as rb
from refcal_bayes import helper_process
from refcal_bayes.helper_process import offered, start_helper
from refcal_bayes.reporting.figures.rendering import saving_figures
from refcal_bayes.reporting.figures.style import FORMATS


@pytest.fixture
def finish(monkeypatch):
    """Starts a helper, and gives a function that waits until it has had all its jobs."""
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)
    monkeypatch.setattr(helper_process, "_helper", None)
    start_helper("math")
    return lambda: helper_process._helper.queue.submit(int).result()


def test_a_job_runs_in_the_helper_or_else_here(finish):
    first, failing, later = map(offered, (os.getpid, partial(int, "x"), os.getpid))
    finish()
    assert first() != os.getpid()
    with pytest.raises(ValueError, match="invalid literal"):
        failing()
    assert later() == os.getpid()


def test_a_figure_is_the_same_wherever_it_is_rendered(example, finish, tmp_path, monkeypatch):
    with saving_figures(tmp_path) as save:
        save(rb.plot(example, "forest"), "there", FORMATS)
        finish()
        monkeypatch.setattr(helper_process, "_helper", None)
        save(rb.plot(example, "forest"), "here", FORMATS)
    for suffix in FORMATS:
        assert (tmp_path / f"there.{suffix}").read_bytes() == (tmp_path / f"here.{suffix}").read_bytes()
