import gzip

import pandas as pd
import pytest
from helpers import table

import refcal_bayes as rb
from refcal_bayes.outcomes.cleaning import clean_table
from refcal_bayes.outcomes.layout import Layout

CLEAN = """model,item_id,condition,correct
NA,007,baseline,1
NA,007,repeat_1,0
NA,7,baseline,0
NA,7,repeat_1,
café,1.10,baseline,1
café,1.1,baseline,1
"""


def read(tmp_path, content, name="outcomes.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return clean_table(path, Layout())[0]


def test_ids_and_names_stay_text(tmp_path):
    clean = read(tmp_path, CLEAN)
    assert set(clean["item_id"]) == {"007", "7", "1.10", "1.1"}
    assert set(clean["model"]) == {"NA", "café"}
    assert clean["value"].isna().sum() == 1


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ", "),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n,,,\n\n"),
        "My study,,,\n\n" + CLEAN,
        CLEAN.replace("model,item_id,condition,correct", "Model, Item ID ,CONDITION,Correct"),
        CLEAN.replace(",1\n", ",TRUE\n").replace(",0\n", ",no\n"),
        CLEAN.replace(",1\n", ",1.0\n"),
        CLEAN.replace(",1\n", ",1.00E+00\n"),
        CLEAN.replace("é", "e\u0301", 1),
        "".join(f"{index or ''},{line}\n" for index, line in enumerate(CLEAN.splitlines())),
    ],
)
def test_files_as_people_save_them(tmp_path, saved):
    pd.testing.assert_frame_equal(read(tmp_path, saved), read(tmp_path, CLEAN))


def test_gzip(tmp_path):
    pd.testing.assert_frame_equal(read(tmp_path, gzip.compress(CLEAN.encode()), "o.csv.gz"), read(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "NA,7,baseline,1\n", r"Rows 4, 8, column `item_id`.*`run` column"),
        (
            "Title\n" + CLEAN + "NA,8,baseline,0.5\n",
            r"Row 9, column `correct`: found '0.5' under 'baseline'. Write 1 or 0",
        ),
        (CLEAN + "Café,1.1,repeat_1,1\n", r"Rows 6, 8, column `model`.*letter case"),
        (CLEAN + "NA,,baseline,1\n", r"Row 8, column `item_id`: empty"),
        (CLEAN + "NA,7,shouting,1\n", r"Row 8, column `family`.*'shouting'"),
        (CLEAN + "(all),7,baseline,1\n", r"Row 8, column `model`.*Rename"),
        (CLEAN + "NA,8,baseline,1,extra\n", r"line 8"),
        (CLEAN.replace("baseline", "repeat_2"), r"no row is a baseline"),
        (CLEAN.replace("correct", "corect"), r"no column 'correct'. Did you mean 'corect'"),
        ("item_id,condition,correct\n", r"no rows"),
        ("item_id,condition,correct\n1,baseline,1,1\n", r"Cannot split"),
        ("", r"no header row"),
        ("item_id,condition,correct,correct\n1,baseline,1,0\n", r"more than once"),
        (
            "item_id,condition,family,correct\n1,baseline,,1\n1,x,format,1\n2,x,Perturbation,1\n",
            r"Rows 3, 4, column `family`: 'x' is in the families",
        ),
        (
            "item_id,condition,correct,prompt_hash\n1,baseline,1,aa\n1,repeat_1,1,bb\n",
            r"Row 3, column `prompt_hash`.*label the condition",
        ),
    ],
)
def test_errors_name_the_row_the_column_and_the_mend(tmp_path, content, message):
    with pytest.raises(rb.InputError, match=message):
        read(tmp_path, content)


def test_all_faults_of_values_come_at_once(tmp_path):
    with pytest.raises(rb.InputError, match=r"(?s)`item_id`.*`correct`.*`family`"):
        read(tmp_path, CLEAN + "NA,,baseline,1\nNA,9,baseline,2\nNA,9,odd,1\n")


def test_a_mistyped_benchmark_gets_the_nearest_name():
    with pytest.raises(rb.InputError, match="Did you mean 'mmlu'"):
        rb.read_outcomes(table(benchmark="mmlu", baseline="1"), benchmarks=["MMLV"])


def test_swapped_columns_are_refused():
    with pytest.raises(rb.InputError, match="swapped"):
        clean_table(table(baseline="1" * 1001).rename(columns={"model": "item_id", "item_id": "model"}), Layout())
