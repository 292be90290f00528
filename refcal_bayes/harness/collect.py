"""Adds the logs of one model on one benchmark to an outcomes table."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from refcal_bayes.errors import InputError, chosen, listed
from refcal_bayes.files import refuse_overwriting
from refcal_bayes.harness import identity
from refcal_bayes.harness.design import with_all_families, with_column, with_told_families
from refcal_bayes.harness.logs import find_files, read_logs
from refcal_bayes.harness.prompts_file import with_prompts
from refcal_bayes.harness.records import Record
from refcal_bayes.harness.selection import as_condition, choose, offers
from refcal_bayes.harness.sketches import sketch
from refcal_bayes.harness.table_file import COLUMNS, add_to_table, validate
from refcal_bayes.harness.verdicts import DOUBTFUL_CALLS, PARTIAL_CREDIT, verdicts
from refcal_bayes.outcomes.table import ARMS, OUR_FEATURES, PERTURBATION, PROVENANCE, family_of_name, heading
from refcal_bayes.outcomes.values import UNREADABLE, as_text, binary_value, numbers

type Source = str | PathLike[str]
type Logs = Mapping[str, Source] | Iterable[tuple[str, Source] | Source] | Source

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
    errors: str | None = None,
    other_models: str | None = None,
    same_items: Sequence[str] | None = None,
    identifier: str | None = None,
    arm: Mapping[str, str] | None = None,
    keep: Sequence[str] | None = None,
    replace: bool = False,
) -> pd.DataFrame:
    """The outcomes in these logs. With `out`, they are also added to that table.

    `logs` maps each condition to a file, a folder or a glob, which may end in `#KEY=VALUE` to make
    a choice for that log alone. A log that names its own conditions needs none.
    """
    chosen("policy for partial credit", partial, list(PARTIAL_CREDIT))
    chosen("policy", [policy for policy in (errors, other_models) if policy], DOUBTFUL_CALLS)
    if not (model.strip() and benchmark.strip()):
        raise InputError("The model and the benchmark need names.")
    if keep and not prompts:
        raise InputError("--keep copies fields from the file of `make-references`, so name that with --prompts.")
    families = families or {}
    arms = _arms(arm or {}, identifier)
    sources = _read_all(logs, out, choices or {}, families, id_field)
    calls = _as_frame([record for place, records in sources for record in verdicts(records, partial, errors, place)])

    for name, level in arms.items():
        logged = calls["model"].str.extract(rf"[( ]{re.escape(name)}=([^,)]*)")[0]
        if logged.notna().any():
            calls[name] = logged.fillna("")  # a setting of the model
        calls = with_column(calls, name, pd.Series(level, calls.index), "the option")
    calls = with_told_families(identity.with_distinct_ids(calls), families)
    _refuse_unpaired(calls)
    if prompts:
        calls = with_prompts(calls, Path(prompts), keep or (), families)
    calls = _without_vouched_hashes(with_all_families(calls), same_items)
    calls = identity.of_one_model(calls, other_models)
    identity.refuse_other_items(calls)
    identity.refuse_unrelated_texts(calls)
    identity.refuse_other_prompts(calls)

    table = _as_table(calls.assign(model=model.strip(), benchmark=benchmark.strip()))
    arm_columns = list(dict.fromkeys([*table.columns.intersection(ARMS), *arms]))
    if out is None:
        validate(table, arm_columns)
    else:
        refuse_overwriting(Path(out), [prompts])
        add_to_table(table, Path(out), arm_columns, replace)
    return table


def _arms(arm: Mapping[str, str], identifier: str | None) -> dict[str, str]:
    arms = {heading(name): str(level).strip() for name, level in arm.items()}
    if taken := set(arms) & {*COLUMNS, *PROVENANCE, *Record._fields, ""} or not all(arms.values()):
        raise InputError(f"An arm needs a column of its own and a value, as in arm=cot. It was given {arm or taken}.")
    return arms | ({"identifier": identifier.strip()} if identifier else {})


def _read_all(
    logs: Logs, out: Source | None, choices: Mapping[str, str], families: Mapping[str, str], id_field: str | None
) -> list[tuple[str, list[Record]]]:
    sources = []
    offered = set[str]()
    for condition, source in _conditions_and_sources(logs):
        place, log_choices = _split_choices(str(source))
        files = find_files(place)
        if out:
            files = [file for file in files if Path(place).is_file() or file.resolve() != Path(out).resolve()]
            refuse_overwriting(Path(out), files)
        records = read_logs(files, place, id_field)
        offered_by_log = set(offers(records))
        _refuse_unused(log_choices, offered_by_log)
        offered |= offered_by_log
        family = families.get(condition) or family_of_name(condition)
        selected = choose(records, {**choices, **log_choices}, family, place)
        sources.append((place, as_condition(selected, condition, place)))
    if not sources:
        raise InputError("There is no log to collect.")
    _refuse_unused(choices, offered)
    _refuse_other_benchmarks([record for _, records in sources for record in records])
    return sources


def _conditions_and_sources(logs: Logs) -> Iterable[tuple[str, Source]]:
    """The condition is empty where the log has to name it."""
    if isinstance(logs, str | PathLike):
        return [("", logs)]
    if isinstance(logs, Mapping):
        return logs.items()
    return (("", log) if isinstance(log, str | PathLike) else log for log in logs)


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


def _refuse_other_benchmarks(records: list[Record]) -> None:
    found = offers(records)
    if len(names := found.get("benchmark", [])) > 1:
        raise InputError(f"The logs are of the benchmarks {listed(names)}. Collect each by itself.")
    if len(names := found.get("tests", [])) > 1:
        raise InputError(f"The logs are graded by other tests, {listed(names)}. Choose the same for all.")
    if len(names := found.get("metric", [])) > 1:
        _log.warning("The logs are graded by different metrics, %s, which may pass for an effect.", listed(names))
    if len(versions := {record.dataset for record in records}) > 1:
        _log.warning("The logs come from different versions of the dataset: %s.", listed(sorted(versions)))


def _as_frame(records: list[Record]) -> pd.DataFrame:
    """What the logs state becomes columns of text."""
    calls = pd.DataFrame(records, columns=list(Record._fields))
    codes, stated = calls["stated"].factorize()
    columns = pd.DataFrame([dict(pairs) for pairs in stated], range(len(stated))).fillna("").iloc[codes]
    return calls.assign(correct=calls["score"].astype(float).astype("Int8")).join(columns.set_axis(calls.index))


def _refuse_unpaired(calls: pd.DataFrame) -> None:
    key = ["item_id", "condition", "run", *calls.columns.intersection(ARMS)]
    twice = calls[calls.duplicated(key)]
    if len(twice):
        raise InputError(
            f"{len(twice):,} calls appear twice, first item {twice['item_id'].iloc[0]!r} under "
            f"{twice['condition'].iloc[0]!r}. Narrow the logs to one run, or name a unique id with --id-field."
        )
    identity.refuse_strangers(calls, list(calls["condition"].unique()))


def _without_vouched_hashes(calls: pd.DataFrame, same_items: Sequence[str] | None) -> pd.DataFrame:
    """Only a perturbation can declare a target of its own."""
    vouched_conditions = chosen("condition", same_items, list(calls["condition"].unique())) if same_items else ()
    vouched = calls["condition"].isin(vouched_conditions)
    declared = calls["has_own_target"] & (calls["family"] == PERTURBATION)
    sketches = calls["excerpt"].map({text: sketch(text) for text in calls["excerpt"].unique()})
    return calls.assign(
        document_sketch=sketches.mask(vouched, ""),
        target_hash=calls["target_hash"].mask(vouched | declared, ""),
        document_hash=calls["document_hash"].mask(vouched, ""),
    )


def _as_table(calls: pd.DataFrame) -> pd.DataFrame:
    applied = calls.get("applied", pd.Series("", calls.index))
    try:
        applied = applied.map({text: binary_value(text) for text in applied.unique()})
    except ValueError as error:
        raise InputError(f"`applied` must be 1 or 0, and not {error}.") from error
    further = calls.columns.drop([*COLUMNS, *PROVENANCE, *Record._fields], errors="ignore")
    table = calls.assign(applied=applied.astype(float).astype("Int8"))[[*COLUMNS, *further]]
    for name in further.intersection(["dose", *OUR_FEATURES]):
        values = numbers(pd.Series(as_text(table[name])))
        if not (values == UNREADABLE).any():
            table = table.assign(**{name: values})
    return table.join(calls[[name for name in PROVENANCE if (calls[name] != "").any()]])
