import json

import numpy as np
import pandas as pd
import pytest
import sacrebleu
from helpers import SHARED, needs_shared, row, run
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

import refcal_bayes as rb

WORDS = ["The", "the", "cat", "sat", "on", "a", "mat.", "doesn't", "3.5", "well-known", "snake_case", "(yes)", "\n"]
english = st.lists(st.sampled_from(WORDS), min_size=1, max_size=30).map(" ".join).filter(str.strip)


def calls(*responses, **columns):
    names = ["baseline", *(f"fmt_{number}" for number in range(1, len(responses)))]
    return pd.DataFrame({"item_id": "a", "condition": names, "response": responses, **columns})


def scores(*responses, **options):
    return rb.score(calls(*responses), **options).iloc[-1]


@given(english, english)
def test_scores_equal_the_standard_libraries(baseline, response):
    ours = scores(baseline, response)
    assert ours["bleu"] == pytest.approx(sacrebleu.sentence_bleu(response, [baseline]).score / 100)
    assert ours["rouge_l"] == pytest.approx(RougeScorer(["rougeL"]).score(baseline, response)["rougeL"].fmeasure)


@pytest.mark.parametrize(
    ("baseline", "response", "rouge_l", "jaccard"),
    [
        ("a b c a", "c a d", 4 / 7, 2 / 4),
        ("Кошка спит дома", "кошка спит", 4 / 5, 2 / 3),
        ("猫在睡觉", "猫在吃饭", 2 / 4, 2 / 6),
        ("नमस्ते दुनिया", "नमस्ते", 2 / 3, 1 / 2),
    ],
)
def test_hand_worked_scores_in_any_script(baseline, response, rouge_l, jaccard):
    ours = scores(baseline, response)
    assert [ours["rouge_l"], ours["jaccard"]] == pytest.approx([rouge_l, jaccard])
    assert 0 < ours["bleu"] < 1


@pytest.mark.parametrize(
    ("baseline", "response", "expected"),
    [("B", "B", 1), ("好", "好", 1), ("?!", "?! ", 1), ("", " ", 1), ("", "x", 0), ("x", "", 0), ("x", None, np.nan)],
)
def test_identical_empty_and_missing_responses(baseline, response, expected):
    assert list(scores(baseline, response)[["bleu", "rouge_l", "jaccard"]]) == pytest.approx(
        [expected] * 3, nan_ok=True
    )


@pytest.mark.parametrize(
    ("response", "reference", "options", "expected"),
    [
        ("The Paris!", "paris", {"correct": "exact"}, 1),
        ("It is Paris", "Paris", {"correct": "exact"}, 0),
        ("It is $1,200.0 in all", 1200, {"correct": "contains"}, 1),
        ("It is 12.5 or -12", 12, {"correct": "contains"}, 0),
        ("The answer is A.", "A", {"correct": "contains"}, 1),
        ("A guess: it is B, a planet.", "A", {"correct": "contains"}, 0),
        ("Option A fits best", "A", {"correct": "contains"}, 1),
        ("answer: a", "A", {"correct": "contains"}, 1),
        ("B, as it costs a $5 fee", "A", {"correct": "contains"}, 0),
        ("B, which is a **planet**", "A", {"correct": "contains"}, 0),
        ("To Kill A Mockingbird", "to kill a mockingbird", {"correct": "exact"}, 1),
        ("$5", "-$5", {"correct": "exact"}, 0),
        ("-.5", "-0.5", {"correct": "exact"}, 1),
        ("x < 3", "x>3", {"correct": "exact"}, 0),
        ("-> 3", "3", {"correct": "exact"}, 1),
        ("C#", "C++", {"correct": "exact"}, 0),
        ("0.00001", 1e-05, {"correct": "exact"}, 1),
        ("blue", "['red', 'blue']", {"correct": "exact", "lists": "any"}, 1),
        ("red", ["red", "blue"], {"correct": "exact", "lists": "any"}, 1),
        ("red", ["red", "blue"], {"correct": "contains", "lists": "all"}, 0),
        ("red fox", ["red", "blue", "sky"], {"correct": "f1", "lists": "all"}, 2 / 5),
    ],
)
def test_grades_against_a_reference(response, reference, options, expected):
    graded = rb.score(calls("x", response, reference=[reference, None]), **options)
    assert graded.iloc[-1, -1] == pytest.approx(expected)


def test_a_list_of_references_is_ambiguous():
    with pytest.raises(rb.InputError, match="--lists"):
        rb.score(calls("x", "y", reference=[["a b", "c"]] * 2), correct="exact")


def test_halstead_is_described_and_not_fitted():
    # One operator, and two distinct operands that are each used once: a difficulty of 1/2 × 2/2.
    table = rb.score(calls("x = 1", "```python\nx = a + b\n```", "no code here"), metrics=["halstead"])
    assert list(table["halstead"]) == pytest.approx([0, 0.5, np.nan], nan_ok=True)
    with pytest.raises(rb.InputError, match="only described"):
        rb.report(table, outcome="halstead")


def test_embeddings_follow_the_meaning_to_the_end_of_a_long_text():
    pytest.importorskip("sentence_transformers")
    lead = "The committee met on Monday. " * 80
    texts = [lead + ending * 60 for ending in ("The cat sleeps. ", "A kitten is napping. ", "Bond yields fell. ")]
    _, near, far = rb.score(
        calls(*texts), metrics=["embedding"], embedding_model="sentence-transformers/all-MiniLM-L6-v2"
    )["embedding"]
    assert 0 < far < near < 1


def test_the_command_writes_scores_and_settings_but_no_text(tmp_path):
    calls("a secret reply", "a secret", prompt="secret", notes="secret", applied=[0, 1], deleted=[0, 1]).to_csv(
        tmp_path / "r.csv"
    )
    done = run("score", tmp_path / "r.csv", "--metrics", "rouge_l,bleu", "-o", tmp_path / "s.csv")
    assert "0.800" in done.stdout
    assert list(pd.read_csv(tmp_path / "s.csv")["deleted"]) == [0, 1]
    assert "secret" not in (tmp_path / "s.csv").read_text()
    assert "tok:13a" in json.loads((tmp_path / "s-settings.json").read_text())["metrics"]["bleu"]
    assert row(rb.report(tmp_path / "s.csv", outcome="rouge_l"), "fmt_1", "drift")["observed"] == pytest.approx(0.2)
    assert run("score", tmp_path / "r.csv", "-o", tmp_path / "r.csv").exit_code == 2


@needs_shared
@pytest.mark.parametrize("name", ["amega", "tatqa"])
def test_public_responses_are_scored_and_fitted(name):
    assert rb.fit(rb.score(SHARED / "responses" / f"{name}.jsonl.gz"), outcome="rouge_l").passed
