"""`collect` believes what a log states, and refuses to pair what is not one item and one model."""

import json

import pandas as pd
import pytest
from helpers import row

import refcal_bayes as rb

NAMES = {"model": "m", "benchmark": "b"}
QUESTIONS = ["Who wrote Emma?", "How tall is Everest in feet?", "Name the largest moon.", "When did Rome fall?"]


@pytest.fixture
def log(tmp_path):
    def write(name, **columns):
        pd.DataFrame({"correct": 1} | columns).to_json(path := tmp_path / name, orient="records", lines=True)
        return path

    return write


def test_what_a_log_states_is_kept(log):
    path = log(
        "all.jsonl",
        item_id=list("abcd") * 3,
        condition=["baseline"] * 4 + ["repeat_1"] * 4 + ["fmt_shout"] * 4,
        family=[None] * 8 + ["Perturbation"] + [None] * 3,
        applied=[False] * 8 + [True, True, False, False],
        expect=[None] * 8 + ["adapt"] * 4,
        correct=[1] * 8 + [0, 1, 1, 1],
    )
    report = rb.report(rb.collect(path, **NAMES))
    assert row(report, "fmt_shout", "new_failure_applied")["observed"] == 0.5
    assert report.study.design.expectations == {"fmt_shout": "adapt"}
    assert list(rb.collect({"baseline": log("c.jsonl", id=[1, 2], cluster=[7, 8])}, **NAMES)["cluster"]) == ["7", "8"]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"condition": "typos_k3"}, {}, "its rows say 'typos_k3'"),
        ({"condition": ["fmt_a", None]}, {}, None),
        ({"family": "perturbation"}, {"families": {"fmt_a": "format"}}, "--family says 'format'"),
        ({"identifier": "masked"}, {"identifier": "visible"}, "the option says 'visible'"),
        ({"temperature": 0}, {"arm": {"temperature": "1"}}, "the option says '1'"),
        ({}, {"families": {"fmt_b": "format"}}, "no condition 'fmt_b'"),
        ({"applied": "sometimes"}, {}, "must be 1 or 0"),
    ],
)
def test_contradictions_are_refused(log, columns, options, message):
    logs = {"fmt_a": log("a.jsonl", id=[1, 2], **columns)}
    if message is None:
        assert len(rb.collect(logs, **NAMES)) == 2
        return
    with pytest.raises(rb.InputError, match=message):
        rb.collect(logs, **NAMES, **options)


def test_only_the_user_knows_what_a_verdict_beside_an_error_means(log):
    logs = {"baseline": log("a.jsonl", id=range(4), correct=[1, 0, 0, None], error=["None", "KeyError", 0, "503"])}
    with pytest.raises(rb.InputError, match="1 calls have both a verdict and an error, such as 'KeyError'"):
        rb.collect(logs, **NAMES)
    assert rb.collect(logs, **NAMES, errors="keep")["correct"].tolist() == [1, 0, 0, pd.NA]
    assert rb.collect(logs, **NAMES, errors="missing")["correct"].tolist() == [1, pd.NA, 0, pd.NA]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"target": list("wxyz")}, {"target": list("wxzy")}, "another target"),
        ({"question": QUESTIONS}, {"question": [f'"{text}"' for text in QUESTIONS[::-1]]}, "text of another item"),
        ({"input": QUESTIONS}, {"input": [text[1:] for text in QUESTIONS[::-1]]}, "reads like another item"),
        ({"question_id": list("wxyz")}, {"question_id": list("zyxw")}, "text of another item"),
        ({"benchmark": "law"}, {"benchmark": "art"}, "another target|benchmarks"),
        ({"temperature": 0}, {"temperature": 0.7}, "came from"),
        ({"model": "small"}, {"model": "large"}, "(came|another model)"),
    ],
)
@pytest.mark.parametrize("order", ["at once", "baseline first", "baseline last"])
def test_other_items_and_models_are_refused_whenever_they_are_collected(log, tmp_path, first, second, message, order):
    logs = [("baseline", log("a.jsonl", id=range(4), **first)), ("fmt_a", log("b.jsonl", id=range(4), **second))]
    earlier, later = {"at once": ([], logs), "baseline first": (logs[:1], logs[1:])}.get(order, (logs[1:], logs[:1]))
    if earlier:
        rb.collect(earlier, tmp_path / "out.csv", **NAMES)
    with pytest.raises(rb.InputError, match=message):
        rb.collect(later, tmp_path / "out.csv", **NAMES)
    if "benchmark" in first and not earlier:
        return
    rb.collect(later, tmp_path / "out.csv", **NAMES, same_items=[later[-1][0]], other_models="keep")
    assert rb.read_outcomes(tmp_path / "out.csv").calls.sum() == 4


def test_unrelated_texts_are_not_paired(log):
    others = ["Add 17 to 25, quickly.", "Spell quiz backwards", "Is zinc a gas?", "Fix my broken build"]
    logs = {
        "baseline": log("a.jsonl", id=range(4), input=QUESTIONS),
        "fmt_a": log("b.jsonl", id=range(4), input=others),
    }
    with pytest.raises(rb.InputError, match="unrelated text"):
        rb.collect(logs, **NAMES)


def test_sound_edits_and_twin_items_are_not_refused(log):
    texts = [*QUESTIONS, "Name the smallest moon."]
    edited = ["Who wrtoe Emma?", "tall Everest?", "Name the smallest moon.", "When did", "Name the moon."]
    logs = {"baseline": log("a.jsonl", id=range(5), input=texts), "typos_k3": log("b.jsonl", id=range(5), input=edited)}
    assert len(rb.collect(logs, **NAMES)) == 10


def test_a_target_may_change_where_that_is_declared(log, tmp_path):
    base = log("a.jsonl", id=["q"], target=0, options=[["yes", "no"]])
    told = {"families": {"rotated": "perturbation"}}
    for columns in ({"id": ["q"], "options": [["no", "yes"]]}, {"item_id": ["q"], "condition": "rotated"}):
        assert len(rb.collect({"baseline": base, "rotated": log("b.jsonl", target=1, **columns)}, **NAMES, **told)) == 2

    logs = {"baseline": base, "rotated": log("b.jsonl", id=["q"], target=1)}
    rows = {"item_id": "q", "condition": list(logs), "family": ["baseline", "perturbation"], "applied": [0, 1]}
    assert len(rb.collect(logs, **NAMES, prompts=log("p.jsonl", **rows, prompt_hash=["a", "b"], answer=[0, 1]))) == 2
    with pytest.raises(rb.InputError, match="another target"):
        rb.collect(logs, **NAMES, prompts=log("p.jsonl", **rows, prompt_hash=["a", "b"], answer=0))


def test_lm_eval_subjects_that_were_run_apart_and_revisions_of_a_model(log, tmp_path):
    for task, day in (("law", 1), ("art", 2)):
        log(f"samples_{task}_2027-01-0{day}T00-00-00.1.jsonl", doc_id=[0, 1], resps="", metrics=[["correct"]] * 2)
    assert rb.collect({"baseline": tmp_path}, **NAMES)["item_id"].nunique() == 4
    for day in (1, 2):
        results = {"config": {"model": "hf", "model_args": f"pretrained=x,revision=step{day},batch_size={day}"}}
        (tmp_path / f"results_2027-01-0{day}T00-00-00.1.json").write_text(json.dumps(results))
    with pytest.raises(rb.InputError, match=r"came from 'x step.', and not from 'x step.'"):
        rb.collect({"baseline": tmp_path}, **NAMES)


def test_a_logs_own_prompts_tell_repeats_and_unedited_items(log):
    base = log("a.jsonl", id=[1, 2], prompt=["Why?", "How?"])
    other = log("b.jsonl", id=[1, 2], prompt=["Why?", "Hwo?"])
    assert rb.read_outcomes(rb.collect({"baseline": base, "typos_k3": other}, **NAMES)).unedited_calls.sum() == 1
    with pytest.raises(rb.InputError, match="no repeat"):
        rb.collect({"baseline": base, "repeat_1": other}, **NAMES)


def test_an_id_that_only_counts_rows_is_found_out(log):
    logs = {name: log(name, id=[0, 1], task_id=ids) for name, ids in (("baseline", [7, 8]), ("typos_k3", [8, 7]))}
    with pytest.raises(rb.InputError, match="--id-field"):
        rb.collect(logs, **NAMES)
    assert list(rb.collect(logs, **NAMES, id_field="task_id")["item_id"]) == list("7887")


def test_a_folder_with_a_summary_a_fallback_and_partial_credit(log, tmp_path, caplog):
    (tmp_path / "a.csv").write_text("id,correct,model\n1,0.5,big\n2,1,big\n3,1,spare\n")
    (tmp_path / "summary.json").write_text('{"correct": 2, "total": 3}')
    (tmp_path / "b.jsonl").write_text('{"id": 4, "is_correct": 1}\n')
    table = rb.collect({"baseline": tmp_path}, **NAMES, partial="wrong", other_models="missing")
    assert (table["correct"].tolist(), "'b.jsonl' has no `correct`" in caplog.text) == ([0, 1, pd.NA], True)


def test_lm_eval_tasks_for_each_subject_and_condition(log, tmp_path):
    def task(name, texts, temperature=0):
        arguments = [{"gen_args_0": {"arg_0": text, "arg_1": {"temperature": temperature}}} for text in texts]
        docs = [{"question": text} for text in texts]
        log(
            f"samples_{name}_2027-01-01T00-00-00.1.jsonl",
            doc_id=[0, 1],
            doc=docs,
            arguments=arguments,
            resps="",
            metrics=[["correct"]] * 2,
        )

    for subject, texts in (("art", QUESTIONS[:2]), ("law", QUESTIONS[2:])):
        task(f"plain_{subject}", texts)
        task(f"cut_{subject}", [text[1:] for text in texts])
        task(f"hot_{subject}", texts, 1)
    logs = {"baseline": tmp_path / "*_plain_*", "typos_k3": tmp_path / "*_cut_*"}
    assert set(rb.collect(logs, **NAMES, id_field="doc_id")["item_id"]) == {"art::0", "art::1", "law::0", "law::1"}
    with pytest.raises(rb.InputError, match="temperature=1"):
        rb.collect(logs | {"repeat_1": tmp_path / "*_hot_*"}, **NAMES, id_field="doc_id")
    with pytest.raises(rb.InputError, match="hold the same items"):
        rb.collect({"baseline": tmp_path}, **NAMES)
    rb.collect({"baseline": logs["baseline"]}, tmp_path / "out.csv", **NAMES)
    with pytest.raises(rb.InputError, match="no item in common"):
        rb.collect({"typos_k3": logs["typos_k3"]}, tmp_path / "out.csv", **NAMES)
