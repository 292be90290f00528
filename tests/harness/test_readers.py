"""Logs that the real harnesses wrote with a mock model, whose replies are known: see `logs/make.py`."""

import gzip
import json
import re
import shutil
from itertools import batched
from pathlib import Path

import pytest
from helpers import ROOT

import refcal_bayes as rb

LOGS = Path(__file__).parent / "logs"
PROMPTS = LOGS / "prompts.jsonl.gz"


def collect(logs, **options):
    return rb.collect(logs, model="m", benchmark="b", **options)


def marks(table):
    """For each condition, one character an item."""
    verdicts = table.sort_values(["item_id", "run"])["correct"].astype("string").fillna(".")
    return verdicts.groupby(table["condition"]).agg("".join).to_dict()


def loaded(name):
    return json.loads(gzip.decompress((LOGS / name).read_bytes()))


def saved(path, log, **style):
    path.write_text(json.dumps(log, **style))
    return path


@pytest.mark.parametrize("log", ["lm_eval/my_replies", "inspect/recipe.json.gz"])
def test_the_recipes_grade_replies_in_prose(log, caplog):
    found = marks(collect(LOGS / log, prompts=PROMPTS))
    assert found.pop("typos_k3") == "1110"
    assert (len(found), set(found.values()), caplog.text) == (5, {"1111"}, "")


def test_the_manuals_patterns_are_the_one_that_was_run():
    (results,) = (LOGS / "lm_eval" / "my_replies").glob("run_*.json")
    ran = json.loads(results.read_text())["configs"]["my_replies"]["filter_list"][0]["filter"][0]["regex_pattern"]
    assert (ROOT / "docs" / "your-benchmark.md").read_text("utf-8").count(ran) == 2
    replies = {"It's B.": "B", "That looks like a typo. The answer is C": "C", "D. Mars": "D", "A hard one": None}
    assert {reply: (found := re.search(ran, reply)) and found[1] for reply in replies} == replies


@pytest.mark.parametrize("name", ["my_prompts", "my_few_shot"])
def test_lm_eval_agrees_with_its_own_total_and_needs_no_prompts(name, caplog):
    (results,) = (LOGS / "lm_eval" / name).glob("run_*.json")
    table = collect(results.parent)
    assert table["correct"].mean() == pytest.approx(json.loads(results.read_text())["results"][name]["acc,none"])
    assert (table["applied"].sum(), table["family"].nunique(), caplog.text) == (16, 4, "")


def test_examples_that_are_sampled_for_each_row_are_named_as_the_cause():
    with pytest.raises(rb.InputError, match="other few-shot examples"):
        collect(LOGS / "lm_eval" / "sampled_examples")


def test_a_cache_is_noticed_whatever_the_results_are_called(tmp_path, caplog):
    (results,) = shutil.copytree(LOGS / "lm_eval" / "my_prompts", tmp_path / "log").glob("run_*.json")
    results.write_text(results.read_text().replace('"use_cache": null', '"use_cache": "db"'))
    collect(results.parent)
    assert "24 of 24 calls were made with a response cache" in caplog.text


def test_runs_of_one_task_need_a_choice(tmp_path):
    for name in ("my_prompts", "sampled_examples"):
        shutil.copytree(LOGS / "lm_eval" / name, tmp_path / name)
    with pytest.raises(rb.InputError, match="more than one timestamp"):
        collect(tmp_path)


def test_inspect_tasks_whose_ids_restart_make_one_benchmark():
    table = collect({"baseline": LOGS / "inspect" / "subjects"})
    assert sorted(set(table["item_id"])) == ["birds::1", "birds::2", "birds::3", "rocks::1", "rocks::2"]
    assert sorted(table["run"]) == ["1"] * 5 + ["2"] * 5


def test_edited_texts_under_shifted_ids_are_refused_though_all_targets_agree():
    logs = {"baseline": f"{LOGS / 'inspect' / 'subjects'}#task=birds", "typos_k3": LOGS / "inspect" / "shifted"}
    with pytest.raises(rb.InputError, match="reads like another item"):
        collect(logs)
    assert len(collect(logs, same_items=["typos_k3"])) == 9


def test_an_invalidated_sample_is_missing():
    assert marks(collect({"baseline": LOGS / "inspect" / "invalidated"})) == {"baseline": ".11"}


def test_inspects_failed_graders_and_fallbacks(tmp_path):
    log = loaded("inspect/recipe.json.gz")
    first, second = (sample for sample in log["samples"][:12] if sample["metadata"]["condition"] == "baseline")
    first["scores"]["pattern"] |= {"value": "I", "reason": "grader_failed"}
    second["output"] |= {"model": "spare", "fallback": {"model": "prose", "fallback_model": "spare"}}
    with pytest.raises(rb.InputError, match=r"1 answers under 'baseline' came from .*spare"):
        collect(path := saved(tmp_path / "log.json", log))
    assert marks(collect(path, other_models="missing"))["baseline"] == "..11"
    assert marks(collect(path, other_models="keep"))["baseline"] == ".111"


def test_two_tasks_with_the_same_items_are_not_taken_for_parts(tmp_path):
    log = loaded("inspect/recipe.json.gz")
    for name, samples in {"plain": log["samples"][::6], "edited": log["samples"][5::6]}.items():
        own = [sample | {"id": number, "metadata": {}} for number, sample in enumerate(samples)]
        saved(tmp_path / f"{name}.json", log | {"eval": log["eval"] | {"task": name}, "samples": own})
    with pytest.raises(rb.InputError, match="hold the same items"):
        collect({"baseline": tmp_path})


@pytest.mark.parametrize("name", ["out.json.gz", "out.jsonl.gz"])
def test_promptfoo_configurations_metadata_and_a_graders_outage(name):
    path = LOGS / "promptfoo" / name
    logs = {"baseline": f"{path}#prompt=whole", "typos_k3": f"{path}#prompt=cut"}
    with pytest.raises(rb.InputError, match="more than one provider: '1: openai:chat:mock', '2: openai:chat:mock'"):
        collect(logs)
    table = collect(logs, choices={"provider": "2"}, id_field="number")
    assert marks(table) == {"baseline": ".111", "typos_k3": ".000"}


def test_stripped_prompts_do_not_read_as_unedited(tmp_path):
    log = loaded("promptfoo/out.json.gz")
    for row in log["results"]["results"]:
        row["prompt"]["raw"] = "[prompt stripped]"
    path = saved(tmp_path / "out.json", log)
    table = collect({"baseline": f"{path}#prompt=1", "typos_k3": f"{path}#prompt=2"}, choices={"provider": "1"})
    assert not rb.read_outcomes(table).unedited_calls.any()


@pytest.mark.parametrize(("tests", "expected"), [("base", "110"), ("plus", "100")])
def test_evalplus_with_an_integer_past_64_bits(tests, expected):
    assert marks(collect({"baseline": LOGS / "evalplus"}, choices={"tests": tests})) == {"baseline": expected}


def test_helms_perturbed_instances_are_told_from_the_originals(tmp_path):
    instances = loaded("helm/per_instance_stats.json.gz")
    for instance in instances:
        for stat in instance["stats"]:
            stat["mean"] = float("perturbation" not in instance)
    shutil.copy(LOGS / "helm" / "run_spec.json", tmp_path)
    for folder, right in ((LOGS / "helm", "0000"), (saved(tmp_path / "stats_of_each.json", instances).parent, "1111")):
        table = collect(dict.fromkeys(["baseline", "typos_k3"], folder), choices={"metric": "exact_match"})
        assert marks(table) == {"baseline": right, "typos_k3": "0000"}


def test_helm_runs_of_several_levels_make_one_benchmark(tmp_path):
    for level in "12":
        shutil.copytree(LOGS / "helm", tmp_path / level)
        saved(tmp_path / level / "run_spec.json", {"name": f"sums:level={level},model=m"})
    assert collect({"baseline": tmp_path}, choices={"metric": "exact_match"})["item_id"].nunique() == 8


@pytest.mark.parametrize("style", [{"sort_keys": True}, {"indent": 0}, {"indent": "\t", "sort_keys": True}])
def test_any_valid_json_is_read_as_it_is(tmp_path, style):
    log = loaded("inspect/recipe.json.gz")
    log["samples"][0]["metadata"] |= {"item_id": "[NaN, 1]", "cost": float("inf"), "seed": "HUGE"}
    (tmp_path / "log.json").write_text(json.dumps(log, **style).replace('"HUGE"', "9" * 5000))
    table = collect(tmp_path / "log.json")
    assert (table["correct"].sum(), table["item_id"][0]) == (23, "[NaN, 1]")


def test_a_damaged_log_in_a_folder_is_not_passed_over(tmp_path):
    shutil.copytree(LOGS / "inspect" / "subjects", tmp_path / "logs")
    (tmp_path / "logs" / "notes.json").write_text('{"mine": 1}')
    assert len(collect({"baseline": tmp_path / "logs"})) == 10
    (tmp_path / "logs" / "third.json").write_text('{"version": 2, "sta')
    with pytest.raises(rb.InputError, match=r"third\.json is not a log, or is damaged"):
        collect({"baseline": tmp_path / "logs"})


def test_other_decoding_is_no_repeat(tmp_path):
    path = LOGS / "promptfoo" / "out.json.gz"
    with pytest.raises(rb.InputError, match=r"\(temperature=1\)', and not from .*\(temperature=0\)"):
        collect({"baseline": f"{path}#provider=1", "repeat_1": f"{path}#provider=2"}, choices={"prompt": "1"})
    log = loaded("inspect/recipe.json.gz")
    hot = saved(tmp_path / "hot.json", log | {"plan": {"config": {"temperature": 1.5}}})
    with pytest.raises(rb.InputError, match=r"temperature=1\.5"):
        collect({"baseline": LOGS / "inspect" / "recipe.json.gz", "repeat_1": hot})


def test_subjects_pair_though_an_argument_names_the_condition_and_never_count_twice(tmp_path):
    log = loaded("inspect/recipe.json.gz")
    for name, start in (("baseline", 0), ("typos_k3", 5)):
        (tmp_path / name).mkdir()
        for subject, samples in enumerate(batched(log["samples"][start::6], 2, strict=False)):
            own = [sample | {"id": number, "metadata": {}} for number, sample in enumerate(samples)]
            run = log["eval"] | {"task_args": {"subject": subject, "edit": name}}
            saved(tmp_path / name / f"{subject}.json", log | {"eval": run, "samples": own})
    logs = {name: tmp_path / name for name in ("baseline", "typos_k3")}
    assert marks(collect(logs)) == {"baseline": "1111", "typos_k3": "1110"}
    collect({"baseline": tmp_path / "baseline" / "0.json"}, out=tmp_path / "out.csv")
    with pytest.raises(rb.InputError, match="under other ids"):
        collect(logs, out=tmp_path / "out.csv")


def test_helm_instances_that_were_skipped_as_unchanged_are_unedited(tmp_path):
    shutil.copy(LOGS / "helm" / "run_spec.json", tmp_path)
    saved(tmp_path / "per_instance_stats.json", loaded("helm/per_instance_stats.json.gz")[:-1])
    table = collect(dict.fromkeys(["baseline", "typos_k3"], tmp_path), choices={"metric": "exact_match"})
    study = rb.read_outcomes(table)
    assert (study.calls.sum(), study.unedited_calls.sum()) == (4, 1)
