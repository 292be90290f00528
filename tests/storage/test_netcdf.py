import re
import shutil
from contextlib import suppress
from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import ROOT, row, run

import refcal_bayes as rb
from refcal_bayes.outcomes import pairing
from refcal_bayes.outcomes.cleaning import clean_table
from refcal_bayes.outcomes.layout import Layout

VERSION_1 = Path(__file__).parent / "version-1"
_OF_ACCURACY = ["accuracy", "net_change", "masked_share"]


def test_plain_arviz_summarises_and_plots_by_name(example_folder, example):
    tree = az.from_netcdf(example_folder / "posterior.nc")
    cell = {"model": ["simulated_2"], "benchmark": ["benchmark_1"], "perturbation": ["typos_k3"]}
    summary = az.summary(tree, var_names=["beyond_format"], coords=cell, round_to="none").iloc[0]
    ours = row(example, "typos_k3", "beyond_format", "simulated_2", "benchmark_1")
    assert [summary["mean"], summary["ess_bulk"], summary["r_hat"]] == pytest.approx(
        [ours["mean"], ours["ess"], ours["r_hat"]], rel=2e-3
    )
    assert az.plot_forest(tree, var_names=["beyond_format"], backend="matplotlib").viz
    plt.close("all")
    assert not [dim for dim in tree["posterior"].dims if "_dim_" in dim]


def test_the_file_alone_gives_back_the_table_and_the_estimates(example_folder, example):
    pd.testing.assert_frame_equal(example.study.table, clean_table(ROOT / "data" / "example.csv", Layout())[0])
    written = pd.read_csv(example_folder / "estimates.csv")
    pd.testing.assert_frame_equal(example.estimates, written, check_dtype=False, rtol=1e-8)


def test_every_pair_has_a_fragility_that_rises_with_its_flips(example):
    mean, lower, upper = example.tree["item_effects"]["fragility"].to_numpy().T
    assert ((lower >= 0) & (lower <= mean) & (mean <= upper) & (upper <= 1)).all()
    assert mean.mean() == pytest.approx(0.5, abs=0.02)
    assert np.corrcoef(mean, example.study.flips.sum(axis=1))[0, 1] > 0.6


def assert_as_stored(fit, folder, changed=()):
    """Later releases add rows. The data's columns of the `changed` measures have been corrected since."""
    stored = pd.read_csv(folder / "estimates.csv")
    now = stored[["model", "benchmark", "condition", "measure"]].merge(fit.estimates, how="left")[stored.columns]
    for table in (stored, now):
        table.loc[table["measure"].isin(changed), ["observed", "boot_lower", "boot_upper", "n"]] = 0
    pd.testing.assert_frame_equal(now, stored, check_dtype=False, rtol=1e-5)
    assert fit.estimates["reading"].notna().any()


def test_format_version_1_opens_whole(tmp_path):
    """This file was stored by a release. It must never be made again: add a migration instead."""
    fit = rb.load(VERSION_1)
    assert_as_stored(fit, VERSION_1, _OF_ACCURACY)
    assert len(rb.explain(fit, "1"))
    net = row(fit, "typos_k3", "net_beyond_format_applied")
    assert net["lower"] < net["observed"] < net["upper"]
    rb.save(fit, tmp_path)
    assert "new format" not in (tmp_path / "methods.md").read_text("utf-8")
    pd.testing.assert_frame_equal(rb.load(tmp_path).estimates, fit.estimates)


@pytest.mark.parametrize(("name", "changed"), [("doses", _OF_ACCURACY), ("drift", [])])
def test_format_version_2_opens_whole(name, changed, tmp_path):
    """These too must never be made again."""
    fit = rb.load(folder := VERSION_1.with_name("version-2") / name)
    assert_as_stored(fit, folder, changed)
    rb.save(fit, tmp_path)
    assert len(pd.read_csv(tmp_path / "checks.csv")) == 17
    assert rb.load(tmp_path).study.design.stops == ("lexical_flips", "word_deletion") * (name == "doses")


@pytest.mark.parametrize("name", ["version-1", "version-2/doses", "version-2/drift"])
def test_every_later_command_works_on_an_old_fit_or_says_why_not(name, tmp_path):
    folder = shutil.copytree(VERSION_1.parent / name, tmp_path / "fit")
    study = rb.load(folder).study
    commands = [
        ["plot", folder, "forest", "--out", tmp_path / "figures"],
        ["compare", folder, "--perturbations", ",".join(study.design.names_in("perturbation")[:2])],
        ["explain", folder, "--item", study.item_ids[0]],
        ["gate", folder, "--margin", 0.1],
        ["plan", folder, "--effect", 0.1],
    ]
    for command in commands:
        result = run(*command)
        assert result.exit_code != 2 or re.search("score|two|no beyond", result.output), result.output
        assert "Usage:" not in result.output, result.output
    assert "log_likelihood" not in rb.load(folder).tree
    with suppress(rb.InputError):
        assert rb.compute_log_likelihood(folder)["log_likelihood"].sizes["item"] == len(study.items)


def test_names_on_disk_tell_the_truth():
    drift, doses = (rb.load(VERSION_1.with_name("version-2") / name).tree for name in ("drift", "doses"))
    assert "similarity" in drift["outcomes"]
    assert "correct" not in drift["outcomes"]
    assert "correct" in doses["outcomes"]


def test_loading_reads_the_design_and_settles_nothing(example_folder, monkeypatch):
    monkeypatch.setattr(pairing, "settle_design", None)
    assert rb.load(example_folder).study.design.reference == "format"


def test_a_fit_that_was_cut_down_is_refused(example, tmp_path):
    for tree in (example.tree.drop_nodes("pooling"), example.tree.isel(model=[0], missing_dims="ignore")):
        tree.to_netcdf(tmp_path / "posterior.nc", engine="h5netcdf")
        with pytest.raises(rb.InputError, match="lost or changed parts"):
            rb.load(tmp_path)


def test_bad_files_get_clear_messages(example_folder, example, tmp_path):
    path, whole = tmp_path / "posterior.nc", (example_folder / "posterior.nc").read_bytes()
    with pytest.raises(rb.InputError, match="no saved fit"):
        rb.load(tmp_path)
    path.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(rb.InputError, match="cut short"):
        rb.load(tmp_path)
    xr.Dataset({"x": ("y", [1])}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(rb.InputError, match="not written by refcal-bayes"):
        rb.load(tmp_path)
    xr.Dataset(attrs={"refcal_bayes": '{"format_version": 99}'}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(rb.InputError, match="Upgrade"):
        rb.load(tmp_path)
