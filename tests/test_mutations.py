"""Damaged tables, specifications, items and logs get a result or a message, and never a traceback or a misreading."""

import contextlib
import json

import pytest
from helpers import ROOT, table
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import refcal_bayes as rb

many = settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
JUNK = [
    b"",
    b"\n",
    b",",
    b";",
    b'"',
    b"\0",
    b"\xff",
    b"-1",
    b"0.5",
    b"nan",
    b"inf",
    b"[]",
    b"{}",
    b"null",
    b"\xe2\x80\xa8",
    b"=",
    b" ",
]
VALUES = [None, "", "x", -1, 0.5, 1e300, True, [], {}, [[1]], {"a": 1}, "\ud800"]

OUTCOMES = table(baseline="1101", repeat_1="1100", fmt_a="0101", a_1="10T1", a_2="0001").assign(
    track=lambda rows: rows["condition"].str.extract("^(a)_")[0],
    dose=lambda rows: rows["condition"].str.extract(r"^a_(\d)")[0],
    expect="adapt",
    difficulty=lambda rows: rows["item_id"] < "i2",
)
LOGS = {
    "plain.jsonl": [{"item_id": "a", "correct": 1, "run": 1}, {"item_id": "b", "correct": 0, "run": 1}],
    "samples_t_2025-01-01T00-00-00.jsonl": [
        {"doc_id": 0, "doc": {"id": 1}, "arguments": {"a": {"arg_0": "q"}}, "filter": "f", "metrics": ["acc"], "acc": 1}
    ],
    "inspect.json": [
        {
            "version": 2,
            "status": "success",
            "eval": {"model": "m", "task": "t"},
            "results": {"scores": [{"name": "s", "metrics": {"accuracy": {"value": 1}}}]},
            "stats": {},
            "samples": [
                {"id": 1, "epoch": 1, "scores": {"s": {"value": "C"}}, "messages": [{"role": "user", "content": "q"}]}
            ],
        }
    ],
    "eval_results.json": [{"hash": "h", "eval": {"T/0": [{"base_status": "pass", "plus_status": "fail"}]}}],
    "promptfoo.json": [
        {
            "results": {
                "results": [{"promptIdx": 0, "vars": {"a": 1}, "prompt": {"raw": "q", "label": "l"}, "success": True}]
            }
        }
    ],
    "per_instance_stats.json": [[{"instance_id": "i", "stats": [{"name": {"name": "exact_match"}, "mean": 1}]}]],
}


@st.composite
def spliced(draw, content):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(content)))
        content = (
            content[:start] + draw(st.sampled_from(JUNK)) + content[start + draw(st.sampled_from([0, 1, 5, 10**6])) :]
        )
    return content


def with_one_value_replaced(value, data):
    if not (isinstance(value, dict | list) and value) or data.draw(st.integers(0, 5)) == 5:
        return data.draw(st.sampled_from(VALUES))
    key, changed = (
        data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value)))),
        value.copy(),
    )
    changed[key] = with_one_value_replaced(value[key], data)
    return changed


def damaged_lines(records, data):
    def lines(own):
        return "".join(json.dumps(record) + "\n" for record in own).encode()

    if data.draw(st.booleans()):
        return data.draw(spliced(lines(records)))
    return lines([with_one_value_replaced(records[0], data), *records[1:]])


@many
@given(data=st.data())
def test_damaged_tables(tmp_path, data):
    form = data.draw(st.sampled_from(["csv", "jsonl", "parquet"]))
    if form == "jsonl":
        content = damaged_lines(json.loads(OUTCOMES.to_json(orient="records")), data)
    else:
        content = data.draw(spliced(OUTCOMES.to_csv(index=False).encode() if form == "csv" else OUTCOMES.to_parquet()))
    (tmp_path / "table").write_bytes(content)
    with contextlib.suppress(rb.InputError):
        assert rb.read_outcomes(tmp_path / "table").table["correct"].dropna().isin([0, 1]).all()


@many
@given(
    order=st.permutations(range(len(OUTCOMES))),
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    words=st.sampled_from([("0", "1"), ("0,0", "1,0"), (" FALSE", "True "), ("no", "YES"), ("fail", "pass")]),
    title=st.sampled_from(["", "Résultats\n", "a, b; c\n\n"]),
    index=st.booleans(),
)
def test_harmless_changes_give_the_same_table(tmp_path, order, separator, encoding, ending, words, title, index):
    saved = OUTCOMES.iloc[order].assign(model="é", correct=lambda rows: rows["correct"].map(dict(enumerate(words))))
    text = title + saved.rename(columns=str.title).to_csv(sep=separator, index=index)
    (tmp_path / "table").write_bytes(text.replace("\n", ending).encode(encoding))
    assert rb.read_outcomes(tmp_path / "table").table.equals(rb.read_outcomes(OUTCOMES.assign(model="é")).table)


@many
@given(content=spliced((ROOT / "models" / "default.toml").read_bytes()))
def test_damaged_specifications(tmp_path, content):
    (tmp_path / "spec.toml").write_bytes(content)
    with contextlib.suppress(rb.InputError):
        assert rb.load_spec(tmp_path / "spec.toml").sampler.chains >= 1


@pytest.mark.parametrize("name", LOGS)
@settings(many, max_examples=60)
@given(data=st.data())
def test_damaged_logs(tmp_path, name, data):
    (tmp_path / name).write_bytes(damaged_lines(LOGS[name], data))
    with contextlib.suppress(rb.InputError):
        assert (
            rb.collect({"baseline": tmp_path / name}, model="m", benchmark="b")["correct"].dropna().isin([0, 1]).all()
        )


@pytest.mark.parametrize("name", LOGS)
def test_the_logs_are_valid_before_the_damage(tmp_path, name):
    (tmp_path / name).write_text("".join(json.dumps(record) + "\n" for record in LOGS[name]))
    assert rb.collect({"baseline": tmp_path / name}, model="m", benchmark="b")["correct"].notna().all()


@many
@given(data=st.data())
def test_damaged_items_and_responses(tmp_path, data):
    calls = [
        {"item_id": "a", "condition": name, "response": "It is 2.", "reference": [2]} for name in ("baseline", "fmt_a")
    ]
    (tmp_path / "responses").write_bytes(damaged_lines(calls, data))
    with contextlib.suppress(rb.InputError):
        scores = rb.score(tmp_path / "responses", tmp_path / "scores.csv", correct="f1")
        assert scores["bleu"].dropna().between(0, 1).all()
    (tmp_path / "items").write_bytes(damaged_lines([{"id": 1, "stem": "Is the sum odd?", "options": ["a", "b"]}], data))
    with contextlib.suppress(rb.InputError):
        assert len(
            rb.make_references(tmp_path / "items", tmp_path / "prompts", perturbations=["jargon"], features=True)
        )
