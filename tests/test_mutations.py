"""Damaged tables, specifications, items and logs get a result or a message, and never a traceback or a misreading."""

import contextlib
import json
import tomllib
from collections import Counter

import msgspec
import pandas as pd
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
SCORES = dict(
    zip(
        LOGS,
        [b'"correct": 1,', b'"acc": 1}', b'"value": "C"', b'"plus_status": "fail"', b'"success": true', b'"mean": 1}'],
        strict=True,
    )
)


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


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def damaged_lines(records, data):
    if data.draw(st.booleans()):
        return data.draw(spliced(lines(records)))
    return lines([with_one_value_replaced(records[0], data), *records[1:]])


def check_damage(damage, read, check, examples=120):
    """What is read passes the check. Some of the damage must be read, and some refused."""
    endings = Counter()

    @settings(many, max_examples=examples)
    @given(data=st.data())
    def attempt(data):
        content = damage(data)
        try:
            result = read(content)
        except rb.InputError:
            endings["refused"] += 1
        else:
            endings["read"] += 1
            check(result, content)

    attempt()
    assert min(endings["read"], endings["refused"]) >= 3, endings


def saved(path, content):
    path.write_bytes(content)
    return path


def verdicts(calls):
    """A name that serves two tracks or doses gets those appended."""
    calls = calls.assign(condition=calls["condition"].str[:3]).rename(columns={"correct": "value"})
    return set(calls.dropna(subset="value")[["item_id", "condition", "value"]].itertuples(index=False, name=None))


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_damaged_row_never_changes_the_others(tmp_path, form):
    records = json.loads(OUTCOMES[::-1].to_json(orient="records"))
    header, first, *rest = OUTCOMES[::-1].to_csv(index=False).encode().splitlines(keepends=True)

    def damage(data):
        if form == "csv":
            return header + data.draw(spliced(first.rstrip())) + b"\n" + b"".join(rest)
        return damaged_lines(records[:1], data) + b"\n" + lines(records[1:])

    def check(study, content):
        assert verdicts(OUTCOMES[:-1]) <= verdicts(study.table)
        assert len(study.table) <= len(OUTCOMES)

    check_damage(damage, lambda content: rb.read_outcomes(saved(tmp_path / "table", content)), check, 60)


@settings(many, max_examples=20)
@given(content=spliced(OUTCOMES.to_parquet()))
def test_damaged_parquet_invents_no_verdict(tmp_path, content):
    assert len(rb.read_outcomes(saved(tmp_path / "whole", OUTCOMES.to_parquet())).table) == len(OUTCOMES)
    with contextlib.suppress(rb.InputError):
        assert verdicts(rb.read_outcomes(saved(tmp_path / "table", content)).table) <= verdicts(OUTCOMES)


@settings(many, max_examples=50)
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


def test_damaged_specifications(tmp_path):
    whole = (ROOT / "models" / "default.toml").read_bytes()

    def check(spec, content):
        for section, values in tomllib.loads(content.decode("utf-8-sig")).items():
            assert values.items() <= msgspec.json.decode(msgspec.json.encode(spec))[section].items()

    check_damage(lambda data: data.draw(spliced(whole)), lambda own: rb.load_spec(saved(tmp_path / "s", own)), check)


@pytest.mark.parametrize("name", LOGS)
def test_damage_to_the_rest_of_a_log_never_turns_a_verdict(tmp_path, name):
    def read(content):
        return rb.collect({"baseline": saved(tmp_path / name, content)}, model="m", benchmark="b")["correct"].tolist()

    def check(marks, content):
        if SCORES[name] in content:
            assert marks[0] is pd.NA or marks[0] == whole[0]
        assert len(marks) <= len(whole)

    whole = read(lines(LOGS[name]))
    assert whole[0] == (name != "eval_results.json")
    check_damage(lambda data: damaged_lines(LOGS[name], data), read, check, 60)


def test_damaged_items(tmp_path):
    items = [
        {"id": "a", "stem": "Which of the planets is red?", "options": ["Mars", "Venus"], "answer": 0},
        {"task_id": "b", "prompt": 'def f(n):\n    """Return the largest digit."""\n', "entry_point": "f"},
    ]
    whole = rb.make_references(items[1:], perturbations=["jargon"])

    def damage(data):
        return damaged_lines(items[:1], data) + b"\n" + lines(items[1:])

    def read(content):
        return rb.make_references(saved(tmp_path / "items.jsonl", content), perturbations=["jargon"], features=True)

    def check(prompts, content):
        assert prompts["prompt"][prompts["item_id"] == "b"].tolist() == whole["prompt"].tolist()

    check_damage(damage, read, check)


def test_damaged_responses(tmp_path):
    calls = [
        {"item_id": item, "condition": name, "response": text, "reference": "2"}
        for item in "ab"
        for name, text in (("fmt_a", "It is 3."), ("baseline", "It is 2."))
    ]

    def damage(data):
        return damaged_lines(calls[:1], data) + b"\n" + lines(calls[1:])

    def read(content):
        return rb.score(saved(tmp_path / "responses", content), metrics=["jaccard"], correct="contains")

    def check(scores, content):
        assert scores.query("item_id == 'b'")[["jaccard", "correct"]].to_numpy().tolist() == [[1, 1], [0.5, 0]]

    check_damage(damage, read, check, 60)
