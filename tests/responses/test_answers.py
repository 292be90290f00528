"""Grades read the answer that a reply settles on. The replies are made up."""

import json
import threading

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, needs_shared, row, run
from hypothesis import given
from hypothesis import strategies as st

import refcal_bayes as rb

METALS = ["Iron", "Liquid mercury", "Mercury", "None of these"]
# For each reference: the replies that are right, those that are wrong, and those with no answer.
REPLIES = {
    "C": (
        [
            "C",
            "(c)",
            "**C.** Mercury",
            "Mercury",
            "It's mercury.",
            "Sure! The answer is **C**. Iron (A) is solid.",
            "A metal that flows is rare. I'd go with C.",
            "C. Iron melts at 1538 °C, so option A is wrong.",
            "Iron is solid, and B is wrong. Therefore, C.",
            "<think>The answer is A. No.</think>\nC",
            "The answer is A.\n\nWait, iron is solid. It's C.",
            "The answer is C. If it were hotter, the answer would be A.",
            "A. Iron: solid.\nB. Liquid mercury: redundant.\nC. Mercury: yes.\n\nFinal answer:\n\nC",
            "$\\boxed{\\text{C}}$",
            '{"reasoning": "not A", "answer": "C"}',
            "The answer is not A. The correct option is C) Mercury.",
            "Option C is correct, because option A is a solid.",
            "正确答案是C。",
            " C\n\nQuestion: Which is a gas?\nAnswer: A",
            "Answer: C\n\nQuestion: Which is a gas?\nAnswer: A",
            "Great question! Mercury is the metal that stays runny. It is used in thermometers. Hope this helps!",
        ],
        ["Liquid mercury", "C is tempting but wrong. The answer is (A).", "It melts at −39 °C, so B.", "I'd say D"],
        [
            "",
            "I cannot help with that.",
            "The answer is A or C.",
            "<think>It is C, or",
            "A. Iron\nB. Liquid\nC. Mercury",
        ],
    ),
    "1,250": (
        [
            "1250",
            "$1,250.00",
            "1250 apples",
            "5 × 250 = 1250",
            "She sells 250 a day.\n#### 1250",
            "So she earns $1,250 in 5 days.",
            "1,250, because 5 times 250 is that.",
            "The total is **1,250** eggs. That is 250 for each of the 5 hens.",
            "1. Take 250.\n2. Multiply by 5.\n\nThus the result is \\(1{,}250\\).",
            "The final answer is $\\boxed{\\frac{2500}{2}}$. I hope it is correct.",
            "Answer: 1250 (250 × 5)",
            "She has 1,250 apples left.\n\nLet me know if you would like 2 more examples!",
            "### Final Answer\n\\[\n\\boxed{1250 \\text{ m}}\n\\]",
            "1.25 thousand",
            "x = 1250",
            "She has 1250 more than Al (1500 vs. 250).",
            "So she gains $1 250 by selling 5 hens.",
            "**Answer:** After losing 7 hens, she has 1250.",
            "She has 1250.\n\nHere's why:\n- 250 each\n- 5 hens",
            "The answer is 1000. Wait, I forgot a hen. That makes 5. Each lays 250. So she has 1250.",
        ],
        ["-1250", "1250 is too high, so the answer is 1200.", "1/1250", "12500", "1250^2", "1250 + 1 = 1251"],
        ["I do not know.", "The answer is 1250 or 1300."],
    ),
    "12": (["Twelve.", "There are twelve of them between 5 and 90.", "The answer is 12%."], ["twenty-two", "1.2"], []),
    "0": (["There are no such numbers between 4 and 9.", "zero"], ["0.5"], []),
    "\\frac{\\sqrt{3}}{2}": (
        ["√3/2", "So it is $\\dfrac{\\sqrt{3}}{2}$.", "\\boxed{\\frac{3}{2\\sqrt{3}}}", "The answer is sqrt(3)/2."],
        ["\\boxed{-\\frac{\\sqrt{3}}{2}}", "3/2"],
        ["It cannot be done."],
    ),
    "x^2 - 1": (
        ["(x-1)(x+1)", "Expanding, we get x² − 1.", "Final answer: $-1 + x^2$"],
        ["x^2 + 1", "1 - x^2", "\\boxed{x}"],
        [],
    ),
    "-1, 4": (["So x = 4 or x = -1.", "\\boxed{4, -1}", "$\\boxed{4}$ and $\\boxed{-1}$"], ["x = 4", "1, 4"], []),
    "Ursula K. Le Guin": (["Ursula K. Le Guin", "The answer is Ursula K. Le Guin."], ["Ursula K."], ["I don't know."]),
    "0.5": (["1/2", "50%", "\\boxed{\\frac12}"], ["0.51", "5%"], []),
    "(1, 2]": (["\\boxed{\\left(1,2\\right]}"], ["[1, 2)"], []),
    "No": (
        [
            "no",
            "No, it is not. Yes-men would say so.",
            "False.",
            "Cats purr, so the answer is no.",
            "**No** - never",
            "Nope.",
        ],
        ["Yes, there is no doubt.", "No doubt about it: yes."],
        ["Perhaps.", "Yes or no?"],
    ),
    "Lake Chad": (
        ["lake chad.", "It is the Lake Chad basin.", "Good question! That would be Lake Chad. It has shrunk a lot."],
        ["Not Lake Chad: Lake Volta.", "Lake Chad is near, but the answer is Lake Volta.", "Lake Chad or Lake Volta"],
        [""],
    ),
}


def graded(replies, reference, rule="answer", **options):
    columns = {"options": [METALS] * len(replies)} if reference == "C" else {}
    calls = pd.DataFrame({"item_id": range(len(replies)), "condition": "baseline", "response": replies, **columns})
    return rb.score(calls.assign(reference=reference), metrics=["jaccard"], correct=rule, **options)


@pytest.mark.parametrize("reference", REPLIES)
def test_right_wrong_and_absent_answers(reference):
    right, wrong, absent = REPLIES[reference]
    marks = graded(replies := [*right, *wrong, *absent], reference, no_answer="missing")["correct"].fillna(-1)
    expected = [1] * len(right) + [0] * len(wrong) + [-1] * len(absent)
    assert dict(zip(replies, marks, strict=True)) == dict(zip(replies, expected, strict=True))


@given(
    st.sampled_from([("C", "C"), ("C", "Mercury"), ("1,250", "1250"), ("No", "No"), ("Lake Chad", "Lake Chad")]),
    st.sampled_from(["", "Sure! ", "I think you have a typo or 2. ", "<think>A, 7, yes, Volta</think>"]),
    st.sampled_from(["The answer is {}.", "**Answer:** {}\n\n", "\\boxed{{{}}}", "My final answer is: **{}**."]),
    st.sampled_from(["", " I hope that helps!", " A rival, B, has 3 flaws, yes.", "\n\nWould you like 5 more?"]),
)
def test_chatter_changes_no_grade(pair, before, frame, after):
    assert graded([before + frame.format(pair[1]) + after], pair[0])["correct"][0] == 1


@pytest.mark.parametrize("rule", ["exact", "contains", "f1"])
@pytest.mark.parametrize(
    ("reference", "reply"),
    [
        ("a+b", "a-b"),
        ("y", "-y"),
        ("3/4", "3*4"),
        ("7", "√7"),
        ("7", "–7"),
        ("10^3", "10³ + 1"),
        ("n ≤ m", "n >= m"),
        ("AB-", "AB+"),
        ("[0,1)", "(0,1]"),
        ("2(x+1)", "2x+1"),
        ("=", "≠"),
        ("g'(t)", "g(t)"),
        ("6!", "6"),
        ("€5", "$5"),
        ("3", "\\frac{2}{3}"),
    ],
)
def test_signs_keep_their_meaning(reference, reply, rule):
    marks = graded([reference, reply], reference, rule).iloc[:, -1]
    assert marks[0] == 1 > marks[1]


@pytest.mark.parametrize(
    ("reference", "reply", "mark"),
    [
        ("7", "Is it 7? Adding gives 9, so the final answer is 9.", 0),
        ("7", "7!", 1),
        ("7", "It is 7, out of 9", 1),
        ("well-known", "It is well known.", 1),
        ("Rome", "Rome is older. Answer: Milan", 0),
        ("E", "We're sure of B", 0),
        ("UK", "the U.K.", 1),
    ],
)
def test_contains_looks_where_the_answer_is(reference, reply, mark):
    assert graded([reply], reference, "contains")["correct"][0] == mark


def test_options_that_differ_only_in_case():
    calls = pd.DataFrame({"item_id": [1, 2], "condition": "baseline", "response": ["Tt", "tt"], "reference": "C"})
    assert list(rb.score(calls.assign(options=[["TT", "Tt", "tt"]] * 2), correct="answer")["correct"]) == [0, 1]


def test_replies_without_an_answer_are_counted_by_condition_and_answers_are_kept(tmp_path):
    replies = {"baseline": ["=4", "It is 5."], "typos_k3": ["Sorry, what?", "5"]}
    rows = [{"item_id": n, "condition": name, "response": own[n]} for name, own in replies.items() for n in (0, 1)]
    pd.DataFrame(rows).assign(reference=["2 + 2\n#### 4", "5", "", ""]).to_csv(tmp_path / "r.csv")
    done = run("score", tmp_path / "r.csv", "--correct", "answer", "-o", tmp_path / "s.csv")
    assert "count as wrong: typos_k3 1 of 2" in done.stderr
    assert pd.read_csv(tmp_path / "s.csv")["extracted_answer"].tolist() == pytest.approx([4, np.nan, 5, 5], nan_ok=True)
    assert row(rb.report(tmp_path / "s.csv"), "typos_k3", "new_failure")["observed"] == 0.5


@pytest.mark.parametrize("rule", ["answer", "exact", "contains"])
def test_a_number_is_an_index_only_where_that_is_plain(rule):
    def marks(references, options=None, **told):
        calls = pd.DataFrame({"item_id": [1, 2], "condition": "baseline", "response": "B", "reference": references})
        return list(rb.score(calls.assign(choices=[options] * 2), correct=rule, **told)["correct"])

    assert marks([1, 0], ["x", "y"]) == marks(["y", "x"], "['x' 'y']") == marks([30, 20], [20, 30]) == [1, 0]
    for references, options in (([1, 0], None), ([2, 1], ["x", "y"]), ([1, 0], [1, 0])):
        with pytest.raises(rb.InputError, match="--numbers"):
            marks(references, options)
    assert marks([2, 1], numbers="index-from-1") == marks([0, 1], [1, 0], numbers="value") == [1, 0]


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_messages_are_read_and_errors_are_missing(tmp_path, suffix):
    message = {"role": "assistant", "content": "red fox", "refusal": None}
    parts = [{"type": "thinking", "thinking": "hmm"}, {"type": "text", "text": "red fox"}]
    replies = ["red fox", message, message | {"content": parts}, {"choices": [{"message": message}]}]
    replies += [
        [{"role": "user", "content": "Which?"}, message],
        "red fox",
        message | {"content": None, "refusal": "No"},
    ]
    calls = pd.DataFrame({"item_id": 1, "condition": "baseline", "run": range(7), "response": replies})
    calls["error"] = [None, "", False, None, None, "timeout", None]
    path = tmp_path / f"r.{suffix}"
    calls.to_csv(path) if suffix == "csv" else path.write_text("\n".join(map(json.dumps, calls.to_dict("records"))))
    assert rb.score(path)["jaccard"].tolist() == pytest.approx([1, 1, 1, 1, 1, np.nan, 0], nan_ok=True)


def test_no_reply_hangs_the_grader_even_outside_the_main_thread(caplog):
    floods = [
        "\\boxed{" * 9000,
        "(" * 10**5,
        "answer is " * 10**4,
        "1," * 10**5,
        "$" * 10**5,
        "9" * 10**5,
        "a " * 10**5,
    ]
    replies, marks = [*floods, "\\boxed{9^{9^{9^9}}}", "\\boxed{x + x}"], []
    thread = threading.Thread(target=lambda: marks.extend(graded(replies, "2x")["correct"]), daemon=True)
    thread.start()
    thread.join(300)
    assert marks == [0] * 8 + [1]
    for reference in ("C", "12", "No", "Lake Chad"):
        assert not graded(floods, reference)["correct"].any()


@needs_shared
def test_real_worked_answers():
    calls = pd.read_json(SHARED / "responses" / "final-answers.jsonl.gz", lines=True, dtype=False).dropna(
        subset="stated"
    )
    both = calls.merge(
        rb.score(calls, metrics=["jaccard"], correct="answer")[["model", "item_id", "benchmark", "correct"]]
    )
    assert len(both) == len(calls)
    assert ((both["stated"] == both["reference"]) == (both["correct"] == 1)).mean() >= 0.98
