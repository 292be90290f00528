import ast
import json
import os
import re
from itertools import pairwise

import pandas as pd
import pytest
from helpers import SHARED, needs_shared, run
from hypothesis import given
from hypothesis import strategies as st

import refcal_bayes as rb
from refcal_bayes.prompts import synonyms

TRACKS = ["word_deletion", "lexical_flips", "jargon"]
CODE = {
    "task_id": "T/0",
    "entry_point": "longest",
    "prompt": '''def longest(strings):
    """Return the longest string in a list, or the first if not unique. Call longest(x) once.
    For example, ties go left.

    >>> longest(["a", "bb"])
    'bb'

    Constraints:
    * the maximum length is 9
    """
''',
    "canonical_solution": "    return strings.longest if False else max(strings, key=len)\n",
    "test": "def check():\n    assert longest(['longest(']) == 'longest('\n",
}


def has_wordnet():
    try:
        return bool(synonyms.wordnet())
    except rb.InputError:
        return False


needs_wordnet = pytest.mark.skipif(not (os.environ.get("CI") or has_wordnet()), reason="WordNet is not installed")


def texts(stem, *names, **options):
    rows = rb.make_references([{"id": 1, "stem": stem}], perturbations=names, **options)
    return list(rows.query("family == 'perturbation'")["prompt"])


def test_deletion_takes_a_tenth_of_what_remains_and_spares_the_rest():
    words = [f"w{first}{second}" for first in "abcde" for second in "abcdefgh"]
    steps = texts(" ".join(words) + " not `the code`, 3.5.", "word_deletion")
    assert [len(re.findall(r"w\w\w", text)) for text in steps] == [36, 32, 29, 26, 23, 21, 19, 17, 15, 13]
    assert all(text.endswith("not `the code`, 3.5.") for text in steps)
    assert all(set(later.split()) < set(earlier.split()) for earlier, later in pairwise(steps))


def test_flips_accumulate_keep_case_and_articles_and_then_stop(tmp_path):
    (tmp_path / "more.csv").write_text("Word;Opposite\nupper;lower\n")
    steps = texts("Largest of an upper row, not `first`.", "lexical_flips", opposites=tmp_path / "more.csv")
    assert len(steps) == 2
    assert steps[-1] == "Smallest of a lower row, not `first`."
    assert texts("Nothing to flip here.", "lexical_flips") == []


def test_jargon_comes_from_a_glossary_that_users_extend():
    assert (
        texts("Sort a list of cats.", "jargon", glossary={"cats": "felids"})[-1]
        == "Sort an ordered collection of felids."
    )


@needs_wordnet
@given(st.text(min_size=1).filter(str.strip), st.integers(0, 9))
def test_new_edits_leave_what_is_protected_and_do_not_depend_on_other_items(text, seed):
    item = {
        "id": "q",
        "stem": f"Find the largest odd number of students, never $x + first$. {text}",
        "options": ["first"],
    }
    options = {"perturbations": [*TRACKS, "keyboard_typos", "synonyms"], "rate": 0.5, "seed": seed}
    alone, second = (rb.make_references(items, **options) for items in ([item], [item | {"id": "p"}, item]))
    assert list(alone["prompt"]) == list(second.query("item_id == 'q'")["prompt"])
    assert all("never $x + first$." in prompt and "\nA. first\n" in prompt for prompt in alone["prompt"])
    assert list(alone["applied"]) == list(alone["prompt"] != alone["prompt"][0])


def test_a_keyboard_typo_is_one_neighbouring_key_in_the_stated_share_of_words():
    (text,) = texts(" ".join(["sss"] * 200), "keyboard_typos", rate=0.25)
    slips = [word for word in text.split() if word != "sss"]
    assert len(slips) == 50
    assert all(word.count("s") == 2 for word in slips)
    assert set("".join(slips).lower()) == set("s" + "adwezx")


@needs_wordnet
def test_synonyms_keep_the_part_of_speech_the_inflection_and_the_case():
    (text,) = texts("Students helped the largest car after Winter quickly.", "synonyms", rate=1)
    assert re.fullmatch(
        r"Pupils (aided|assisted) the biggest (auto|automobile) after Winter (rapidly|speedily|quickly)\.", text
    )
    assert not synonyms.synonyms_of("light")  # a noun, a verb and an adjective alike


def test_missing_wordnet_gets_a_message(monkeypatch, tmp_path):
    monkeypatch.setenv("WNSEARCHDIR", str(tmp_path))
    monkeypatch.setattr("nltk.data.path", [])
    with pytest.raises(rb.InputError, match=r"nltk\.downloader wordnet"):
        synonyms.wordnet.__wrapped__()


def test_masking_and_stripping():
    rows = rb.make_references([CODE], perturbations=["word_deletion"], mask_name=True, strip_examples=True)
    visible, masked = (own.set_index("condition") for _, own in rows.groupby("identifier", sort=False))
    prose = "Return the longest string in a list, or the first if not unique. Call solved(x) once."
    assert masked["prompt"]["baseline"] == f'def solved(strings):\n    """{prose}\n    """\n'
    assert list(masked["prompt"]) == [text.replace("longest(", "solved(") for text in visible["prompt"]]
    assert masked.loc["baseline", ["entry_point", "canonical_solution"]].tolist() == [
        "solved",
        CODE["canonical_solution"],
    ]
    assert "solved(['longest(']) == 'longest('" in masked["test"]["baseline"]


def test_outside_edits_and_their_features():
    edits = pd.DataFrame(
        {"item_id": [1], "condition": "llm", "stem": "Are some birds not able to fly?", "expect": "Adapt"}
    )
    item = {"id": 1, "stem": "Are all birds able to fly?"}
    row = rb.make_references([item], perturbations=[], edits=edits, features=True).iloc[-1]
    named = [
        "expect",
        "length_change",
        "token_edit_distance",
        "negation_added",
        "negation_deleted",
        "quantifier_changed",
    ]
    assert row[named].tolist() == ["adapt", 5, 2, 1, 0, 1]
    with pytest.raises(rb.InputError, match="no item has"):
        rb.make_references([item | {"id": 2}], edits=edits)
    with pytest.raises(rb.InputError, match="no longer parses"):
        rb.make_references([CODE], edits=edits.assign(item_id="T/0", stem='"""'))


def test_the_design_is_carried_through_collect(tmp_path):
    (tmp_path / "items.jsonl").write_text(json.dumps(CODE | {"level": "easy"}))
    prompts, out = tmp_path / "prompts.jsonl", tmp_path / "outcomes.csv"
    run(
        "make-references",
        tmp_path / "items.jsonl",
        "-o",
        prompts,
        "--perturbations",
        ",".join(TRACKS),
        "--mask-name",
        "--features",
    )
    calls = pd.read_json(prompts, lines=True)[["item_id", "condition", "identifier"]].assign(correct=1)
    common = ["collect", "--benchmark", "b", "-o", out, "--prompts", prompts, "--keep", "level", tmp_path / "log.csv"]
    calls.to_csv(tmp_path / "log.csv")
    assert [run(*common, "--model", "m").exit_code for _ in range(2)] == [0, 0]
    calls.query("identifier == 'masked'").drop(columns="identifier").to_csv(tmp_path / "log.csv")
    assert "--identifier" in run(*common, "--model", "n").stderr
    assert run(*common, "--model", "n", "--identifier", "masked").exit_code == 0
    study = rb.read_outcomes(out)
    assert (len(study.table), study.n_cells, study.design.arms) == (1.5 * len(calls), 3, ("factor:identifier",))
    assert [track.name for track in study.design.tracks] == sorted(TRACKS)
    assert study.design.expectations["lexical_flips_1"] == "adapt"
    assert "feature:token_edit_distance" in study.table
    assert set(pd.read_csv(out)["level"]) == {"easy"}


@needs_shared
@needs_wordnet
@pytest.mark.parametrize("strip", [False, True])
def test_humaneval_goes_through_every_edit_and_its_masked_solutions_pass(strip):
    edits = [*TRACKS, "keyboard_typos", "synonyms", "typos_k3", "sequence_spaces", "drop_stopwords"]
    rows = rb.make_references(
        SHARED / "items" / "humaneval.jsonl", perturbations=edits, mask_name=True, strip_examples=strip
    )
    assert all(ast.parse(text) for text in rows.query("family != 'format'")["prompt"].unique())
    assert any(">>>" in text for text in rows["prompt"]) != strip
    for item in rows.query("identifier == 'masked' and condition == 'baseline'").to_dict("records"):
        exec(f"{item['prompt']}{item['canonical_solution']}\n{item['test']}\ncheck({item['entry_point']})", {})
