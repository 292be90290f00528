import ast
import json
import re

import pandas as pd
import pytest
from helpers import SHARED, needs_shared, run
from hypothesis import given, settings
from hypothesis import strategies as st

import refcal_bayes as rb
from refcal_bayes.prompts.stem import parse_stem

KEPT = [
    "not",
    "never",
    "isn't",
    "NOT",
    "$x + the y$",
    "`for the a`",
    "f(the, x)",
    "3.5",
    "H2O",
    "camelCase",
    "a = b",
    '"of the"',
]
WORDS = ["the", "on", "of", "ton", "planet", "Größe", "nai\u0308ve", "слово", "不是", "🙂", "is", "moon"]
stems = st.lists(st.sampled_from(KEPT + WORDS), min_size=1, max_size=25).map(" ".join)
any_stems = stems | st.text(min_size=1).filter(str.strip)


def prompts(stem, **options):
    item = {"id": "q", "stem": stem, "options": ["the first one", "not the second"]}
    return rb.make_references([item], **options).set_index("condition")


def test_the_rows_of_one_item():
    rows = prompts("Which of the planets is not red?")
    baseline = rows["prompt"]["baseline"]
    assert "\nA. the first one\nB. not the second\n" in baseline
    assert list(rows["family"]) == ["baseline", *["repeat"] * 3, *["format"] * 3, *["perturbation"] * 3]
    assert rows["prompt"]["fmt_quotes"] == f'"{baseline}"'
    assert rows["prompt"]["fmt_spaces"] == " " * 8 + baseline + " " * 8
    assert rows["prompt"]["fmt_newlines"] == f"\n\n\n{baseline}\n\n\n"
    assert rows["prompt"]["drop_stopwords"].startswith("Which planets not red?\n")
    assert rows["options"]["typos_k3"] == ["the first one", "not the second"]


@settings(max_examples=150)
@given(any_stems, st.integers(0, 9))
def test_edits_stay_in_the_stem_and_applied_tells_the_truth(stem, seed):
    rows = prompts(stem, seed=seed)
    baseline, texts = rows["prompt"]["baseline"], rows["prompt"]
    assert (
        list(rows["applied"]) == list(texts != baseline) == list(rows["prompt_hash"] != rows["prompt_hash"]["baseline"])
    )
    assert all(texts[name].endswith(baseline[len(stem) :]) for name in rows.query("family == 'perturbation'").index)
    assert sorted(texts["typos_k3"]) == sorted(baseline)
    assert sum(old != new for old, new in zip(baseline.split(), texts["typos_k3"].split(), strict=True)) <= 3
    assert len(texts["sequence_spaces"]) - len(baseline) == 3 * rows["applied"]["sequence_spaces"]
    assert texts["sequence_spaces"].split() == baseline.split()


@settings(max_examples=150)
@given(stems, st.integers(1, 40))
def test_negations_mathematics_and_code_survive_and_no_negation_is_made(stem, k):
    rows = prompts(stem, perturbations=[f"typos_k{k}", "sequence_spaces", "drop_stopwords"], leave_out=["options"])
    for text in rows.query("family == 'perturbation'")["prompt"]:
        for kept in [*KEPT, "no", "不是"]:
            pattern = rf"(?<!\S){re.escape(kept)}(?!\S)"
            assert len(re.findall(pattern, text)) == len(re.findall(pattern, stem))
        assert text.count("i\u0308") == stem.count("i\u0308")


@pytest.mark.parametrize(
    ("stem", "editable"),
    [
        ("Let a be 5 kg of a gas", "Let be gas"),
        ("A dose of vitamin A is safe", "dose of vitamin safe"),
        ("A dose of a drug is safe", "A dose of a drug is safe"),
        ("It costs $5 and the other $7.", "It costs the other"),
        ("Pick one:\nA. the sun\nB. the moon", "Pick"),
        ("Solve\n```\nreturn the value\n```\nnow", "Solve now"),
    ],
)
def test_which_words_are_editable(stem, editable):
    assert " ".join(word.text for word in parse_stem(stem).words) == editable


def test_an_edit_depends_only_on_the_seed_the_id_and_the_text():
    items = [{"id": n, "stem": "An astronomer observes that a planet rotates faster"} for n in range(6)]

    def typos(chosen, **options):
        return rb.make_references(chosen, **options).query("condition == 'typos_k3'").set_index("item_id")["prompt"]

    pd.testing.assert_series_equal(typos(items)[3:], typos(items[:2:-1], perturbations=["typos_k3"], repeats=0)[::-1])
    assert typos(items).nunique() == 6
    assert not typos(items).equals(typos(items, seed=1))
    # A change here would change every user's prompts.
    assert typos(items)["0"] == "An astornomer observes htta a planet rotates faster"


def test_a_whole_prompt_is_edited_only_where_its_stem_is():
    item = {
        "id": 1,
        "question": "Name the moon",
        "prompt": "You are the expert.\nName the moon\nThe answer:",
        "family": "x",
    }
    rows = rb.make_references([item], stem_field="question").set_index("condition")
    assert rows["prompt"]["drop_stopwords"] == "You are the expert.\nName moon\nThe answer:"
    assert rows["item_family"]["baseline"] == "x"


def test_the_command_with_the_users_own_edit_and_template(tmp_path):
    (tmp_path / "items.jsonl").write_text('{"id": "007", "stem": "is it not so", "topic": "t"}\n\n')
    (tmp_path / "edits.py").write_text(
        "def shout(stem, rng):\n    return stem.replace({w: w.text.upper() for w in stem.words})\n"
    )
    (tmp_path / "template.txt").write_text("{topic}: {stem}?\n")
    options = ["--perturbations", f"{tmp_path / 'edits.py'}:shout", "--template", tmp_path / "template.txt"]
    assert run("make-references", tmp_path / "items.jsonl", "-o", tmp_path / "p.jsonl", *options).exit_code == 0
    last = json.loads((tmp_path / "p.jsonl").read_text().splitlines()[-1])
    assert (last["item_id"], last["condition"], last["prompt"]) == ("007", "shout", "t: IS IT not SO?")


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ([{"id": 1, "stem": "a b"}, {"id": "1", "stem": "c d"}], r"Item 2 \(id '1'\): its id is also"),
        ([{"id": 1, "text": "a b"}], "--stem-field"),
        ([{"stem": "a b"}], "--id-field"),
        ([{"id": 1, "stem": "a b", "prompt": "c"}], "exactly once"),
        ([], "no items"),
    ],
)
def test_bad_items_are_refused(items, message):
    with pytest.raises(rb.InputError, match=message):
        rb.make_references(items)


@needs_shared
def test_humaneval_keeps_its_code_and_its_doctests():
    def skeleton(code):
        module = ast.parse(code)
        for node in ast.walk(module):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                node.value.value = ""
        return ast.dump(module), re.findall(r"^\s*def .*|^ *>>>.*\n.*", code, re.MULTILINE)

    rows = rb.make_references(SHARED / "items" / "humaneval.jsonl")
    baselines = rows.query("family == 'baseline'").set_index("item_id")["prompt"]
    edited = rows.query("family == 'perturbation'")
    assert edited["applied"].mean() > 0.9
    for item, text in zip(edited["item_id"], edited["prompt"], strict=True):
        assert skeleton(text) == skeleton(baselines[item])


def test_an_error_in_the_users_perturbation_names_the_item():
    def second_word(stem, rng):
        return stem.words[1].text

    items = [{"id": "long", "stem": "Name the moon"}, {"id": "short", "stem": "Why"}]
    with pytest.raises(rb.InputError, match=r"id 'short'.*second_word raised IndexError"):
        rb.make_references(items, perturbations=[second_word])
