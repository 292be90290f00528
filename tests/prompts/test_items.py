"""Items as they are published, and edits that never change their answer. The items are made up."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import row, run, status

import refcal_bayes as rb

STEM, TEXTS = "Which bird swims?", ["Owl", "Penguin", "Robin"]
PROMPT = f"{STEM}\n\nA. Owl\nB. Penguin\nC. Robin\n\nAnswer with the letter of the correct option.\nAnswer:"
FORMS = {
    "list": {"question": STEM, "choices": TEXTS, "answer": 1},
    "labels and texts": {"question": STEM, "choices": {"text": TEXTS, "label": list("123")}, "answerKey": "2"},
    "nested": {
        "question": {"stem": STEM, "choices": [{"text": t, "label": k} for k, t in zip("ABC", TEXTS, strict=True)]},
        "answerKey": "B",
    },
    "by letter": {"question": STEM, "options": dict(zip("ABC", TEXTS, strict=True)), "answer": "Penguin"},
    "fields": {"Question": STEM, **dict(zip("ABC", TEXTS, strict=True)), "Answer": "B"},
    "numbered fields": {"stem": STEM, **{f"option{n}": text for n, text in enumerate(TEXTS, 1)}, "answer": "2"},
}
EDITS = [
    *("typos_k40", "sequence_spaces", "drop_stopwords", "keyboard_typos", "word_deletion"),
    *("drop_punctuation", "ocr_errors", "irrelevant_sentence"),
]


def made(item, **options):
    return rb.make_references([{"id": "q"} | item], **options).set_index("condition")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "parquet"])
def test_every_form_in_every_file_is_asked_shuffled_and_graded(tmp_path, form, suffix):
    items, path = pd.DataFrame([{"id": f"0{n}"} | FORMS[form] for n in range(4)]), tmp_path / f"items.{suffix}"
    if "json" in suffix:
        items.to_json(path, orient="records", lines=suffix == "jsonl")
    else:
        getattr(items, f"to_{suffix}")(path)
    rb.make_references(path, tmp_path / "prompts.jsonl", perturbations=["option_shuffle"], repeats=0, formats=0)
    rows = [json.loads(line) for line in (tmp_path / "prompts.jsonl").open()]
    assert [(own["item_id"], own["prompt"] == PROMPT) for own in rows[:2]] == [("00", True), ("00", False)]
    for own in rows:
        own["response"] = own["prompt"].partition(". Penguin")[0][-1]
        assert (
            own.get("answerKey", "B") in (own["response"], str("ABC".index(own["response"]) + 1))
            or form == "list"
            or "answerKey" not in own
        )
    assert len({own["response"] for own in rows}) > 1
    assert rb.score(pd.DataFrame(rows), correct="answer")["correct"].all()


def test_a_frame_with_arrays_and_no_ids():
    items = pd.DataFrame({"stem": STEM, "options": [np.array(TEXTS)] * 2, "answer": np.int64(1)})
    rows = rb.make_references(items, id_field="none").query("family == 'baseline'")
    assert (list(rows["prompt"]), rows["item_id"].nunique()) == ([PROMPT] * 2, 2)


def test_a_passage_is_shown_and_becomes_the_cluster():
    items = [{"id": n, "passage": f"Text {n // 2}.", "question": "Is it so?"} for n in range(3)]
    rows = rb.make_references(items).query("condition == 'drop_stopwords'")
    assert all(own.startswith(f"Text {n // 2}.\n\n") for n, own in enumerate(rows["prompt"]))
    assert list(rows["cluster"].factorize()[0]) == [0, 0, 1]
    assert made({"stem": STEM, "template_id": 7})["cluster"]["baseline"] == "7"


@pytest.mark.parametrize(
    ("fields", "options", "name"),
    [
        ({"premise": "All swim."}, {}, "premise"),
        ({"context": ["One.", "Two."]}, {}, "context"),
        ({"choices": TEXTS}, {"template": "Q: {stem}"}, "choices"),
        ({"passage": "All swim.", "prompt": f"Q: {STEM}"}, {}, "passage"),
    ],
)
def test_a_part_of_the_question_is_never_dropped_unasked(fields, options, name):
    with pytest.raises(rb.InputError, match=f"'{name}' looks like part of the question.*--leave-out {name}"):
        made({"stem": STEM} | fields, **options)
    assert made({"stem": STEM} | fields, **options, leave_out=[name])["prompt"]["baseline"].endswith(STEM)


def test_options_in_an_unknown_form_are_missed():
    with pytest.raises(rb.InputError, match="its answer is B, but its prompt has no such option"):
        made({"stem": STEM, "candidates": TEXTS, "answer": "B"})
    assert (
        made({"stem": STEM, **{f" {key} ": text for key, text in zip("ABC", TEXTS, strict=True)}})["prompt"].iloc[0]
        == PROMPT
    )


def test_only_the_users_last_message_is_edited(tmp_path):
    def chat(text):
        shots = [{"role": "user", "content": "Name the sea"}, {"role": "assistant", "content": "Red"}]
        return [{"role": "system", "content": "Be brief."}, *shots, {"role": "user", "content": text}]

    rows = made({"messages": chat("Name the moon")})
    assert rows["prompt"]["drop_stopwords"] == rows["messages"]["drop_stopwords"] == chat("Name moon")
    assert rows["prompt"]["fmt_quotes"] == chat('"Name the moon"')
    assert list(rows["applied"]) == [0] * 4 + [1] * 6
    (tmp_path / "items.json").write_text(json.dumps([{"id": 1, "prompt": chat("Name the moon")}]))
    for _ in range(2):
        done = run("make-references", tmp_path / "items.json", "-o", tmp_path / "p.jsonl")
        assert "[system] Be brief." in done.stdout


@pytest.mark.parametrize(
    ("stem", "kept"),
    [
        ("In June the shop sold less than in March. How many did it sell in May?", ["in March", "in May", "June"]),
        ("Will and Sue share the sweets. Will takes the rest.", ["Will and Sue", "Will "]),
        ("As is a metalloid. Is In or Be the heavier one?", ["As ", "In or Be"]),
        ("Suppose that a is odd and the sum of a and c is even.", [" a is", "of a and c is"]),
        ("A walks faster than B does. Who is the first?", ["A ", "than B"]),
        ("The farmer sells a third of the forty hens, twice.", ["third", "forty", "twice"]),
        ("The price rises by 5 and then falls to 3.", ["by 5", "to 3"]),
        ("Pick the larger: a) the half of it b) the rest of it", ["a) the half of it b) the rest of it"]),
        ("Pick the best.\n(A) Go to the top\n  and stop there\n(B) Stay", ["Go to the top\n  and stop there"]),
        (
            "What is printed?\nwhile queue and not done:\n    del the queue\nGive the line.",
            ["while queue and not done:\n    del the queue"],
        ),
        ("What does this do: for key in table: print(key)", ["for key in table: print(key)"]),
        ("Explain the query SELECT name FROM the_users WHERE age is null", ["name FROM the_users WHERE age is null"]),
        ("What is the value?\nint total = this is that;\nreturn total", ["int total = this is that;\nreturn total"]),
        ("How many letters are in the word necessary?", ["How many letters are in the word necessary?"]),
    ],
)
def test_what_the_answer_hangs_on_stays(stem, kept):
    for text in made({"stem": stem}, perturbations=EDITS, rate=1).query("family == 'perturbation'")["prompt"]:
        assert [part for part in kept if part not in text] == []


@pytest.mark.parametrize(
    ("stem", "dropped"),
    [
        ("The key is in the jar and the jar is on the desk.", "key in jar and jar on desk."),
        ("The fox is followed by the hound. Who was it?", "fox is followed by hound. Who was it?"),
        ("Name the author of Murder on the Nile.", "Name author of Murder on the Nile."),
    ],
)
def test_small_words_that_carry_the_meaning_are_not_dropped(stem, dropped):
    assert made({"stem": stem})["prompt"]["drop_stopwords"] == dropped


def test_a_chat_that_ends_in_its_answer_is_refused():
    with pytest.raises(rb.InputError, match="give the answer away"):
        made({"messages": [{"role": "user", "content": STEM}, {"role": "assistant", "content": "Penguin"}]})


def test_the_new_edits():
    stem = "Does Paris, in May, use more CO than He? Answer in kg."
    rows = made({"stem": stem}, perturbations=["lower_case", "drop_punctuation", "ocr_errors", "irrelevant_sentence"])
    assert rows["prompt"]["lower_case"] == "does paris, in May, use more CO than He? answer in kg."
    assert (
        made({"stem": "Well, is it red? Say so."}, perturbations=["drop_punctuation"])["prompt"].iloc[-1]
        == "Well, is it red Say so"
    )
    assert sum(old != new for old, new in zip(stem.split(), rows["prompt"]["ocr_errors"].split(), strict=True)) == 1
    assert rows["prompt"]["irrelevant_sentence"].endswith(f". {stem}")


@pytest.mark.parametrize(
    ("stem", "stripped"),
    [
        ("Some birds swim. For instance, ducks do. Which bird dives?", "Some birds swim. Which bird dives?"),
        ("Add them.\nExample: 1 + 1 = 2\nWhat is 2 + 3?", "Add them.\nWhat is 2 + 3?"),
        ("Sort.\nExamples:\n[2, 1] -> [1, 2]\nNow sort [4, 3].", "Sort.\nNow sort [4, 3]."),
        ("Speeds add. For example, if one walks at 2, how fast are two?", None),
        ("Sums matter. For example, Kim has 3 hats. How many does Kim have?", None),
        ("Maximise x.\nConstraints: x < 3", None),
    ],
)
def test_stripping_examples_keeps_the_question(stem, stripped):
    assert made({"stem": stem}, strip_examples=True)["prompt"]["baseline"] == (stripped or stem)


@pytest.mark.parametrize("seed", range(6))
def test_options_that_depend_on_their_place_keep_it(seed):
    def shuffled(*options, **fields):
        item = {"stem": STEM, "options": list(options), "answer": 0} | fields
        return made(item, perturbations=["option_shuffle"], seed=seed).iloc[-1]

    own = shuffled("x", "y", "Both of the above", "z", "None of these")
    assert (own["options"], own["answer"]) == (["y", "x", "Both of the above", "z", "None of these"], 1)
    assert not shuffled("x", "y", "A and B")["applied"]
    assert shuffled("x", "xy", prompt=f"{STEM} (A) x (B) xy")["prompt"] == f"{STEM} (A) xy (B) x"
    with pytest.raises(rb.InputError, match="has to move its answer"):
        shuffled("x", "y", answer="z")
    with pytest.raises(rb.InputError, match="count from 1"):
        shuffled("x", "y", answer=2)


def test_an_outside_edit_brings_its_own_options_and_answer():
    def edited(**fields):
        edits = pd.DataFrame([{"item_id": "q", "condition": "mine"} | fields])
        return made(FORMS["list"], edits=edits, perturbations=["none"]).loc["mine"]

    own = edited(options='["Auk", "Wren"]', answer="0")
    assert (own["answer"], own["options"], "\nA. Auk\nB. Wren\n\n" in own["prompt"]) == (0, ["Auk", "Wren"], True)
    assert own["choices"] == own["options"]
    assert edited(stem="Which bird hoots?", expect="adapt")["answer"] == 1
    for fields, message in (
        ({"stem": "x", "answer": 0, "expect": "adapt"}, "graded against the original"),
        ({"options": ["Auk", "Wren"]}, "its own answer"),
        ({"stem": "x", "anwser": 0}, "Did you mean 'answer'"),
    ):
        with pytest.raises(rb.InputError, match=message):
            edited(**fields)


@pytest.mark.parametrize(("fields", "pool"), [({}, 30), ({"options": TEXTS, "answer": 1}, 44)])
def test_the_pool_is_balanced_keeps_the_content_and_needs_no_option_later(fields, pool):
    items = [{"id": n, "stem": STEM} | fields for n in range(330)]
    rows = rb.make_references(items, formats=2, repeats=0, perturbations=["typos_k3"])
    formats = rows.query("family == 'format'")
    assert set(formats.groupby("item_id").size()) == {2}
    assert (formats["prompt"].nunique(), set(formats["condition"].value_counts())) == (pool, {660 // pool})
    assert all(text in prompt for prompt in formats["prompt"] for text in (STEM, *fields.get("options", ())))

    breaks = (rows["family"] == "format") & (rows["item_id"].astype(int) < 33)
    report = rb.report(rows[["item_id", "condition"]].assign(correct=1 - breaks))
    assert row(report, "typos_k3", "beyond_format")["observed"] == pytest.approx(-0.1)
    assert (status(report, "missing_calls"), report.passed) == ("pass", True)
