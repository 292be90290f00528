"""Texts that authors edit. Each is signed with a checksum, so that an edited one is never lost."""

import hashlib
from itertools import count
from pathlib import Path

_COMMENTS = {".md": "<!-- {} -->\n", ".tex": "% {}\n", ".bib": "% {}\n"}


def is_draft(name: str) -> bool:
    return Path(name).suffix in _COMMENTS


def signed(text: str, name: str) -> str:
    checksum = hashlib.sha256(text.encode()).hexdigest()[:16]
    return text + _COMMENTS[Path(name).suffix].format(f"Written by refcal-bayes, checksum {checksum}")


def is_users_own(path: Path) -> bool:
    """The file is an edited draft, or another file with a draft's name."""
    if not is_draft(path.name) or not path.is_file():
        return False
    text = path.read_text("utf-8", errors="replace")
    return text != signed(text[: text.rfind("\n", 0, -1) + 1], path.name)


def free_name_beside(path: Path) -> Path:
    names = (path.with_suffix(f".new{number if number > 1 else ''}{path.suffix}") for number in count(1))
    return next(name for name in names if not is_users_own(name))
