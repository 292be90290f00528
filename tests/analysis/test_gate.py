"""Only evidence of a small effect passes."""

import json

import pandas as pd
import pytest
from helpers import counted, row, run, table

import refcal_bayes as rb

EDITS = {"quiet": (61, 60), "near": (110, 60), "bad": (400, 60), "churning": (400, 400)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    rb.fit(counted(3000, 1500, fmt_a=(60, 60), fmt_b=(62, 58), **EDITS), out := tmp_path_factory.mktemp("gate"))
    return out


def statuses(judged):
    return judged.query("model != '(all)'").set_index("condition")["status"].to_dict()


def test_each_status_and_its_exit(folder):
    expected = {"quiet": "pass", "near": "inconclusive", "bad": "exceeded", "churning": "exceeded"}
    assert statuses(rb.gate(folder, 0.02)) == expected
    for names, code in (("quiet", 0), ("quiet,near", 5), ("near,bad", 4)):
        done = run("gate", folder, "--margin", 0.02, "--perturbations", names, "--json")
        assert (done.exit_code, json.loads(done.stdout)["passed"]) == (code, code == 0)


def test_the_net_loss_lets_churn_through_and_says_that_it_is_churn(folder):
    judged = rb.gate(folder, 0.02, measure="net_loss").set_index(["model", "condition"]).loc["m"]
    assert judged.loc["churning", ["status", "reading"]].tolist() == ["pass", "churns"]
    assert judged["upper"]["bad"] == pytest.approx(-row(rb.load(folder), "bad", "net_beyond_format")["lower"])
    with pytest.raises(rb.InputError, match="measure to gate"):
        rb.gate(folder, 0.02, measure="accuracy")


def test_the_items_that_it_asks_for_do_settle_it():
    def judged(times):
        outcomes = counted(130 * times, 34 * times, edit=(5 * times, 2 * times))
        return rb.gate(rb.fit(outcomes), 0.04).iloc[0]

    small = judged(1)
    assert (small["measure"], small["status"]) == ("net_loss", "inconclusive")
    assert 400 < small["items_needed"] < 2000
    assert judged(round(small["items_needed"] / 164))["status"] == "pass"


def test_a_model_whose_calls_all_failed_never_passes(tmp_path):
    old = counted(3000, 1000, "old", fmt_a=(60, 60), edit=(60, 60))
    rb.fit(pd.concat([old, table("new", baseline="....", fmt_a="....", edit="....")]), tmp_path)
    judged = rb.gate(tmp_path, 0.05).set_index("model")
    assert set(judged["status"]) == {"unjudgeable"}
    assert (judged["reason"]["new"], judged["reason"]["old"]) == (
        "no verdict pairs with a baseline",
        "a check failed (lost_evidence)",
    )
    assert run("gate", tmp_path, "--margin", 0.05).exit_code == 3


def test_a_model_that_skipped_a_perturbation_cannot_be_judged_on_it(tmp_path):
    both, one = counted(900, 300, "a", first=(9, 9), second=(9, 9)), counted(900, 300, "b", 1, first=(9, 9))
    rb.fit(pd.concat([both, one]), tmp_path)
    done = run("gate", tmp_path, "--margin", 0.05)
    assert (done.exit_code, "Cannot judge second for b: it was not run." in done.stdout) == (5, True)
    assert run("gate", tmp_path, "--margin", 0.05, "--perturbations", "first").exit_code == 0
