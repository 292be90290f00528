"""What an edit does to the tokens that a model reads."""

import re
from pathlib import Path
from typing import Any

from rapidfuzz.distance import Levenshtein

from refcal_bayes.extras import library, loading

_WORD = re.compile(r"\w+")


class Tokenizer:
    def __init__(self, name: str) -> None:
        """A model on the Hugging Face hub, its folder, or its `tokenizer.json`."""
        kind, path = library("tokenizers", "tokenizer").Tokenizer, Path(name)
        is_local = path.exists() or path.is_absolute() or name.startswith(".")
        with loading(f"the tokenizer {name}"):
            file = path / "tokenizer.json" if path.is_dir() else path
            self._tokenizer = kind.from_file(str(file)) if is_local else kind.from_pretrained(name)
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

    def features(self, before: str, after: str) -> tuple[int, float]:
        """The tokens added, and the mean number of pieces of a new word, or 0 if there is none."""
        words = list(_WORD.finditer(after))
        changes = Levenshtein.editops(_WORD.findall(before), [word[0] for word in words])
        edited = [words[change.dest_pos] for change in changes if change.tag != "delete"]
        spans = self._encoded(after).offsets
        pieces = sum(start < word.end() and end > word.start() for word in edited for start, end in spans)
        return len(spans) - len(self._encoded(before)), pieces / max(len(edited), 1)

    def erases(self, before: str, after: str) -> bool:
        return bool(self._encoded(before).ids == self._encoded(after).ids)

    def _encoded(self, text: str) -> Any:
        return self._tokenizer.encode(text, add_special_tokens=False)
