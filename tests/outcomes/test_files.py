"""Other formats and layouts give the clean file's table, and what is past a limit is refused."""

import gzip
import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, needs_shared, row, run

import refcal_bayes as rb
from refcal_bayes.outcomes import reading

CLEAN = """model,item_id,condition,correct
NA,007,baseline,1
NA,007,fmt_a,0
NA,7,baseline,0
NA,7,fmt_a,
None,1.10,baseline,1
None,1.10,fmt_a,1
None,1.1,baseline,1
None,1.1,fmt_a,0
"""
FRAME = pd.read_csv(io.StringIO(CLEAN), dtype=str, na_filter=False)
WIDE = "model;item_id;question;Baseline;fmt_a\nNA;007;Why?;1;0\nNA;7;How?;0;\nNone;1.10;Who?;1;1\nNone;1.1;When?;1;0\n"


def read(source, **layout):
    return rb.read_outcomes(source, **layout).table


def written(folder, text, name="outcomes.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def as_workbook(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame(["notes"]).to_excel(book, sheet_name="about")
        for model, own in FRAME.groupby("model"):
            own.assign(correct=own["correct"].map({"1": True, "0": False})).to_excel(book, sheet_name=model, startrow=2)


def as_lines(path):
    """Ids and verdicts are bare numbers wherever JSON allows."""
    lines = FRAME.to_json(orient="records", lines=True).replace('""', "null")
    for number in ("1.10", "1.1", "7", "1", "0"):
        lines = lines.replace(f'"{number}"', number)
    path.write_bytes(gzip.compress(lines.encode("utf-16")))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.parquet", lambda path: FRAME.assign(correct=pd.to_numeric(FRAME["correct"])).to_parquet(path)),
        ("t.xlsx", as_workbook),
        ("t.jsonl.gz", as_lines),
        ("t.json", lambda path: FRAME.to_json(path, orient="records", indent=2)),
        ("misnamed.csv", lambda path: path.write_bytes(gzip.compress(CLEAN.encode()))),
        ("joined.csv", lambda path: path.write_text(CLEAN.replace("None,1.10,b", CLEAN.split()[0] + "\nNone,1.10,b"))),
        ("title.csv", lambda path: path.write_text('The 12" study\n' + CLEAN)),
    ],
)
def test_each_format_gives_the_clean_table(tmp_path, name, write):
    write(tmp_path / name)
    pd.testing.assert_frame_equal(read(tmp_path / name), read(FRAME))


def test_several_files_and_standard_input(tmp_path):
    FRAME[:4].to_parquet(tmp_path / "a.parquet")
    command = [
        sys.executable,
        "-m",
        "refcal_bayes",
        "report",
        tmp_path / "a.parquet",
        "-",
        "-o",
        tmp_path / "r",
        "--json",
    ]
    done = subprocess.run(command, input=FRAME[4:].to_csv(sep="\t"), text=True, capture_output=True, check=True)
    found = pd.DataFrame(json.loads(done.stdout)["estimates"])
    pd.testing.assert_frame_equal(found, rb.report(FRAME).estimates, check_dtype=False)


def test_a_fault_in_several_files_names_them(tmp_path):
    with pytest.raises(rb.InputError, match=r"Rows 2 of \S+a.csv, 2 of \S+b.csv"):
        read([written(tmp_path, CLEAN, name) for name in ("a.csv", "b.csv")])


def test_the_wide_form(tmp_path):
    wide = read(written(tmp_path, WIDE))
    assert wide.astype(str).replace("Baseline", "baseline").equals(read(FRAME).astype(str))


def test_a_wide_column_with_a_typo_is_not_passed_over(tmp_path):
    with pytest.raises(rb.InputError, match=r"Row 5.*found 'O'"):
        read(written(tmp_path, WIDE.replace("When?;1;0", "When?;1;O")))


def test_no_wide_column_vanishes_unseen(caplog):
    wide = pd.DataFrame({"item_id": range(8), "baseline": 1, "fmt_a": 1})
    with pytest.raises(rb.InputError, match="found 'error'"):
        read(wide.assign(polite=[1, 0, 1, *["error"] * 5]), families={"*": "perturbation"})
    with pytest.raises(rb.InputError, match="'OK'"):
        read(wide.assign(polite="OK"), families={"polite": "perturbation"})
    read(wide.assign(polite="OK"))
    assert "'polite' holds no verdicts" in caplog.text


def test_other_names_are_settled_by_flags(tmp_path):
    renamed = (
        CLEAN.replace("item_id,condition,correct", "qid,variant,ok").replace("baseline", "P0").replace("fmt_a", "P1")
    )
    path = written(tmp_path, renamed)
    with pytest.raises(rb.InputError, match=r"(?s)--column item_id=NAME.*--column condition=NAME.*--outcome NAME"):
        read(path)
    flags = ["--column", "item_id=qid", "--column", "Condition=Variant", "--outcome", "ok", "-o", tmp_path / "r"]
    assert "--baseline" in run("report", path, *flags).stderr
    assert "Did you mean 'P0'" in run("report", path, *flags, "--baseline", "p0").stderr
    done = run("report", path, *flags, "--baseline", "P0", "--family", "P*=Format", "--json")
    rates = pd.DataFrame(json.loads(done.stdout)["estimates"]).query("measure == 'new_failure'")
    assert rates["observed"].iloc[0] == pytest.approx(2 / 3)


@needs_shared
def test_all_runs_of_the_tickets_fit_with_flags_alone():
    path = SHARED / "outcomes" / "tickets-all-runs.csv.gz"
    fit = rb.fit(path, columns={"condition": "variant"}, baseline="P0_baseline", families={"*": "perturbation"})
    assert fit.passed
    assert fit.study.calls.sum() == 120 * (8 * 5 - 1)
    calls = pd.read_csv(path)
    name = fit.study.design.conditions[-1]
    assert row(fit, name, "accuracy")["observed"] == pytest.approx(calls["correct"][calls["variant"] == name].mean())


def test_decimal_commas_in_scores_and_doses(tmp_path):
    text = "item_id;condition;track;dose;f1\na;baseline;;;0,5\na;x;t;0,25;0,125\na;y;t;1,500;1\n"
    study = rb.read_outcomes(written(tmp_path, text), outcome="f1")
    assert (list(study.table["value"]), list(study.design.tracks[0].doses)) == ([0.5, 0.125, 1], [0.25, 1.5])
    with pytest.raises(rb.InputError, match="thousands"):
        read(written(tmp_path, text.replace("0,25", "900")), outcome="f1")


def test_stray_quotes_do_not_swallow_rows(tmp_path):
    with pytest.raises(rb.InputError, match="stray quotation mark"):
        read(written(tmp_path, CLEAN.replace("NA,7,b", 'NA,"7,b').replace("1.10,b", '1.10",b')))


def test_faults_of_values_and_of_the_design_come_together(tmp_path):
    with pytest.raises(rb.InputError, match=r"(?s)`correct`: found '2'.*more than once"):
        read(written(tmp_path, CLEAN + "NA,9,baseline,2\nNA,7,baseline,1\n"))


def test_limits_are_refused_before_parsing(tmp_path, monkeypatch):
    monkeypatch.setattr(reading.pd, "read_csv", None)
    for content, message in (
        (b"\n" * (reading.MOST_ROWS + 100), "50,000,000 rows"),
        (b"x" * (3 * reading.MOST_LINE_BYTES), "line of more than 16 MB"),
        (b"item_id" + b",x" * 3000, "2,000 columns"),
    ):
        with pytest.raises(rb.InputError, match=message):
            read(written(tmp_path, gzip.compress(content, 1)))


@pytest.mark.parametrize("encoding", ["utf_8", "utf_8_sig", "utf_16"])
@pytest.mark.parametrize("space", ["", " ", "\r\n\t"])
def test_only_a_json_array_may_pass_the_limit_on_a_line(tmp_path, monkeypatch, encoding, space):
    monkeypatch.setattr(reading, "MOST_LINE_BYTES", 100)
    array = space + FRAME.to_json(orient="records")
    pd.testing.assert_frame_equal(read(written(tmp_path, array.encode(encoding))), read(FRAME))
    record = space + json.dumps({"item_id": "x" * 300})
    with pytest.raises(rb.InputError, match="has a line of more than"):
        read(written(tmp_path, record.encode(encoding)))


def test_merged_cells_and_whole_floats(tmp_path):
    frame = FRAME.assign(item_id=np.repeat([1.0, 2.0, 3.0, 4.0], 2))
    frame.set_index(["model", "item_id", "condition"]).to_excel(tmp_path / "t.xlsx")
    pd.testing.assert_frame_equal(read(tmp_path / "t.xlsx"), read(frame.astype({"item_id": int})))
