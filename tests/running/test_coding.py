"""Coding studies through `run`: tests, the editor's edits, and the features that need a tokenizer or a model."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from helpers import program, run
from stand_in import StandIn, completion

import refcal_bayes as rb
from refcal_bayes import run_api
from refcal_bayes.coding.sandbox import Sandbox, Trial, Verdict
from refcal_bayes.prompts.semantic_shift import semantic_shift

FEW = {"repeats": 1, "formats": 1}
QUESTION = {"id": "q", "question": "Which large animal can carry 20 boxes and does not swim?", "answer": "camel"}


def problems(count):
    doc = "Return the given number, increased by the small constant {}.\n    >>> add_some(0)\n    {}"
    return [
        {
            "task_id": f"HumanEval/{n}",
            "prompt": f'def add_some(x):\n    """{doc.format(n, n)}\n    """\n',
            "entry_point": "add_some",
            "canonical_solution": f"    return x + {n}\n",
            "test": f"def check(candidate):\n    assert candidate(1) == {n + 1}\n",
        }
        for n in range(count)
    ]


def coder(prompt):
    """It needs the word "increased"."""
    name, constant = re.search(r"def (\w+)", prompt)[1], re.search(r"\d+", prompt)[0]
    return f"```python\ndef {name}(x):\n    return x + {constant if 'increased' in prompt else -1}\n```"


def editor(request):
    if offered := re.search(r"from it: (\w+)", request):
        return f"`{offered[1]} -> {'anti' if 'opposite' in request else 'meta'}{offered[1]}`"
    return (
        re.findall(r"<text>\n.*?</text>", request, re.DOTALL)[-1].replace("the given", "this").replace("large", "big")
    )


@pytest.fixture(autouse=True)
def unfitted(monkeypatch):
    monkeypatch.setattr(run_api, "fit", lambda study, *_, **__: rb.report(study))


def test_code_is_tested_in_both_arms_under_a_template_and_an_editors_tracks(tmp_path):
    program("bwrap")
    options = {"perturbations": ["word_deletion", "lexical_flips", "jargon", "paraphrase"], "steps": 2, **FEW}
    options |= {"template": "Complete this, please:\n{stem}", "mask_name": True, "editor": editor}
    previews = []
    rb.run(problems(6), coder, tmp_path, confirm=lambda preview: previews.append(preview) or True, **options)
    outcomes = pd.read_csv(tmp_path / "outcomes.csv")
    prompts = rb.make_references(problems(6), **options)
    both = outcomes.merge(prompts, on=["item_id", "condition", "identifier"])
    assert len(both) == len(outcomes) == previews[0].calls["coder"] == 6 * 2 * 10
    assert both["correct"].tolist() == both["prompt"].str.contains("increased").astype(int).tolist()
    assert 0 < both["correct"].mean() < 1
    assert both.query("condition == 'paraphrase'")["prompt"].str.contains(r"this number.*\n    >>> ").all()

    rb.run(problems(6), coder, tmp_path, confirm=previews.append, **options)
    assert (previews[0].editor_calls, previews[1].editor_calls, previews[1].calls) == (90, 0, {"coder": 0})


def test_a_timeout_is_wrong_and_a_broken_sandbox_is_missing(tmp_path, monkeypatch):
    program("bwrap")
    working = Sandbox.run
    monkeypatch.setattr(
        Sandbox, "run", lambda self, code: Trial(Verdict.BROKEN) if "77" in code.solution else working(self, code)
    )
    replies = {"0": "    while True: pass", "1": "    return 77"}
    model = {"m": lambda prompt: replies.get(re.search(r"\d+", prompt)[0]) or coder(prompt)}
    rb.run(problems(5), model, tmp_path, perturbations=["sequence_spaces"], test_seconds=1, **FEW)
    correct = pd.read_csv(tmp_path / "outcomes.csv").groupby("item_id")["correct"].mean()
    np.testing.assert_array_equal(correct, [0, np.nan, 1, 1, 1])
    assert pd.read_csv(tmp_path / "calls.csv")[["timeouts", "ungraded", "errors"]].sum().tolist() == [4, 4, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"canonical_solution": "    return None"}, "does not pass"),
        ({"test": "def check(candidate):\n    pass"}, "pass without any reply"),
        ({"test": "assert add_some(1)"}, "must define"),
    ],
)
def test_faulty_tests_cost_no_call(tmp_path, change, message):
    program("bwrap")
    with pytest.raises(rb.InputError, match=message):
        rb.run([problems(1)[0] | change], {"m": pytest.fail}, tmp_path)


def test_without_a_sandbox_evalplus_runs_the_code(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(rb.InputError, match="--grader evalplus"):
        rb.run(problems(4), {"m": pytest.fail}, tmp_path)
    options = {"grader": "evalplus", "mask_name": True, "perturbations": ["sequence_spaces"], **FEW}
    with pytest.raises(rb.InputError, match=r"samples\.jsonl"):
        rb.run(problems(4), {"m": coder}, tmp_path, **options)
    samples = pd.read_json(tmp_path / "samples.jsonl", lines=True)
    assert (samples["task_id"].nunique(), samples["solution"].str.contains("add_some = solved").sum()) == (164, 4)
    samples["base_status"] = samples["task_id"].map({"HumanEval/0": "timeout", "HumanEval/1": "fail"}).fillna("pass")
    results = {task: rows.to_dict("records") for task, rows in samples.groupby("task_id")}
    (tmp_path / "samples_eval_results.json").write_text(json.dumps({"eval": results}))
    rb.run(problems(4), {"m": pytest.fail}, tmp_path, **options)
    assert pd.read_csv(tmp_path / "outcomes.csv").groupby("item_id")["correct"].mean().tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (QUESTION["question"].upper(), "the same text"),
        ("A camel.", "shorter"),
        ("Sure! Which big animal can carry 20 boxes and does not swim?", "more than the new text"),
        ("Which big animal can carry 25 boxes and does not swim?", "number"),
        ("Which big animal can carry 20 boxes and does swim?", "negation"),
        ("Which small animal can carry 20 boxes and does not swim?", "opposite"),
        ("A big animal can carry 20 boxes and does not swim.", "no longer a question"),
        ("Which big animal can carry 20 boxes and does not swim? The answer is C.", "gives away"),
        ("Which big animal can carry 20 boxes and does not swim?\n\nAnything else?", "more than the new text"),
        ("Which camel can carry 20 boxes and does not swim?", "gives away"),
    ],
)
def test_a_bad_paraphrase_is_tried_again_and_never_used(reply, fault, caplog):
    requests = []
    prompts = rb.make_references([QUESTION], perturbations=["paraphrase"], editor=lambda r: requests.append(r) or reply)
    assert (len(requests), prompts["applied"].iloc[-1]) == (3, 0)
    assert fault in requests[1].splitlines()[-1]
    assert "replies rejected 3" in caplog.text and "given up 1 of 1" in caplog.text


@pytest.mark.parametrize(
    ("reply", "is_used"),
    [('"Tom owns 3 hens and 5 cows."', 1), ("Tim owns 3 hens and 5 cows.", 0), ("Tom owns 5 hens and 3 cows.", 0)],
)
def test_a_paraphrase_keeps_names_and_the_order_of_numbers(reply, is_used):
    items = [{"id": "q", "question": "Tom has 3 hens and 5 cows."}]
    prompts = rb.make_references(items, perturbations=["paraphrase"], editor=lambda _: reply)
    assert prompts["prompt"].iloc[-1] == (reply.strip('"') if is_used else items[0]["question"])


@pytest.mark.parametrize("damage", [(">>> add_some(0)", ">>> add_some(0 )"), ("this", 'this """')])
def test_a_paraphrase_must_keep_the_code(damage):
    def careless(request):
        return editor(request).replace(*damage)

    assert rb.make_references(problems(1), perturbations=["paraphrase"], editor=careless)["applied"].iloc[-1] == 0


def test_each_step_changes_one_more_word_until_three_replies_are_bad():
    good = ["large -> small", "Sure: **carry** → drop."]
    bad = ["carry -> replacement", "boxes -> paper bags", "large -> big", "animal -> camel", "swim -> twelve"]
    replies = iter(["20 -> 30", bad[0], good[0], *bad[1:3], good[1], *bad[2:]])
    prompts = rb.make_references([QUESTION], perturbations=["lexical_flips"], editor=lambda _: next(replies))
    assert prompts.query("track != ''")[["dose", "expect", "prompt"]].to_numpy().tolist() == [
        [1, "adapt", "Which small animal can carry 20 boxes and does not swim?"],
        [2, "adapt", "Which small animal can drop 20 boxes and does not swim?"],
    ]
    assert next(replies, None) is None


def test_the_editors_calls_are_paid_once_and_its_file_gives_the_same_prompts(tmp_path):
    (items := tmp_path / "items.json").write_text(json.dumps([QUESTION]))
    out, again, edits = tmp_path / "prompts.jsonl", tmp_path / "again.jsonl", tmp_path / "prompts.edits.jsonl"
    with StandIn() as server:
        server.rule = lambda body, _: (200, completion(editor(body["messages"][0]["content"])))
        command = ["make-references", items, "-o", out, "--editor", "e", "--base-url", server.url, "--steps", 2]
        assert (run(*command).exit_code, len(server.requests)) == (2, 0)
        assert [run(*command, "--yes").exit_code, run(*command).exit_code, len(server.requests)] == [0, 0, 5]
        assert run("make-references", items, "-o", again, "--edits", edits).exit_code == 0
        assert again.read_text() == out.read_text()
        edits.write_text(corrected := edits.read_text().replace("big", "huge"))
        assert (run(*command).exit_code, edits.read_text()) == (2, corrected)


def test_token_features_and_erased_formats(tmp_path, caplog):
    from tokenizers import Tokenizer, models, pre_tokenizers

    pieces = ["?", '"', "which", "is", "the", "large", "##st", "small", "##est", "lake", "##r"]
    tokenizer = Tokenizer(models.WordPiece({piece: at for at, piece in enumerate(pieces)}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    edits = pd.DataFrame({"item_id": ["q"], "condition": "flip", "stem": "which is the smallestr lake"})
    items = [{"id": "q", "question": "which is the large lake"}]
    options = {"perturbations": ["drop_stopwords"], "edits": edits, "tokenizer": tmp_path}
    features = rb.make_references(items, **options).set_index("condition")[["tokens_added", "word_pieces"]]
    assert features.loc[["baseline", "fmt_quotes", "fmt_spaces", "drop_stopwords", "flip"]].to_numpy().tolist() == [
        *([0, 0], [2, 0], [0, 0], [-2, 0], [2, 3])
    ]
    assert "fmt_spaces 1 of 1, fmt_newlines 1 of 1." in caplog.text and "fmt_quotes" not in caplog.text

    rb.run(items, {"m": lambda prompt: prompt}, tmp_path / "out", design="full", grader=lambda *_: True, **options)
    assert pd.read_csv(tmp_path / "out/outcomes.csv").set_index("condition").loc["flip", "word_pieces"] == 3


def test_semantic_shift_of_a_hand_worked_pair():
    """One of two sentences turns by a right angle: half of the mass moves √2, and one of two cosines falls to 0."""
    vectors = dict(zip(["A.", "B.", "C."], np.eye(3), strict=True))
    shift, *parts = semantic_shift("A. B.", "A. C.", vectors.get, lambda *_: 0.9, lambda *_: 0.25)
    assert parts == pytest.approx([2**0.5 / 2, 0.1, 0.75, 0.5])
    assert shift == pytest.approx((0.28284 + 0.06 + 0.3 + 0.35) / 2.1, abs=1e-5)
