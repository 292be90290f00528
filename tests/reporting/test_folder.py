import shutil

import pytest
from helpers import ROOT, run

import refcal_bayes as rb
from refcal_bayes.reporting import documents


def contents(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("[!.]*") if path.is_file()}


def test_a_new_fit_replaces_the_old_as_a_whole_and_nothing_else(example_copy):
    assert run("plot", example_copy, "heatmap").exit_code == 0
    for name in ("notes.txt", "figures/mine.png", "figures/heatmap.svg"):
        (example_copy / name).write_text("old")
    rb.fit(rb.simulate("tiny").outcomes, example_copy)
    after = contents(example_copy)
    assert sum(content == b"old" for content in after.values()) == 3
    assert not {"tables/by_model.tex", "figures/heatmap.pdf"} & set(after)


def test_a_failure_while_drawing_keeps_the_old_results_and_the_new_posterior(example, example_copy, monkeypatch):
    def full_disk(*arguments):
        raise OSError(28, "No space left on device")

    before = contents(example_copy)
    monkeypatch.setattr(documents, "draw", full_disk)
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


def test_the_users_own_texts_are_never_lost(example_copy, tmp_path, caplog):
    edited = (example_copy / "methods.tex").read_text("utf-8").replace("The study", "Our study")
    (example_copy / "methods.tex").write_text(edited, "utf-8")
    (example_copy / "figures" / "heatmap.pdf").write_text("plotted")
    assert run("report", example_copy).exit_code == 0
    assert (example_copy / "methods.tex").read_text("utf-8") == edited
    assert [path.name for path in example_copy.glob("*.new.*")] == ["methods.new.tex"]
    assert "methods.new.tex" in caplog.text
    assert (example_copy / "figures" / "heatmap.pdf").is_file()

    for name in ("references.bib", "sensitivity.csv"):
        (tmp_path / name).write_text("mine")
    rb.report(ROOT / "data" / "example.csv", tmp_path)
    assert (tmp_path / "references.bib").read_text() == (tmp_path / "sensitivity.csv").read_text() == "mine"


def test_simulate_replaces_only_its_own_files(tmp_path):
    (tmp_path / "real.csv").write_text("item_id,condition,correct\n")
    assert run("simulate", "-o", tmp_path / "real.csv").exit_code == 2
    assert [run("simulate", "-o", tmp_path / "made.csv.gz", "--items", 5).exit_code for _ in range(2)] == [0, 0]
