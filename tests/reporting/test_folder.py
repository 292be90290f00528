import shutil

import pytest
from helpers import ROOT, run

import refcal_bayes as rb
from refcal_bayes.reporting import folder


def contents(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_a_new_fit_replaces_the_old_as_a_whole_and_nothing_else(example_copy):
    for name in ("notes.txt", "figures/mine.png", "sensitivity.csv", "figures/heatmap.pdf"):
        (example_copy / name).write_text("old")
    rb.fit(rb.simulate("tiny").outcomes, example_copy)
    after = contents(example_copy)
    assert {name for name, content in after.items() if content == b"old"} == {"notes.txt", "figures/mine.png"}
    assert "tables/by_model.tex" not in after
    assert set(after) - set(folder.RESULT_FILES) == {"notes.txt", "figures/mine.png"}


def test_a_failure_while_drawing_keeps_the_old_results_and_the_new_posterior(example, example_copy, monkeypatch):
    def full_disk(*arguments):
        raise OSError(28, "No space left on device")

    before = contents(example_copy)
    monkeypatch.setattr(folder, "save_figure", full_disk)
    with pytest.raises(rb.InputError, match=r"No space left.*rescued"):
        rb.save(example, example_copy)
    after = contents(example_copy)
    assert rb.load(example_copy / "rescued-posterior.nc").tree.equals(example.tree)
    del after["rescued-posterior.nc"]
    assert after == before


def test_a_bootstrap_report_never_replaces_a_fit(example_copy):
    with pytest.raises(rb.InputError, match="holds a fit"):
        rb.report(ROOT / "data" / "example.csv", example_copy)


def test_results_never_overwrite_their_input(tmp_path):
    source = shutil.copy(ROOT / "data" / "example.csv", tmp_path / "estimates.csv")
    assert "own input" in run("fit", source, "--out", tmp_path).stderr


def test_an_unusable_folder_is_found_before_sampling(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(rb.InputError, match="Cannot write"):
        rb.fit(ROOT / "data" / "example.csv", tmp_path / "file" / "results", progress=pytest.fail)


def test_the_posterior_alone_gives_back_every_file(example_folder, tmp_path):
    shutil.copy(example_folder / "posterior.nc", tmp_path)
    assert run("report", tmp_path).exit_code == 0
    assert contents(tmp_path) == contents(example_folder)
