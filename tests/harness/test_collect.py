import json
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from helpers import SHARED, needs_shared, run

import refcal_bayes as rb
from refcal_bayes.harness.inspect_ai import ZipFile

NAMES = {"model": "m", "benchmark": "b"}
ZSTANDARD = 93


def jsonl(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")
    return path


def plain(path, marks):
    return jsonl(path, [{"id": f"0{n}", "correct": mark, "text": "a\u2028b"} for n, mark in enumerate(marks)])


@needs_shared
@pytest.mark.parametrize(
    ("log", "right", "scored", "warning"),
    [
        ("lm_eval/pyfade_gsm8k/*13-31-53*", 1, 3, "harness counts"),
        ("lm_eval/pyfade_gsm8k#timestamp=2025-09-09T13-42-42.857006", 2, 3, "harness counts"),
        ("lm_eval/pyfade_mmlu_pro_plus/*14-44-39*", 3, 9, "harness counts"),
        ("lm_eval/pyfade_mmlu_pro_plus/*15-11-56*", 6, 9, "harness counts"),
        ("lm_eval/olot", 0, 3, "harness counts"),
        ("lm_eval/toy/samples_toy_[ab]*#metric=acc", 6, 16, ""),
        ("lm_eval/toy#metric=acc_norm", 2, 16, "left out"),
        ("lm_eval/toy/samples_toy_gen*#filter=strict-match", 0, 8, ""),
        ("lm_eval/toy/samples_toy_gen*#filter=flexible-extract", 4, 8, ""),
        ("inspect/inspect_ai_epochs2.eval", 3, 4, ""),
        ("inspect/inspect_ai_popularity_scored.eval", 8, 10, ""),
        ("inspect/inspect_ai_cancelled.json", 2, 3, "cancelled"),
        ("inspect/inspect_ai_log_formats.eval", 0, 1, ""),
        ("inspect/inspect_ai_log_formats.json", 0, 1, ""),
        ("inspect/inspect_ai_mmlu.eval", 0, 1, ""),
        ("inspect/eee_arc_qwen.json", 1, 3, ""),
        ("evalplus/julien_new.json#tests=base", 98, 164, None),
        ("evalplus/julien_new.json", 89, 164, None),
        ("evalplus/julien_old_10samples.json", 0, 1640, None),
        ("evalplus/burak_old_all_timeout.json", 0, 164, "164 of 164 calls timed out"),
        (
            "promptfoo/example_v3_two_prompts.json#prompt=2",
            4,
            4,
            "4 of 4 calls have no assertions",
        ),
        ("promptfoo/example_v1_bare.json#prompt=1", 2, 2, ""),
        ("helm/mmlu#metric=exact_match#split=test", 1, 9, ""),
        ("helm/mmlu#metric=exact_match#split=valid", 0, 1, ""),
        ("helm/hellaswag#metric=exact_match", 3, 10, ""),
    ],
)
def test_public_logs(log, right, scored, warning, caplog):
    table = rb.collect({"baseline": SHARED / "harness" / log}, **NAMES)
    assert (table["correct"].sum(), table["correct"].count()) == (right, scored)
    assert warning is None or (warning in caplog.text and bool(warning) == bool(caplog.text))


@needs_shared
@pytest.mark.parametrize("provider", ["My custom function", "openai:gpt-3.5-turbo"])
def test_each_promptfoo_prompt_is_a_condition(provider):
    log = SHARED / "harness" / "promptfoo" / "example_v2_two_providers.json"
    logs = {name: f"{log}#prompt={n}" for n, name in enumerate(["baseline", "fmt_a", "fmt_b", "fmt_c"], 1)}
    table = rb.collect(logs, **NAMES, choices={"provider": provider})
    assert (table["correct"].sum(), table["correct"].count(), table["item_id"].nunique()) == (4, 8, 2)


@needs_shared
@pytest.mark.parametrize(
    ("log", "message"),
    [
        ("lm_eval/pyfade_gsm8k", "more than one model"),
        ("lm_eval/toy/samples_toy_a*", "'acc', 'acc_norm'. Choose with --choose metric="),
        ("lm_eval/toy/samples_toy_gen*", "more than one filter"),
        ("inspect/inspect_ai_popularity_unscored.eval", "no scored call"),
        ("inspect/inspect_ai_no_samples.json", "no scored call"),
        ("helm/mmlu#metric=exact_match", "more than one split"),
    ],
)
def test_public_logs_that_need_a_choice_or_have_no_scores(log, message):
    with pytest.raises(rb.InputError, match=message):
        rb.collect({"baseline": SHARED / "harness" / log}, **NAMES)


@pytest.mark.parametrize("suffix", [".eval", ".json"])
def test_inspect_errors_partial_credit_and_several_scorers(tmp_path, suffix):
    header = {"version": 2, "status": "success", "eval": {"model": "m", "task": "t"}, "stats": {}}
    samples = [
        {"id": n, "epoch": 1, "scores": {"a": {"value": value}, "b": {"value": {"x": "odd"}}}}
        for n, value in enumerate(["C", "N", "P", float("nan"), "C"])
    ]
    samples[-1]["error"] = {"message": "scored all the same"}
    log = tmp_path / f"log{suffix}"
    if suffix == ".json":
        log.write_text(json.dumps(header | {"samples": samples}, indent=2))
    else:
        with ZipFile(log, "w", ZSTANDARD) as archive:
            for name, content in {
                "header.json": header,
                **{f"samples/{s['id']}_epoch_1.json": s for s in samples},
            }.items():
                archive.writestr(name, json.dumps(content))
    for choices, message in (({}, "'a', 'b.x'"), ({"metric": "a"}, "--partial"), ({"metric": "b.x"}, "'odd'")):
        with pytest.raises(rb.InputError, match=message):
            rb.collect({"baseline": log}, **NAMES, choices=choices)
    table = rb.collect({"baseline": log}, **NAMES, choices={"metric": "a"}, partial="wrong")
    assert table["correct"].tolist() == [1, 0, 0, pd.NA, pd.NA]


def test_old_lm_eval_arrays_need_a_choice_between_their_unnamed_filters(tmp_path):
    rows = [{"doc_id": n % 2, "doc": {}, "arguments": [["q", " a"]], "acc": float(n > 1)} for n in range(4)]
    (log := tmp_path / "pretrained__x_task.jsonl").write_text(json.dumps(rows, indent=2))
    with pytest.raises(rb.InputError, match="more than one filter"):
        rb.collect({"baseline": log}, **NAMES)
    assert rb.collect({"baseline": f"{log}#filter=2"}, **NAMES)["correct"].tolist() == [1, 1]


def test_evalplus_without_plus_tests_refuses_plus_scoring(tmp_path):
    (log := tmp_path / "r.json").write_text(
        json.dumps({"date": "", "hash": "h", "eval": {"T/0": [{"base_status": "pass", "plus_status": None}]}})
    )
    with pytest.raises(rb.InputError, match="no tests 'plus'"):
        rb.collect({"baseline": log}, **NAMES)


def test_adding_is_idempotent_and_conflicts_need_replace(tmp_path):
    out, base = tmp_path / "outcomes.csv", plain(tmp_path / "base.jsonl", [1, 0, None])
    (tmp_path / "typos.csv").write_text("ID;Correct\n01;yes\n00;FALSE\n")
    command = [
        "collect",
        "--model",
        "=m",
        "--benchmark",
        "b",
        "-o",
        out,
        f"baseline={base}",
        f"typos_k3={tmp_path / 'typos.csv'}",
    ]
    assert "1 of 3 calls have an error or no score" in run(*command).stderr
    first = out.read_bytes()
    assert (run(*command).exit_code, out.read_bytes()) == (0, first)
    study = rb.read_outcomes(out)
    assert (study.models, study.item_ids, study.flips.tolist()) == (("=m",), ("00", "01"), [[1], [1]])

    plain(base, [1, 1, 1])
    assert ("--replace" in run(*command).stderr, out.read_bytes()) == (True, first)
    assert run(*command, "--replace").exit_code == 0
    assert pd.read_csv(out)["correct"].tolist() == [1, 1, 1, 1, 0]


def test_collecting_at_once_loses_no_rows(tmp_path):
    log, out = plain(tmp_path / "base.jsonl", [1, 0] * 50), tmp_path / "outcomes.csv"
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: rb.collect({"baseline": log}, out, model=f"m{n}", benchmark="b"), range(6)))
    assert len(pd.read_csv(out)) == 600


def test_one_file_of_results_for_all_prompts(tmp_path):
    items = [{"id": "a", "stem": "Name the moon"}, {"id": "b", "stem": "2 + 2"}]
    rb.make_references(items, prompts := tmp_path / "prompts.jsonl")
    made = rb.make_references(items)
    results = jsonl(tmp_path / "r.jsonl", made[["item_id", "condition"]].assign(correct=1).to_dict("records")[::-1])
    table = rb.collect(results, **NAMES, prompts=prompts)
    columns = ["item_id", "condition", "family", "applied", "prompt_hash"]
    assert table[columns].to_numpy().tolist()[::-1] == made[columns].to_numpy().tolist()


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ('{"id": 1, "correct": 1}\n{"id": 1, "correct": 0}', {}, "appear twice"),
        ('{"id": 1, "correct": 2}', {}, "not 1 or 0"),
        ('{"id": 1, "correct": 1}\n{"id": 2, "corr', {}, "line 2"),
        ('{"id": 1, "correct": 1}', {"choices": {"metric": "acc"}}, "no choice of 'metric'"),
        ('{"id": 1, "correct": 1}', {"condition": "polite"}, "--family polite="),
        ("hello", {}, "not a log"),
    ],
)
def test_bad_logs_are_refused(tmp_path, content, options, message):
    (tmp_path / "log.jsonl").write_text(content)
    with pytest.raises(rb.InputError, match=message):
        rb.collect({options.pop("condition", "baseline"): tmp_path / "log.jsonl"}, **NAMES, **options)


def test_conditions_run_as_tasks_of_their_own_are_paired_only_when_told(tmp_path):
    logs = {
        condition: jsonl(tmp_path / f"samples_{condition}_2027-01-01T00-00-00.1.jsonl", [{"doc_id": 0, "acc": 1.0}])
        for condition in ("baseline", "typos_k3")
    }
    with pytest.raises(rb.InputError, match="no item in common"):
        rb.collect(logs, **NAMES)
    assert rb.collect(logs, **NAMES, id_field="doc_id")["item_id"].tolist() == ["0", "0"]
