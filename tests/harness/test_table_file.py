"""`collect -o` adds to a table and leaves all else in it as it was."""

import gzip
import stat

import pandas as pd
import pytest

import refcal_bayes as rb

HEADER = "model,benchmark,item_id,condition,correct"


@pytest.fixture
def add(tmp_path):
    (log := tmp_path / "log.csv").write_text("id,correct\nq,0\n")
    return lambda out, **options: rb.collect({"baseline": log}, out, **({"model": "m", "benchmark": "b"} | options))


@pytest.mark.parametrize(
    ("separator", "ending", "encoding"), [(";", "\r\n", "cp1252"), ("\t", "\n", "utf-16"), ("|", "\r", "utf-8-sig")]
)
@pytest.mark.parametrize("is_zipped", [False, True])
def test_the_file_keeps_its_form(add, tmp_path, separator, ending, encoding, is_zipped):
    lines = [
        'Café study, "day 2',
        "",
        "Model;benchmark;Item ID;condition;family;correct;Note;Note",
        'old;b;"007";baseline;Baseline;TRUE;=1+1;"0,5\nmore"',
        "",
    ]
    before = "".join(line + ending for line in lines).replace(";", separator)
    pack, unpack = (gzip.compress, gzip.decompress) if is_zipped else (bytes, bytes)
    (out := tmp_path / "out.csv").write_bytes(pack(before.encode(encoding)))
    add(out, model="=new")
    added = "'=new;b;q;baseline;baseline;0;;".replace(";", separator) + ending
    assert unpack(out.read_bytes()) == (before + added).encode(encoding)


def test_a_link_is_followed_and_the_mode_stays(add, tmp_path):
    (real := tmp_path / "real.csv").write_text(HEADER + "\n")
    real.chmod(0o600)
    (link := tmp_path / "link.csv").symlink_to(real)
    add(link)
    assert (link.is_symlink(), stat.S_IMODE(real.stat().st_mode), len(pd.read_csv(real))) == (True, 0o600, 1)


@pytest.mark.parametrize("column", ["arm", "identifier", "temperature"])
def test_replacing_touches_only_its_own_arm(add, tmp_path, column):
    (out := tmp_path / "out.csv").write_text(before := f"{HEADER},{column}\nm,b,q,baseline,1,0\nm,b,q,baseline,1,1\n")
    with pytest.raises(rb.InputError, match=f"--arm {column}=VALUE"):
        add(out, replace=True)
    assert out.read_text() == before
    add(out, replace=True, arm={column: "1"})
    add(out, arm={column: "2"})
    assert pd.read_csv(out)[[column, "correct"]].to_numpy().tolist() == [[0, 1], [1, 0], [2, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{HEADER},arm\nm,b,q,baseline,1,cot\n", "--arm arm=VALUE"),
        (f"{HEADER}\nm,b,q,baseline,1\nm,b,q,baseline,0\n", "twice"),
        (f"{HEADER}\nm,b,r,baseline,1,stray\n", "more fields"),
        ('{"model": "m", "benchmark": "b", "item_id": "r", "condition": "baseline", "correct": 1}\n', "not CSV"),
        ("item_id,baseline\nr,1\n", "has no column"),
        ("Dear diary\n", "no header"),
    ],
)
def test_a_file_that_cannot_take_the_rows_is_left_alone(add, tmp_path, content, message):
    (out := tmp_path / "out.csv").write_text(content)
    with pytest.raises(rb.InputError, match=message):
        add(out, replace=True)
    assert out.read_text() == content


def test_nothing_of_a_superseded_call_stays(add, tmp_path):
    (out := tmp_path / "out.csv").write_text(
        f"# model, item_id\n{HEADER},applied,prompt_hash,run\nm,b,q,baseline,1,0,abc,1\n"
    )
    add(out, replace=True)
    assert out.read_text().splitlines()[-1] == "m,b,q,baseline,0,,,1,baseline"
    out.write_text(f"{HEADER},run\nm,b,q,baseline,1,1\nm,b,q,baseline,1,2\n")
    with pytest.raises(rb.InputError, match="1 further runs"):
        add(out, replace=True)
