from dataclasses import replace
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from helpers import flipped, row, run, table

import refcal_bayes as rb
from refcal_bayes.reporting.robustness import robustness_sentences
from refcal_bayes.studies.variants import standard_variants

HERE = rb.Runner(jobs=1)


def cell(benchmark, items, edit, formats=(12, 12, 12), seed=0):
    """All right at baseline, with exactly these numbers of new failures, on items drawn at random."""
    rng = np.random.default_rng(seed)
    counts = {"repeat_1": formats[0] // 2} | {f"fmt_{n}": count for n, count in enumerate(formats)} | {"edit": edit}
    return flipped(
        np.ones(items, bool), "m", benchmark, **{name: rng.permutation(items) < count for name, count in counts.items()}
    )


def conclusion(analysis):
    return analysis.conclusions.query("model == '(all)'").iloc[0]


def variant(fit, name):
    return next(own for own in standard_variants(fit) if own.name == name)


def test_a_finding_that_rests_on_one_benchmark():
    fit = rb.fit(pd.concat(cell(name, 300, edit, seed=edit) for name, edit in (("a", 11), ("b", 12), ("c", 100))))
    analysis = rb.sensitivity(fit, ["data", "prior"], runner=HERE)
    assert conclusion(analysis)[["verdict", "turned_by"]].tolist() == ["adds failures", ["without benchmark c"]]
    methods = analysis.table.set_index("variant")["method"]
    assert (methods["without benchmark c"], methods["without benchmark a"]) == ("refitted", "re-pooled")
    assert "[without benchmark c]" in robustness_sentences(analysis)[0]


def test_a_finding_that_rests_on_the_prior():
    fit = rb.fit(cell("a", 60, 8, formats=(2, 2, 2)))
    found = conclusion(rb.sensitivity(fit, ["prior"], runner=HERE))
    assert found["verdict"] == "adds failures"
    assert "sceptical priors" in found["turned_by"]
    assert "wide priors" not in found["turned_by"]


def test_a_strong_finding_is_robust_unless_a_refit_did_not_converge():
    fit = rb.fit(pd.concat(cell(name, 300, 80, seed=seed) for seed, name in enumerate("ab")))
    analysis = rb.sensitivity(fit, runner=HERE)
    assert conclusion(analysis)["status"] == "holds"
    assert "is robust" in robustness_sentences(analysis)[0]
    assert conclusion(analysis)["rope_turns_at"] == pytest.approx(row(fit, "edit", "beyond_format")["upper"])

    class Hasty(rb.Runner):
        def run(self, stage, tasks):
            return [replace(task, spec=rb.load_spec(task.spec, draws=20, retries=0)).run() for task in tasks]

    hasty = rb.sensitivity(fit, ["wide priors"], runner=Hasty())
    assert (conclusion(hasty)["status"], hasty.unconverged) == ("unconfirmed", ["wide priors"])


@pytest.mark.parametrize("name", ["prior power 1.25", "likelihood power 0.8"])
def test_reweighting_agrees_with_a_real_refit(name):
    """The prior pulls hard here, so a wrong sign or power would show."""
    fit = rb.fit(table(baseline="1" * 60, edit="0" * 30 + "1" * 30), spec=rb.load_spec(family_sd=0.35), draws=3000)
    reweighted, refitted = variant(fit, name).redrawn().iloc[0], variant(fit, name).refit(fit).run().iloc[0]
    assert abs(reweighted["mean"] - row(fit, "edit", "new_failure")["mean"]) > 0.015
    assert reweighted["mean"] == pytest.approx(refitted["mean"], abs=0.004)


def test_reweighting_gives_way_to_a_refit_when_its_weights_are_unreliable(example):
    from refcal_bayes.studies.variants import reweighted

    assert reweighted(example, "likelihood", 0.3) is None


def test_references_are_changed_without_refitting():
    fit = rb.fit(cell("a", 400, 60, formats=(8, 10, 60)))
    rows = rb.sensitivity(fit, ["reference"]).table.set_index("variant")
    rate = {name: row(fit, name, "new_failure")["mean"] for name in ("edit", "fmt_0", "fmt_1", "fmt_2", "(repeat)")}
    expected = {
        "repeats as reference": rate["(repeat)"],
        "worst format as reference": rate["fmt_2"],
        "without format fmt_2": (rate["fmt_0"] + rate["fmt_1"]) / 2,
    }
    for name, reference in expected.items():
        assert (rows["mean"][name], rows["method"][name]) == (pytest.approx(rate["edit"] - reference), "re-pooled")


def test_the_tables_that_are_refitted():
    fit = rb.fit(table(baseline="1110.", repeat_1="01111", edit="0. 01"))
    swapped = rb.report(variant(fit, "repeat_1 as baseline").table(), columns={"correct": "value"})
    assert row(swapped, "(repeat)", "new_failure")[["observed", "n"]].tolist() == [1 / 3, 3]
    strict = rb.report(variant(fit, "missing calls as wrong").table(), columns={"correct": "value"})
    assert row(strict, "edit", "accuracy")[["observed", "n"]].tolist() == [1 / 5, 5]

    runs = rb.fit(pd.concat(table(baseline=b, edit="0011").assign(run=n) for n, b in enumerate(["1111", "0111"])))
    assert (
        row(rb.report(variant(runs, "run 1 as baseline").table(), columns={"correct": "value"}), "edit", "new_failure")[
            "observed"
        ]
        == 1 / 3
    )


def test_the_command_adds_its_files_and_report_keeps_them(example_copy, tmp_path):
    (tmp_path / "mine.toml").write_text("[priors]\ntail_df = 10\n")
    posterior = (example_copy / "posterior.nc").read_bytes()
    assert run("sensitivity", example_copy, "--variants", "reference", "--spec", tmp_path / "mine.toml").exit_code == 0
    written = (example_copy / "sensitivity.csv").read_text()
    assert "specification mine" in written
    assert run("report", example_copy).exit_code == 0
    assert (example_copy / "sensitivity.csv").read_text() == written
    assert (example_copy / "posterior.nc").read_bytes() == posterior
    assert (example_copy / "tables" / "sensitivity.tex").is_file()
    assert 'id="sensitivity"' in (example_copy / "report.html").read_text("utf-8")
    assert "**Sensitivity.**" in (example_copy / "methods.md").read_text("utf-8")


def test_a_fit_that_passed_its_checks_keeps_its_verdict_though_that_r_hat_is_the_worst(monkeypatch):
    fit, module = rb.fit(cell("a", 400, 60)), import_module("refcal_bayes.studies.sensitivity")
    repooled = module.repooled
    monkeypatch.setattr(module, "repooled", lambda fit: repooled(fit).assign(r_hat=1.011))
    assert fit.passed
    assert conclusion(rb.sensitivity(fit, ["reference"]))["verdict"] == "adds failures"
