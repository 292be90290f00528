"""No command replaces or deletes a file that it did not write."""

import json
import shutil

import pytest
from helpers import ROOT, run, table

import refcal_bayes as rb
from refcal_bayes.reporting.ownership import REGISTER

SMALL = table(baseline="1110" * 5, fmt_a="1100" * 5, edit="0101" * 5)
PLAN = ["plan", "--effect", 0.05, "--accuracy", 0.7, "--format-rate", 0.05]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def plant(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("model,measure,mean\nmine,Matplotlib,1\n")
    return contents(folder)


@pytest.mark.parametrize(
    "name", ["estimates.csv", "contrasts.csv", "report.html", "figures/forest.png", "posterior.nc"]
)
def test_a_file_in_the_way_is_named_before_any_work(tmp_path, name):
    before = plant(tmp_path, name)
    with pytest.raises(rb.InputError, match=name):
        rb.fit(SMALL, tmp_path, progress=pytest.fail)
    assert contents(tmp_path) == before


def test_files_beside_the_results_survive_any_number_of_runs(tmp_path):
    before = plant(tmp_path, "sensitivity.csv", "figures/forest.pdf", "figures/sensitivity.png", "tables/effects.tex")
    for _ in range(2):
        rb.report(SMALL, tmp_path)
    assert before.items() <= contents(tmp_path).items()


def test_a_result_that_was_edited_is_the_users(example_copy):
    estimates = (path := example_copy / "estimates.csv").read_bytes()
    path.write_bytes(estimates + b"my note\n")
    assert "estimates.csv" in run("report", example_copy).stderr
    assert "estimates.csv" in run("sensitivity", example_copy).stderr
    assert path.read_bytes().endswith(b"my note\n")


@pytest.mark.parametrize(
    ("name", "command"),
    [("heatmap.svg", ["plot", None, "heatmap"]), ("plan.png", PLAN), ("calibration_fits.csv", ["calibrate"])],
)
def test_the_other_folders(example_folder, tmp_path, name, command):
    before = plant(tmp_path, name)
    result = run(*(part or example_folder for part in command), "-o", tmp_path)
    assert (result.exit_code, name in result.stderr, contents(tmp_path)) == (2, True, before)
    if "calibrate" not in command:
        (tmp_path / name).unlink()
        assert [run(*(part or example_folder for part in command), "-o", tmp_path).exit_code for _ in "12"] == [0, 0]


def test_a_folder_of_an_earlier_release_is_still_ours(example_copy):
    assert run("plot", example_copy, "heatmap").exit_code == 0
    for path in (ROOT / "tests" / "storage" / "version-2" / "drift").iterdir():
        shutil.copy(path, example_copy)
    of_later_releases = (*example_copy.glob("figures/[af][co]*.png"), *example_copy.glob("consistency*.csv"))
    for path in (*example_copy.rglob(REGISTER), *of_later_releases):
        path.unlink()
    (example_copy / "figures" / "forest.pdf").write_text("mine, by Matplotlib")
    (example_copy / "figures" / "masking.pdf").write_text("mine")
    assert "Error" not in run("report", example_copy).stderr
    rb.fit(SMALL, example_copy)
    assert sorted(path.stem for path in (example_copy / "figures").glob("*.pdf")) == ["forest", "masking"]


def test_score_replaces_only_its_own_table_unless_told_to(tmp_path):
    SMALL.assign(response="words").to_csv(responses := tmp_path / "responses.csv")
    command, out = ["score", responses, "--metrics", "jaccard", "-o", tmp_path / "out.csv"], tmp_path / "out.csv"
    assert [run(*command).exit_code for _ in range(2)] == [0, 0]
    out.write_text(mine := out.read_text() + "another,model\n")
    assert (run(*command).exit_code, out.read_text()) == (2, mine)
    assert (run(*command, "--replace").exit_code, out.read_text() == mine) == (0, False)
    out.unlink()
    plant(tmp_path, "out-settings.json")
    assert "out-settings.json" in run(*command).stderr


def test_prompts_to_which_replies_were_added_are_kept(tmp_path):
    items, out = [{"id": "a", "stem": "Name the moon"}], tmp_path / "prompts.jsonl"
    rb.make_references(items, out, features=True)
    rb.make_references(items, out, seed=1)
    with_replies = "".join(json.dumps(json.loads(line) | {"response": "Io"}) + "\n" for line in out.open())
    for mine in (with_replies, json.dumps(items[0]), "notes"):
        out.write_text(mine)
        with pytest.raises(rb.InputError, match="--replace"):
            rb.make_references(items, out)
        assert out.read_text() == mine
    rb.make_references(items, out, replace=True)


def test_a_simulation_to_which_real_rows_were_added_is_kept(tmp_path):
    command = ["simulate", "-o", out := tmp_path / "made.csv", "--items", 5]
    assert run(*command).exit_code == 0
    out.write_text(out.read_text() + out.read_text().splitlines()[-1].replace("simulated_", "real_") + "\n")
    assert run(*command).exit_code == 2
