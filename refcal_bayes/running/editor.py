"""An editor's calls for all items. They are logged like any others, so none is paid for twice."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any, Self

from refcal_bayes.errors import InputError, listed
from refcal_bayes.files import has_content, replacing, text_hash
from refcal_bayes.progress import Progress
from refcal_bayes.prompts.editing import KINDS, PARAPHRASE, TRIES, Dialogue, Request, Result, edit_item
from refcal_bayes.prompts.items import Prompt
from refcal_bayes.prompts.options import PromptOptions
from refcal_bayes.prompts.perturbations import DEFAULTS
from refcal_bayes.prompts.published import Item, Items
from refcal_bayes.prompts.references import baseline_prompts
from refcal_bayes.responses.prose import without_reasoning
from refcal_bayes.running.callers import Caller
from refcal_bayes.running.calling import Prompts, call_all, try_one
from refcal_bayes.running.log import Call, Log, writable_log

EDITS_FILE, LOG_FILE = "edits.jsonl", "editor.jsonl"
_log = logging.getLogger("refcal_bayes")

type Results = dict[str, list[Result]]  # by item


@dataclass(frozen=True, eq=False)
class Editor:
    name: str
    caller: Caller
    kinds: Sequence[str]
    prompts: Mapping[str, tuple[Item, Prompt]]
    options: PromptOptions  # of all other prompts
    edits_path: Path
    log_path: Path

    @classmethod
    def of(cls, name: str, caller: Caller, items: Items, options: PromptOptions, prefix: Path | str) -> Self:
        """Its two files are named by `prefix` and their usual names."""
        wanted = [*DEFAULTS, *KINDS] if options.perturbations is None else options.perturbations
        if options.templates is not None or not (kinds := [kind for kind in KINDS if kind in wanted]):
            raise InputError(f"--editor has no effect without one of the perturbations {listed(KINDS)}.")
        others = replace(options, perturbations=[edit for edit in wanted if edit not in kinds])
        paths = (Path(f"{prefix}{name}") for name in (EDITS_FILE, LOG_FILE))
        return cls(name, caller, kinds, baseline_prompts(items, options), others, *paths)

    @property
    def most_edits(self) -> int:
        """Of one item."""
        return sum(1 if kind == PARAPHRASE else self.options.steps for kind in self.kinds)

    @property
    def most_calls(self) -> int:
        return TRIES * self.most_edits * len(self.prompts)

    @property
    def description(self) -> str:
        kinds = " and ".join(kind.replace("_", " ") for kind in self.kinds)
        return (
            f"{self.name} wrote the edits of the kinds {kinds}. Rules checked that each left numbers, options and code "
            f"intact, and a track ended after {TRIES} rejected replies in a row."
        )

    def logged(self) -> Results | None:
        """The results, if they need no further call."""
        return self._converse(Log(self.log_path, None), lambda due: False)

    def carry_out(self, progress: Progress) -> Results:
        with writable_log(self.log_path) as log:

            def ask(due: Prompts) -> bool:
                self.caller.prepare()
                if not any(map(log.is_answered, log.entries)):
                    try_one(self.caller, log, due)
                call_all(self.caller, log, {call: due[call] for call in due if not log.is_answered(call)}, progress)
                if failed := [call for call in due if not log.is_answered(call)]:
                    raise InputError(
                        f"The editor's calls for {listed(call.item_id for call in failed)} failed. The same command "
                        f"tries them again. The last error was: {log.entries[failed[-1]].reply.error}"
                    )
                return True

            return self._converse(log, ask) or {}

    def save(self, results: Results) -> Path | None:
        """The file of edits, if there are any. Earlier ones that it lacks may be the user's corrections."""
        rows = ({"item_id": item} | edit for item, found in results.items() for each in found for edit in each.edits)
        lines = [json.dumps(row) for row in rows]
        earlier = self.edits_path.read_text("utf-8", "replace").splitlines() if has_content(self.edits_path) else []
        if not set(filter(None, earlier)) <= set(lines):
            raise InputError(
                f"{self.edits_path} holds other edits than the editor's. To use them, pass that file as --edits in "
                "place of --editor. To replace them, remove it."
            )
        self._report(results)
        if not lines:
            return None
        with replacing(self.edits_path) as whole:
            whole.write_text("\n".join(lines) + "\n", "utf-8")
        return self.edits_path

    def _converse(self, log: Log, ask: Callable[[Prompts], bool]) -> Results | None:
        """Takes each item's dialogue as far as the log goes, then has `ask` add the next replies, until it declines."""
        dialogues = {item: self._dialogue(item) for item in self.prompts}
        replies: dict[str, Any] = dict.fromkeys(dialogues)  # a generator is started with None
        results: Results = {}
        while replies:
            due: dict[Call, dict[str, str]] = {}
            for item, reply in replies.items():
                try:
                    request = dialogues[item].send(reply)
                except StopIteration as end:
                    results[item] = end.value
                else:
                    due[self._call(item, request)] = {"prompt": request.text, "prompt_hash": text_hash(request.text)}
            if not all(map(log.is_answered, due)) and not ask(due):
                return None
            texts = zip(due, log.responses(list(due)), strict=True) if due else ()
            replies = {
                call.item_id: "" if log.entries[call].reply.is_truncated else without_reasoning(text or "")
                for call, text in texts
            }
        return {item: results[item] for item in self.prompts}

    def _dialogue(self, item: str) -> Dialogue[list[Result]]:
        return edit_item(*self.prompts[item], self.kinds, self.options.steps, Random(f"{self.options.seed} {item}"))

    def _call(self, item: str, request: Request) -> Call:
        """Another request or another setting is another call, so old replies are never mixed in."""
        return Call(self.name, item, request.condition, text_hash(self.caller.fingerprint + request.text))

    def _report(self, results: Results) -> None:
        for kind in self.kinds:
            of_kind = [result for found in results.values() for result in found if result.kind == kind]
            faults = Counter(fault for result in of_kind for fault in result.rejected)
            gave_up = sum(result.gave_up for result in of_kind)
            if kind == PARAPHRASE:
                written = sum(bool(prompt.stem.words) for _, prompt in self.prompts.values()) - gave_up
            else:
                written = sum(len(result.edits) for result in of_kind)
            commonest = "".join(f" (most often because {fault})" for fault, _ in faults.most_common(1))
            _log.warning(
                "%s",
                f"The editor's {kind}: edits written {written:,}, replies rejected {faults.total():,}{commonest}, "
                f"items given up {gave_up:,} of {len(of_kind):,}. Read the edits before you rely on them.",
            )
