"""`run` against a stand-in server on loopback. No test reaches another host."""

import errno
import json
import random
import subprocess
import sys
import time
import tracemalloc

import pandas as pd
import pytest
from helpers import row, run, status
from stand_in import StandIn, answer, completion, sums

import refcal_bayes as rb
from refcal_bayes import run_api
from refcal_bayes.running.callers import Reply
from refcal_bayes.running.endpoints import Endpoint, endpoints
from refcal_bayes.running.log import Call, Log, writable_log

EDIT = {"perturbations": ["drop_stopwords"]}
KEY = "sk-a-secret-of-some-length"


@pytest.fixture
def server():
    with StandIn() as server:
        yield server


@pytest.fixture
def unfitted(monkeypatch):
    """The bootstrap stands in for the fit, where a test is about the calls."""
    monkeypatch.setattr(run_api, "fit", lambda study, *_, **__: rb.report(study))


def logged(folder):
    return pd.DataFrame(map(json.loads, (folder / "replies.jsonl").read_text().splitlines()))


def items_file(folder, count):
    pd.DataFrame(sums(count)).to_json(path := folder / "sums.jsonl", orient="records", lines=True)
    return path


def test_a_killed_run_on_a_troubled_server_loses_nothing_and_finds_the_truth(tmp_path):
    out = tmp_path / "results"
    with StandIn(trouble=0.08, seconds=0.005) as server:
        options = ["--model", "m", "--base-url", server.url, "-o", out, "--timeout", 1, "--yes"]
        command = ["run", items_file(tmp_path, 300), *options, "--perturbations", "drop_stopwords", "--formats", 1]
        process = subprocess.Popen(
            [sys.executable, "-m", "refcal_bayes", *map(str, command)], stdout=subprocess.DEVNULL
        )
        while server.answered.total() < 400 and process.poll() is None:
            time.sleep(0.01)
        assert run(*command).exit_code == 2  # the folder is in use
        process.kill()
        process.wait()
        with (out / "replies.jsonl").open("a") as log:
            log.write('{"model": "m", "item_')
        arguments = {"base_url": server.url, "timeout": 1, "formats": 1, **EDIT}
        fit = rb.run(tmp_path / "sums.jsonl", "m", out, **arguments)
        assert 0 < (missing := pd.read_csv(out / "calls.csv")["errors"].sum()) == fit.study.unscored

        server.trouble, before = 0, len(server.requests)
        fit = rb.run(tmp_path / "sums.jsonl", "m", out, **arguments)
        assert len(server.requests) - before == missing
    replies = logged(out).dropna(subset="response")
    assert len(replies) == len(replies.drop_duplicates(["item_id", "condition"])) == 300 * 6
    assert server.answered.total() - len(replies) <= 8
    assert fit.passed
    for condition, measure, truth in [("baseline", "accuracy", 0.9), ("drop_stopwords", "beyond_format", 0.3)]:
        estimate = row(fit, condition, measure)
        assert abs(estimate["mean"] - truth) < 3.5 * estimate["sd"]
    assert not any("seed" in body for body, _ in server.requests)
    assert replies["condition"].iloc[:100].nunique() > 6
    public = [path for path in out.rglob("*") if path.is_file() and path.name != "replies.jsonl"]
    assert not [path for path in public if b"The answer is" in path.read_bytes()]
    assert "in random order" in (out / "methods.md").read_text("utf-8")


def test_it_shows_the_cost_and_asks(server, tmp_path):
    command = ["run", items_file(tmp_path, 30), "--model", "a", "--model", "b", "--base-url", server.url]
    command += ["-o", tmp_path / "out"]
    dry = run(*command, "--dry-run")
    assert (dry.exit_code, "380 calls (190 to a, 190 to b)" in dry.stdout, "number 0 to" in dry.stdout) == (
        0,
        True,
        True,
    )
    assert "600 calls" in run(*command, "--dry-run", "--design", "full").stdout
    refused = run(*command)
    assert (refused.exit_code, "--yes" in refused.stderr) == (2, True)
    assert (server.requests, (tmp_path / "out").exists()) == ([], False)


def test_a_wrong_key_costs_one_call_and_is_written_nowhere(server, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    server.rule = lambda body, headers: (401, {"error": f"Bad key: {headers['Authorization']}"})
    with pytest.raises(rb.InputError, match="trial call") as error:
        rb.run(sums(5), "m", tmp_path, base_url=server.url, key_variable="MY_KEY")
    assert [headers["authorization"] for _, headers in server.requests] == [f"Bearer {KEY}"]
    assert KEY not in str(error.value) + (tmp_path / "replies.jsonl").read_text()


def test_openais_key_and_headers_go_to_no_other_host(server, tmp_path, monkeypatch, unfitted):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"authorization: Bearer {KEY}\nX-Token: {KEY}")
    rb.run(sums(3), "m", tmp_path, base_url=server.url)
    assert KEY not in str(server.requests)
    urls = ["https://api.openai.com/v1", "http://api.openai.com/v1", "https://api.openai.com.example/v1"]
    assert [Endpoint(base_url=url).key() for url in urls] == [KEY, None, None]


def test_a_settings_file_gives_each_model_its_own(tmp_path):
    (path := tmp_path / "m.toml").write_text(
        '[models.a]\nbase_url = "http://localhost:1/v1"\nmodel = "x"\n[models.b]\ntemperature = 0\n'
    )
    found = endpoints([], {"temperature": 0.7, "key_variable": "K", "max_tokens": 5}, path)
    assert (found["a"].model, found["a"].key_variable, found["a"].decoding) == (
        "x",
        None,
        {"temperature": 0.7, "max_tokens": 5},
    )
    assert (found["b"].key_variable, found["b"].decoding) == ("K", {"temperature": 0, "max_completion_tokens": 5})
    path.write_text("[models.a]\nextra.seed = 1\n")
    with pytest.raises(rb.InputError, match="repeats identical"):
        endpoints([], {}, path)


def test_errors_that_persist_stop_the_run(server, tmp_path):
    server.rule = lambda *_: (400, {}) if len(server.requests) > 20 else None
    with pytest.raises(rb.InputError, match="in a row"):
        rb.run(sums(100), "m", tmp_path, base_url=server.url)
    assert len(server.requests) < 50


def test_troubles_are_counted_apart_and_a_new_version_fails_the_check(server, tmp_path, unfitted):
    special = {
        2: completion("", finish_reason="length"),
        3: completion(None, refusal="I cannot."),
        4: completion(None),
        5: completion("7", model="another"),
    }
    server.rule = lambda *_: (reply := special.get(len(server.requests))) and (200, reply)
    result = rb.run(sums(6), "m", tmp_path, base_url=server.url, concurrency=1)
    counts = pd.read_csv(tmp_path / "calls.csv")[["calls", "errors", "truncated", "refusals", "empty", "output_tokens"]]
    assert list(counts.sum()) == [38, 0, 1, 1, 2, 5 * 38]
    assert status(result, "one_version") == "fail"


def test_another_prompt_or_setting_is_refused_and_another_grader_is_free(server, tmp_path, unfitted):
    options = {"base_url": server.url, **EDIT}
    rb.run(sums(12), "m", tmp_path, **options)
    paid = len(server.requests)
    for change, message in [({"temperature": 1}, "decoding"), ({"template": "Q: {stem}"}, "another prompt")]:
        with pytest.raises(rb.InputError, match=message):
            rb.run(sums(12), "m", tmp_path, **options, **change)
    graded = rb.run(sums(12), "m", tmp_path, **options, grader=lambda reply, item: 0.5 * (item["item_id"] == "q0"))
    assert row(graded, "baseline", "mean_score")["observed"] == pytest.approx(0.5 / 12)
    assert len(server.requests) == paid


def test_a_full_disk_keeps_every_whole_line(tmp_path):
    with writable_log(tmp_path / "replies.jsonl") as log:
        log.append(Call("m", "1", "baseline"), "", "", Reply("kept"))
        file = log._file

        class Full:
            truncate = file.truncate

            def write(self, line):
                file.write(line[:20])
                raise OSError(errno.ENOSPC, "No space left on device")

        log._file = Full()
        with pytest.raises(rb.InputError, match="No space left"):
            log.append(Call("m", "2", "baseline"), "", "", Reply("lost"))
    with writable_log(tmp_path / "replies.jsonl") as log:
        log.append(Call("m", "3", "baseline"), "", "", Reply("later"))
    calls = [Call("m", item, "baseline") for item in "123"]
    assert list(Log(tmp_path / "replies.jsonl", None).responses(calls)) == ["kept", None, "later"]


def test_the_lean_design_is_not_taken_for_missing_calls(tmp_path, unfitted):
    result = rb.run(sums(90), answer, tmp_path)
    families = result.study.table["family"].value_counts()
    assert [families[name] for name in ("baseline", "repeat", "format", "perturbation")] == [90, 30, 180, 270]
    assert result.missing_calls.empty
    plan = rb.plan(effect=0.1, accuracy=0.9, format_rate=0.1, perturbations=3, items=[90], designs=["lean", "full"])
    assert list(plan.designs["calls"]) == [len(result.study.table), 900]


def test_each_model_stops_at_its_own_width_and_a_budget_caps_all(tmp_path, unfitted):
    rng = random.Random(0)
    models = {"noisy": lambda prompt: answer(prompt, rng), "steady": lambda prompt: "same"}
    options = {"grader": lambda reply, item: reply in ("same", f"The answer is {item['answer']}."), **EDIT}
    result = rb.run(sums(1500), models, tmp_path / "a", width=0.12, **options)
    items = result.study.table.groupby("model")["item_id"].nunique()
    assert (items["steady"], 250 < items["noisy"] < 500) == (100, True)
    estimate = row(result, "drop_stopwords", "beyond_format", "noisy")
    assert 0.1 < estimate["boot_upper"] - estimate["boot_lower"] < 0.13
    previews = []
    rb.run(sums(1500), models, tmp_path / "a", width=0.12, confirm=previews.append, **options)
    assert previews[0].calls == {"noisy": 0, "steady": 0}
    rb.run(sums(1500), models, tmp_path / "b", width=0.12, budget=1200, **options)
    assert 1190 < len(logged(tmp_path / "b")) <= 1200


def test_items_without_a_reference_are_graded_by_similarity(tmp_path, unfitted):
    items = [{"id": item["id"], "question": item["question"]} for item in sums(12)]
    result = rb.run(items, {"echo": lambda prompt: prompt}, tmp_path, **EDIT)
    assert row(result, "(repeat)", "drift")["observed"] == 0 < row(result, "drop_stopwords", "drift")["observed"]
    with pytest.raises(rb.InputError, match="no `answer`"):
        rb.run([*items[:5], *sums(12)[5:]], answer, tmp_path / "other")


def test_memory_does_not_grow_with_the_replies(tmp_path, unfitted):
    rb.run(sums(3), answer, tmp_path / "imports")
    tracemalloc.start()
    rb.run(sums(60), {"long": lambda prompt: "x" * 200_000}, tmp_path, grader=lambda reply, item: True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "replies.jsonl").stat().st_size / 2


def test_a_number_is_an_index_only_where_there_are_options(tmp_path, unfitted):
    items = [{"id": "a", "question": "Which is the fruit?", "options": ["oak", "pear"], "answer": 1}, *sums(3)]
    rb.run(items, {"m": lambda prompt: "B" if "pear" in prompt else "2"}, tmp_path, **EDIT)
    correct = pd.read_csv(tmp_path / "outcomes.csv").groupby("item_id")["correct"].mean()
    assert correct.to_dict() == {"a": 1, "q0": 0, "q1": 1, "q2": 0}
