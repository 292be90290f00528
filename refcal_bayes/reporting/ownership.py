"""Which files in a folder are ours to replace. Each folder has a register of the checksums of what we put there."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from refcal_bayes.errors import InputError, listed
from refcal_bayes.files import file_hash, move_in
from refcal_bayes.reporting.drafts import is_draft, is_users_own

REGISTER = ".refcal-bayes"
_ESTIMATES = rb"model,benchmark,condition,measure,(mean,sd,lower,upper,p_positive,verdict|observed,boot_lower),"
_SINCE_THE_REGISTER = ("forest", "accuracy")
_HEADERS = (
    rb"(variant,model,benchmark|model,benchmark|factor,level,model|factor,first,second,model),"
    rb"(condition,measure|track,dose,measure|track,margin),"
    rb"|check,status,detail\b|comparisons,observed\b|feature,track,flipped,|model,condition,metric,n,|arm,track,models,n,"
)
# How to know our files in a results folder of 0.2.0, which has no register.
_MARKS = {
    ".csv": _HEADERS,
    ".html": rb"(?s).*<title>Did the perturbation do that\?</title>",
    ".nc": rb'(?s).*"format_version":',
    **dict.fromkeys([".png", ".pdf", ".svg"], rb"(?s).*Matplotlib"),
}


def is_ours(path: Path) -> bool:
    """We wrote this file, and nobody has changed it."""
    if not path.is_file():
        return False
    if is_draft(path.name):
        return not is_users_own(path)
    if checksums := _registered(path):
        return file_hash(path) in checksums
    if path.stem.startswith(_SINCE_THE_REGISTER):
        return False
    estimates = (path.parent.parent if path.parent.name == "figures" else path.parent) / "estimates.csv"
    is_results_folder = not _registered(estimates) and _matches(estimates, _ESTIMATES)
    return (is_results_folder or path.suffix == ".nc") and _matches(path, _MARKS[path.suffix])


def refuse_foreign(paths: Iterable[Path]) -> None:
    if foreign := [path for path in paths if os.path.lexists(path) and not is_ours(path)]:
        raise InputError(
            f"{listed(foreign, 12)} would be replaced, but refcal-bayes did not write it, or it has been changed "
            "since. Move it away, or write to another folder."
        )


def install(scratch: Path, folder: Path, *, kept: Iterable[str] = (), superseded: Iterable[str] = ()) -> None:
    """Move all of `scratch` into `folder`. Of our earlier files, the `kept` stay ours and the `superseded` go."""
    fresh = {folder / path.relative_to(scratch): path for path in sorted(scratch.rglob("*")) if path.is_file()}
    refuse_foreign(fresh)
    stale = [name for name in superseded if is_ours(folder / name)]
    earlier = [path for path in (folder / name for name in (*kept, *stale)) if not _registered(path) and is_ours(path)]
    # The register only grows, and does so first, so that it holds wherever the process is killed.
    for path, source in [*zip(earlier, earlier, strict=True), *fresh.items()]:
        if not is_draft(path.name) and (checksum := file_hash(source)) not in _registered(path):
            path.parent.mkdir(exist_ok=True)
            with (path.parent / REGISTER).open("a", encoding="utf-8") as register:
                register.write(f"{checksum}  {path.name}\n")
    move_in(scratch, folder, stale)


def _registered(path: Path) -> list[str]:
    register = path.parent / REGISTER
    lines = register.read_text("utf-8", errors="replace").splitlines() if register.is_file() else []
    return [line.split()[0] for line in lines if line.endswith(f"  {path.name}")]


def _matches(path: Path, pattern: bytes) -> bool:
    return path.is_file() and bool(re.match(pattern, path.read_bytes()))
