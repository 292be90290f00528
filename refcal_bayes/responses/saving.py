"""Writes a table of scores with its settings beside it, over no file but what an earlier `score` left."""

import json
from pathlib import Path

import pandas as pd

from refcal_bayes.errors import InputError
from refcal_bayes.files import file_hash, has_content, refuse_overwriting, replacing, require_csv, write_csv

_SETTINGS = {"refcal-bayes", "tokens", "metrics", "checksum"}


def check_files(out: Path, responses: object, replace: bool) -> None:
    require_csv(out)
    settings = _earlier_settings(out)

    def is_ours(path: Path) -> bool:
        return bool(settings) and (path != out or _is_as_written(out, settings))

    for path in (out, _settings_path(out)):
        refuse_overwriting(path, [responses])
        if has_content(path) and not (replace or is_ours(path)):
            raise InputError(
                f"{path} exists, and `score` did not write it, or it has been changed since. "
                "Choose another name, or pass --replace to overwrite it."
            )


def save_scores(table: pd.DataFrame, out: Path) -> None:
    with replacing(out) as whole, replacing(_settings_path(out)) as beside:
        write_csv(table, whole)
        beside.write_text(json.dumps(table.attrs["settings"] | {"checksum": file_hash(whole)}, indent=2) + "\n")


def _settings_path(table: Path) -> Path:
    return table.with_name(f"{Path(table.name.removesuffix('.gz')).stem}-settings.json")


def _earlier_settings(out: Path) -> dict[str, object]:
    try:
        settings = json.loads(_settings_path(out).read_bytes())
    except OSError, ValueError:
        return {}
    return settings if isinstance(settings, dict) and set(settings) == _SETTINGS else {}


def _is_as_written(out: Path, settings: dict[str, object]) -> bool:
    return settings.get("checksum") == file_hash(out)
