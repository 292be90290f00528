"""Adds the logs of one model on one benchmark to an outcomes table."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from refcal_bayes.errors import InputError, chosen, listed
from refcal_bayes.files import refuse_overwriting
from refcal_bayes.harness.logs import find_logs, read_log
from refcal_bayes.harness.prompts_file import with_prompts
from refcal_bayes.harness.records import Record
from refcal_bayes.harness.selection import PARTIAL_CREDIT, choose, verdicts
from refcal_bayes.harness.table_file import COLUMNS, add_to_table, validate
from refcal_bayes.outcomes.table import BASELINE, FAMILIES, family_of_name

type Source = str | PathLike[str]
type Logs = Mapping[str, Source] | Iterable[tuple[str, Source]] | Source

_CALL = ["item_id", "condition", "identifier", "run"]
_log = logging.getLogger("refcal_bayes")


def collect(
    logs: Logs,
    out: Source | None = None,
    *,
    model: str,
    benchmark: str,
    prompts: Source | None = None,
    families: Mapping[str, str] | None = None,
    choices: Mapping[str, str] | None = None,
    id_field: str | None = None,
    partial: str | None = None,
    identifier: str | None = None,
    keep: Sequence[str] | None = None,
    replace: bool = False,
) -> pd.DataFrame:
    """The outcomes in these logs. With `out`, they are also added to that table.

    `logs` maps each condition to a file, a folder or a glob, which may end in `#KEY=VALUE` to make
    a choice for that log alone. A log that names its own conditions needs none.
    """
    if partial is not None:
        chosen("policy for partial credit", partial, list(PARTIAL_CREDIT))
    if not (model.strip() and benchmark.strip()):
        raise InputError("The model and the benchmark need names.")
    if keep and not prompts:
        raise InputError("--keep copies fields from the file of `make-references`, so name that with --prompts.")
    table = _table(_read_all(logs, out, choices or {}, id_field, partial), identifier)
    if prompts:
        table = with_prompts(table, Path(prompts), keep or ())
    table = _with_families(table, families or {}).assign(model=model.strip(), benchmark=benchmark.strip())
    unused = ["score", *["identifier"] * bool((table["identifier"] == "").all())]
    table = table[[*COLUMNS, *table.columns.drop([*COLUMNS, *unused])]]
    if out is None:
        validate(table)
    else:
        refuse_overwriting(Path(out), [prompts])
        add_to_table(table, Path(out), replace)
    return table


def _read_all(
    logs: Logs,
    out: Source | None,
    choices: Mapping[str, str],
    id_field: str | None,
    partial: str | None,
) -> list[Record]:
    named = {"": logs} if isinstance(logs, str | PathLike) else logs
    sources = named.items() if isinstance(named, Mapping) else named
    records, offered = [], set()
    for condition, source in sources:
        place, own_choices = _split_choices(str(source))
        files = [
            file
            for file in find_logs(place)
            if Path(place).is_file() or not out or file.resolve() != Path(out).resolve()
        ]
        if out:
            refuse_overwriting(Path(out), files)
        found = [record for file in files for record in read_log(file, id_field)]
        own_keys = {key for own in {record.choices for record in found} for key, _ in own}
        _refuse_unused(own_choices, own_keys)
        offered |= own_keys
        records += verdicts(
            _as_condition(choose(found, {**choices, **own_choices}, place), condition, place), partial, place
        )
    _refuse_unused(choices, offered)
    if len(versions := {record.dataset for record in records}) > 1:
        _log.warning("The logs come from different versions of the dataset: %s.", listed(sorted(versions)))
    return records


def _split_choices(source: str) -> tuple[str, dict[str, str]]:
    place, *parts = source.split("#")
    if Path(source).exists() or not all("=" in part for part in parts):
        return source, {}
    return place, dict(part.split("=", 1) for part in parts)


def _refuse_unused(choices: Mapping[str, str], offered: set[str]) -> None:
    if unused := set(choices) - offered:
        raise InputError(
            f"The logs offer no choice of {listed(unused)}. They offer {listed(sorted(offered)) or 'none'}."
        )


def _as_condition(records: list[Record], condition: str, source: str) -> list[Record]:
    own = list(dict.fromkeys(record.condition for record in records))
    if not condition and "" in own:
        raise InputError(f"{source} does not say which condition its calls are from. Write CONDITION={source}.")
    if condition and len(own) > 1:
        chosen(f"condition in {source} called", condition, own)
        return [record for record in records if record.condition == condition]
    return [record._replace(condition=condition or record.condition) for record in records]


def _table(records: list[Record], identifier: str | None) -> pd.DataFrame:
    table = pd.DataFrame(records, columns=list(Record._fields))[[*_CALL, "score", "prompt_hash"]]
    table = table.assign(
        correct=table["score"].astype(float).astype("Int8"), applied=pd.array([None] * len(table), "Int8"), family=""
    )
    if identifier:
        table["identifier"] = table["identifier"].replace("", identifier.strip())
    if len(twice := table[table.duplicated(_CALL)]):
        raise InputError(
            f"{len(twice):,} calls appear twice, first item {twice['item_id'].iloc[0]!r} under "
            f"{twice['condition'].iloc[0]!r}. Narrow the logs to one run, or name a unique id with --id-field."
        )
    examples = table.drop_duplicates("condition").set_index("condition")["item_id"]
    paired = table["item_id"].isin(table["item_id"][table["condition"] == BASELINE])
    if BASELINE in examples and len(apart := examples.index.difference(table["condition"][paired].unique())):
        raise InputError(
            f"{apart[0]!r} has no item in common with the baseline: their ids look like {examples[apart[0]]!r} and "
            f"{examples[BASELINE]!r}. Name the field that identifies an item with --id-field, such as doc_id."
        )
    return table


def _with_families(table: pd.DataFrame, families: Mapping[str, str]) -> pd.DataFrame:
    for family in families.values():
        chosen("family", family, FAMILIES)
    told = {name: families.get(name) or family_of_name(name) for name in table["condition"].unique()}
    table["family"] = table["family"].mask(
        (table["family"] == "") | table["condition"].isin(families), table["condition"].map(told)
    )
    if len(unknown := table["condition"][table["family"] == ""].unique()):
        raise InputError(
            f"{listed(unknown)} does not tell its family. Add --family {unknown[0]}=perturbation, or =format."
        )
    return table
