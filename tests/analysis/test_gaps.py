"""What the data cannot show is never passed off as harmless."""

import pandas as pd
import pytest
from helpers import row, status, table

import refcal_bayes as rb

RIGHT, SOME, WRONG = "1" * 40, "0" * 4 + "1" * 36, "0" * 40


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    idle = "T" * 40
    outcomes = pd.concat(
        [
            table("whole", baseline=RIGHT, fmt_a=SOME, edit=SOME, idle=idle),
            table("other", baseline=RIGHT, fmt_a=SOME, edit=SOME[::-1], idle=idle),
            table("bare", baseline=RIGHT, edit=WRONG),
            table("hopeless", baseline=WRONG, fmt_a=WRONG, edit=WRONG),
        ]
    )
    rb.fit(outcomes, out := tmp_path_factory.mktemp("gaps"))
    return out


def test_a_model_without_the_reference_is_named_and_cannot_pass_the_gate(folder):
    assert status(rb.load(folder), "reference_run") == "warn"
    assert "Where formats were run too" in (folder / "methods.md").read_text("utf-8")
    judged = rb.gate(folder, 0.5).set_index(["model", "condition"])["status"]
    assert set(judged[["bare", "hopeless"]]) == {judged["whole", "idle"]} == {"unjudgeable"}
    assert judged["whole", "edit"] == "pass"


def test_an_edit_that_never_applied_gets_no_verdict(folder):
    assert pd.isna(row(rb.load(folder), "idle", "beyond_format")["verdict"])
    assert "idle changed no prompt" in (folder / "methods.md").read_text("utf-8")
    assert rb.sensitivity(folder, ["applied rows only"]).table.query("condition == 'idle'")["verdict"].isna().all()


def test_only_models_with_data_are_ranked_and_drawn(folder):
    assert set(rb.rank_models(folder)["model"]) == {"whole", "other"}
    assert [text.get_text() for text in rb.plot(folder, conditions=["edit"]).axes[0].texts] == ["no data"] * 2
