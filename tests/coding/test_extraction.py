"""The programs here are the tests' own, so they may run outside a sandbox."""

import pytest

from refcal_bayes.coding.extraction import solution

PROMPT = 'import math\n\n\ndef total(xs):\n    """Add the numbers."""\n'
BODY = "    sum_ = 0\n    for x in xs:\n        sum_ += x\n    return sum_\n"
WHOLE = "def total(xs):\n" + BODY
FLUSH = "sum_ = 0\nfor x in xs:\n    sum_ += x\nreturn sum_\n"
WRONG = "def total(xs):\n    return 0\n"


def works(reply, prompt=PROMPT):
    names = {"__name__": "solution"}
    exec(solution(reply, prompt, "total"), names)
    return names["total"]([1, 2, 4]) == 7


@pytest.mark.parametrize(
    "reply",
    [
        BODY,
        BODY.strip(),
        FLUSH,
        FLUSH + "\nThat's all there is to it.",
        BODY + "\nThis adds them, one by one.",
        "Here is the body:\n" + BODY,
        BODY + "```\nThe fence was opened in the prompt.",
        BODY + "\nprint(total([]) / 0)\nassert total([1]) == 2",
        f"```python\n{BODY}```",
        f"```\n{FLUSH}```\nDone.",
        WHOLE,
        PROMPT + BODY,
        WHOLE.replace("\n", "\r\n"),
        f"Sure, here's the code:\n\n{WHOLE}\nIt doesn't use `sum`.",
        f"Here it is: ```python\n{WHOLE}```",
        f"```Python\n{WHOLE.strip()}```",
        f"```python\n{WHOLE}",
        f"~~~\n{WHOLE}~~~",
        "1. The code:\n   ```python\n" + "".join(f"   {line}\n" for line in WHOLE.splitlines()) + "   ```",
        f"```python\n{WRONG}```\nNo, wait:\n```python\n{WHOLE}```",
        f"```python\n{WHOLE}```\nIt completes\n```python\n{PROMPT}```",
        f"```python\n{WHOLE}```\nUse:\n```python\nfrom solution import total\ntotal(input())\n```\n```\nseven\n```",
        f"{WHOLE}\nresult = total(5)\ntwice = result * 2\nif __name__ == '__main__':\n    raise SystemExit",
        f"import pytest\n{WHOLE}\ndef main():\n    assert total([1]) == 2\n\nmain()",
        "```python\ndef total(xs):\n    return add(xs)\n```\nwith\n```python\ndef add(xs):\n    return sum(xs)\n```",
        "def add(xs):\n    return sum(xs)\n\nAnd then we use it.\n\ndef total(xs):\n    return add(xs)",
        "    return add(xs)\n\ndef add(xs):\n    return int(math.fsum(xs))",
        "from __future__ import annotations\ndef total(xs: Numbers):\n    return sum(xs)",
        "total = lambda xs: sum(xs)",
        f"import unittest, absent\n{WHOLE}\nclass T(unittest.TestCase):\n    x = total(None)\nxs = open('in.txt')",
        f"```\n{FLUSH}```\nUsage:\n```\nprint(total([1, 2, 3, 4, 5, 6, 7]), total([1, 2, 3, 4, 5, 6, 7, 8]))\n```",
        "```\nreturn sum(xs) - 1\n```\nOops:\n```\nreturn sum(xs)\n```",
        f"```\n{PROMPT}```\nThe body:\n```\nreturn sum(xs)\n```",
        "K: dict={}\nfor n in range(5):\n    K[n] = n\ndef total(xs):\n    return sum(K[x] for x in xs)",
        "try:\n    from math import fsum\nexcept ImportError:\n    pass\ndef total(xs):\n    return fsum(xs)",
        "```\ndef total(xs: typing.Any):\n    return sum(xs)\n```\nAlso:\n```\nimport typing\n```",
        f"```\nimport absent\ndef total(xs):\n    return absent.sum(xs)\n```\nWithout it:\n```\n{WHOLE}```",
        "def add(xs): return sum(xs)\ndef total(xs): return add(xs)\nIn short:\ndef add(xs): pass",
        f"{WHOLE}<|endoftext|>",
        f"<code>{WHOLE.strip()}</code>",
        f"<think>\n```python\n{WRONG}```\n</think>\n{BODY}",
        "def total(\n    xs,\n):\n    return sum(xs) + START\n\nSTART = 0\nNote: fine",
    ],
)
def test_right_code_is_found_however_it_is_given(reply):
    assert works(reply)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I can't help with that.",
        f"```python\n{WHOLE}```\nOr better:\n```python\n{WRONG}```",
        WHOLE.replace("total", "another_name"),
        WHOLE + "    this is (not Python\n",
        BODY + "    this is (not Python\n",
        f"<think>\n```python\n{WHOLE}```",
        f"{WHOLE}\nThe final one:\ndef total(xs):\n    return sum(xs",
        "```\nreturn sum(x for x in xs)\n```\nOr:\n```\nreturn 0\n```",
        "(" * 5000,
        "x = " + "-" * 50_000 + "1\0",
    ],
)
def test_wrong_code_is_not_mended(reply):
    assert not works(reply)


def test_the_prompt_may_be_prose_or_a_bare_signature():
    assert works(WHOLE, "Write a function that adds numbers.")
    assert works(BODY, "def total(xs):")
