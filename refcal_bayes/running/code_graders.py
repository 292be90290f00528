"""Grades items in HumanEval's form by their tests: in our sandbox, or through a file for EvalPlus."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from refcal_bayes.coding.extraction import preamble, solution
from refcal_bayes.coding.sandbox import Program, Sandbox, Trial, Verdict
from refcal_bayes.errors import InputError, listed
from refcal_bayes.files import staging, text_hash
from refcal_bayes.outcomes.table import BASELINE, IDENTIFIERS, PROMPT, arm_of
from refcal_bayes.reporting.ownership import install
from refcal_bayes.running.graders import Grader, Mark, OneByOne, Row

TESTS, EVALPLUS = "tests", "evalplus"
SAMPLES = "samples.jsonl"
_MARKS = {Verdict.PASSED: Mark(1), Verdict.FAILED: Mark(0), Verdict.TIMEOUT: Mark(0, True), Verdict.BROKEN: Mark()}
_MOST_AT_ONCE = 8  # each may take a gigabyte
_HUMANEVAL = [f"HumanEval/{number}" for number in range(164)]


def has_tests(row: Row) -> bool:
    return all(isinstance(row.get(field), str) and row[field].strip() for field in ("test", "entry_point"))


class _OfCode(Grader):
    def __init__(self, rows: Sequence[Row]) -> None:
        if lacking := {row["item_id"]: None for row in rows if not has_tests(row)}:
            raise InputError(f"The items {listed(lacking)} lack a `test` or an `entry_point`, so have no tests to run.")
        # A reply is tested as a continuation of the unedited code, since a format's wrapper is not Python.
        self._originals = {(row["item_id"], arm_of(row)): row for row in reversed(rows) if _is_unedited(row)}

    def _program(self, row: Row, reply: str) -> Program:
        original = self._originals[row["item_id"], arm_of(row)]
        code, name = original.get("item_prompt", original["prompt"]), row["entry_point"].strip()
        code = code if isinstance(code, str) else ""
        return Program(solution(reply, code, name), f"{preamble(code)}\n{row['test']}", name)


def _is_unedited(row: Row) -> bool:
    return row["family"] in (BASELINE, PROMPT)


class ByTests(_OfCode):
    def __init__(self, rows: Sequence[Row], seconds: int) -> None:
        super().__init__(rows)
        self._sandbox = Sandbox(seconds)
        self._verdicts: dict[str, Verdict] = {}  # many replies hold the same program
        if (trial := self._sandbox.run(Program("f = 1", "check = int", "f"))).verdict != Verdict.PASSED:
            raise InputError(
                f"Generated code is run only in a sandbox, and none works here: {trial.cause}. On Linux, install "
                f"bubblewrap. Or pass --grader {EVALPLUS}, which writes the code to a file for EvalPlus and runs none."
            )
        self._refuse_faulty_tests()

    @property
    def description(self) -> str:
        return (
            "by running their code against the unedited item's tests in a sandbox, and a program that took more than "
            f"{self._sandbox.seconds} seconds of processor time is wrong"
        )

    def marks(self, rows: Sequence[Row], replies: Sequence[str | None]) -> list[Mark]:
        pairs = zip(rows, replies, strict=True)
        programs = [None if reply is None else self._program(row, reply) for row, reply in pairs]
        verdicts = self._tested([program for program in programs if program])
        return [_MARKS[verdicts[program]] if program else Mark() for program in programs]

    def _refuse_faulty_tests(self) -> None:
        """Tests that a right program fails, or that an empty one passes, would grade nothing."""
        originals = self._originals.values()
        if lacking := {row["item_id"]: None for row in originals if "def check(" not in row["test"]}:
            raise InputError(f"The `test` of {listed(lacking)} must define a function `check(candidate)`.")
        solved = [row for row in originals if isinstance(row.get("canonical_solution"), str)]
        right = {self._program(row, row["canonical_solution"]): row for row in solved}
        empty = {self._program(row, ""): row for row in originals}
        verdicts = self._tested([*right, *empty])
        if faulty := {row["item_id"]: None for program, row in right.items() if verdicts[program] != Verdict.PASSED}:
            raise InputError(
                f"The `canonical_solution` of {listed(faulty)} does not pass its tests in the sandbox, which has only "
                "the standard library and NumPy, and no files. If it is slow, raise --test-seconds."
            )
        if faulty := {row["item_id"]: None for program, row in empty.items() if verdicts[program] == Verdict.PASSED}:
            raise InputError(f"The tests of {listed(faulty)} pass without any reply, so they can grade none.")

    def _tested(self, programs: Sequence[Program]) -> dict[Program, Verdict]:
        keys = {program: text_hash(json.dumps(program)) for program in programs}
        fresh = [program for program, key in keys.items() if self._verdicts.get(key, Verdict.BROKEN) == Verdict.BROKEN]
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_AT_ONCE)) as pool:
            trials: list[Trial] = list(pool.map(self._sandbox.run, fresh))
        self._verdicts |= {keys[program]: trial.verdict for program, trial in zip(fresh, trials, strict=True)}
        return {program: self._verdicts[key] for program, key in keys.items()}


class _Sample(msgspec.Struct):
    solution: str
    base_status: str


class _Results(msgspec.Struct):
    eval: dict[str, list[_Sample]]


class ByEvalPlus(_OfCode, OneByOne):
    """The first run writes the samples and stops. The next reads what EvalPlus made of them."""

    description = "by EvalPlus, which ran their code against HumanEval's original tests"

    def __init__(self, rows: Sequence[Row], folder: Path) -> None:
        super().__init__(rows)
        if unknown := {row["item_id"]: None for row in rows if row["item_id"] not in _HUMANEVAL}:
            raise InputError(f"EvalPlus has the tests of HumanEval's own items, and not of {listed(unknown)}.")
        self._folder = folder
        self._results = sorted(folder.glob("samples[._]eval_results.json"))
        self._statuses = {key: status for path in self._results for key, status in _statuses(path).items()}
        self._samples: dict[tuple[str, str], None] = {}

    def _mark(self, row: Row, reply: str) -> Mark:
        program = self._program(row, reply)
        name = self._originals.get((row["item_id"], IDENTIFIERS[0]), row)["entry_point"]
        unmasking = f"\n{name} = {program.entry_point}\n" if name != program.entry_point else "\n"
        self._samples[key := (row["item_id"], program.solution + unmasking)] = None
        marks = {"pass": Verdict.PASSED, "fail": Verdict.FAILED, "timeout": Verdict.TIMEOUT}
        return _MARKS[marks.get(self._statuses.get(key, ""), Verdict.BROKEN)]

    def finish(self) -> None:
        if self._samples.keys() <= self._statuses.keys():
            return
        tasks = {task for task, _ in self._samples}
        fillers = [(task, "pass\n") for task in _HUMANEVAL if task not in tasks]  # EvalPlus wants every task
        lines = [json.dumps({"task_id": task, "solution": code}) + "\n" for task, code in [*self._samples, *fillers]]
        with staging(self._folder) as scratch:
            (scratch / SAMPLES).write_text("".join(lines), "utf-8")
            install(scratch, self._folder)
        stale = f" First remove {listed(self._results)}, which is of other samples." * bool(self._results)
        raise InputError(
            f"The replies are logged, and their code is in {self._folder / SAMPLES}.{stale} In EvalPlus's container, "
            f"run `evalplus.evaluate humaneval --samples {SAMPLES} --base-only`. Then run this command again."
        )


def _statuses(path: Path) -> dict[tuple[str, str], str]:
    try:
        results = msgspec.json.decode(path.read_bytes(), type=_Results)
    except (OSError, msgspec.MsgspecError) as error:
        raise InputError(f"Cannot read {path} as results of EvalPlus 0.3: {error}.") from error
    return {(task, sample.solution): sample.base_status for task, samples in results.eval.items() for sample in samples}
