import json

import pandas as pd
import pytest
from helpers import ROOT, run

from refcal_bayes.studies.scoring import score

QUICK = ["--chains", 2, "--draws", 300, "--jobs", 1, "--json"]


def test_scores_worked_by_hand():
    columns = ["study", "measure", "truth", "mean", "lower", "upper", "observed", "boot_lower", "boot_upper"]
    rows = [
        (0, "new_failure", 0.1, 0.12, 0.05, 0.2, 0.14, 0.11, 0.2),
        (0, "new_failure", 0.0, 0.01, 0.005, 0.02, 0.0, 0.0, 0.0),  # below one answer's worth
        (1, "new_failure", 0.0, 0.02, 0.015, 0.03, 0.0, 0.0, 0.0),
        (1, "new_failure", 0.2, 0.19, 0.1, 0.3, 0.22, 0.1, 0.3),
        (0, "beyond_format", 0.0, 0.02, 0.001, 0.04, 0.0, -0.1, 0.1),
        (1, "beyond_format", 0.0, 0.005, 0.001, 0.009, 0.0, -0.1, 0.1),  # a miss, but within the background
    ]
    estimates = pd.DataFrame(rows, columns=columns).assign(
        scenario="s", model="m", benchmark="b", n=100, truth_variance=0.0
    )
    summary = score(estimates, 0.01).summary.set_index(["measure", "method"])
    rates, excess = summary.loc["new_failure", "posterior"], summary.loc["beyond_format", "posterior"]
    assert [rates["coverage"], rates["coverage_se"], rates["bias"], rates["error_ratio"]] == pytest.approx(
        [0.75, 0.25, 0.01, 2]
    )
    assert (excess["coverage"], excess["false_claims"]) == (0, 0.5)
    assert summary.loc["beyond_format", "bootstrap"]["false_claims"] == 0


def test_calibrate_scores_both_methods(tmp_path):
    done = run("calibrate", "--scenarios", "tiny", "--studies", 8, "--out", tmp_path, *QUICK)
    summary = pd.DataFrame(json.loads(done.stdout)["calibration"]).query("measure == 'new_failure' and level == 'cell'")
    assert list(summary["method"]) == ["posterior", "bootstrap"]
    assert summary["coverage"].iloc[0] > 0.8
    assert (tmp_path / "calibration.png").is_file()


def test_a_table_is_judged_on_its_held_out_items(tmp_path):
    done = run("calibrate", ROOT / "data" / "example.csv", "--studies", 3, "--fraction", 0.2, "--out", tmp_path, *QUICK)
    estimates = pd.DataFrame(json.loads(done.stdout)["calibration_estimates"])
    assert estimates.query("measure == 'net_change' and condition == 'typos_k3'")["n"].max() == 3 * 3 * 40
    summary = pd.read_csv(tmp_path / "calibration.csv").query("measure == 'new_failure' and level == 'cell'")
    assert summary["error_ratio"].iloc[0] > 1


def test_studies_from_the_prior_are_recovered(tmp_path):
    (tmp_path / "once.toml").write_text("[sampler]\nretries = 0\n")
    done = run("calibrate", "--prior", "--studies", 6, "--spec", tmp_path / "once.toml", "--out", tmp_path, *QUICK)
    tables = json.loads(done.stdout)
    assert pd.DataFrame(tables["prior_ranks"])["rank"].between(0.025, 0.975).mean() > 0.8
    medians = pd.DataFrame(tables["prior_predictive"]).set_index("quantity")["50.0%"]
    assert medians["new_failure, format"] == pytest.approx(0.119, abs=0.025)  # the logistic of −2
