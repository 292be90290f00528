"""Writes a simulated study, over no file but an earlier simulation's."""

from pathlib import Path

import pandas as pd

from refcal_bayes.errors import InputError
from refcal_bayes.files import has_content, replacing, require_csv, write_csv
from refcal_bayes.outcomes.reading import read_table
from refcal_bayes.simulation.simulate import Simulation

_MODELS = r"simulated_\d+|\(all\)"
_COLUMNS = {
    *("model", "benchmark", "item_id", "condition", "family", "correct", "applied", "rouge_l", "grade"),
    *("track", "dose", "expect", "identifier", "cluster", "template", "measure", "truth"),
}


def check_files(outcomes: Path, truth: Path) -> None:
    if truth.resolve() == outcomes.resolve():
        raise InputError("--truth and --out name the same file.")
    for path in (outcomes, truth):
        require_csv(path)
        if has_content(path) and not _is_simulated(path):
            raise InputError(f"{path} exists, and holds more than a simulation. Choose another name, or move it away.")


def save_simulation(study: Simulation, outcomes: Path, truth: Path) -> None:
    for table, path in ((study.outcomes, outcomes), (study.truth, truth)):
        with replacing(path) as whole:
            write_csv(table, whole)


def _is_simulated(path: Path) -> bool:
    try:
        table = read_table(path, "model")
    except InputError:
        return False
    models = pd.Series(table["model"].unique() if "model" in table else [""], dtype="str")
    has_notes = list(table.index[:1]) != [2]
    return not has_notes and set(table.columns) <= _COLUMNS and bool(models.str.fullmatch(_MODELS).all())
