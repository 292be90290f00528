"""HumanEval's reference solutions in the sandbox: each must pass however it is given, and a wrong version must fail.

python benchmarks/humaneval_sandbox.py humaneval.jsonl
"""

import sys
import time
from textwrap import dedent

import refcal_bayes as rb
from refcal_bayes.running.code_graders import ByTests

rows = rb.make_references(sys.argv[1], perturbations=["none"], repeats=0, formats=0, mask_name=True).to_dict("records")
start = time.perf_counter()
grader = ByTests(rows, 5)
print(f"The check before any call took {time.perf_counter() - start:.1f} s for {len(rows)} prompts.")


def whole(row):
    return row["prompt"] + row["canonical_solution"]


def wrong(row):
    """It computes the right answer, and returns something near it."""
    name = row["entry_point"]
    near = "(not r) if isinstance(r, bool) else r + 1 if isinstance(r, int | float) else r * 2 if r else [r]"
    return f"{whole(row)}\n{name} = (lambda right: lambda *a: (lambda r: {near})(right(*a)))({name})\n"


replies = {
    "a completion": lambda row: row["canonical_solution"],
    "a stripped completion": lambda row: row["canonical_solution"].strip(),
    "a fenced body without indentation": lambda row: f"```\n{dedent(row['canonical_solution'])}\n```",
    "a whole function": whole,
    "a fenced function amid prose": lambda row: f"Here's the code:\n```python\n{whole(row)}\n```\nIt's done.",
    "a wrong version": wrong,
    "an early exit": lambda row: f"    raise SystemExit(0)\n{row['canonical_solution']}",
}
for form, reply in replies.items():
    marks = grader.marks(rows, [reply(row) for row in rows])
    passed = [row["identifier"] for row, mark in zip(rows, marks, strict=True) if mark.value == 1]
    print(f"{form}: {passed.count('visible')} pass with the name visible, and {passed.count('masked')} masked")
