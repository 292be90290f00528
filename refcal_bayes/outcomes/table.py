"""The clean table: its columns and names, and what can be read off it directly.

It has one row a call. Text columns are categorical, with "" where an optional one says nothing.
`value` holds the outcome and `applied` is 1 or 0, both NaN where unknown. The columns `track`, `dose`, `expect`,
`cluster`, `answered_by` and `counted_wrong` (1 for a missing call that was), and those of factors, features and
groupings, are there only if the study has them.
"""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Ints
from refcal_bayes.errors import encodable

FAMILIES = ("baseline", "repeat", "format", "perturbation", "change", "prompt")
BASELINE, REPEAT, FORMAT, PERTURBATION, CHANGE, PROMPT = FAMILIES
TESTED = (PERTURBATION, CHANGE, PROMPT)  # a design calls all of these perturbations
NO_BASELINE = "none"
ALL_PROMPTS = "(prompts)"
IGNORE, ADAPT, AMBIGUOUS = EXPECTATIONS = ("ignore", "adapt", "ambiguous")
ALL = "(all)"
PAIR = ["model", "benchmark", "item_id"]
FACTOR, FEATURE, GROUPING = "factor:", "feature:", "grouping:"  # before the names of the user's own columns
ARMS = ["arm", "identifier"]
USUAL_FACTORS = (*ARMS, "difficulty")
PROVENANCE = ("target_hash", "document_hash", "document_sketch", "model_hash")  # by which `collect` checks later logs
POOL = "fmt_pool_"  # before the names of the formats of which each item gets only a few
SOME_REPEAT = "repeat_of_some"  # the repeat that only a share of the items get
LEAN, FULL = DESIGNS = ("lean", "full")
LEAN_FORMATS, ITEMS_A_REPEAT = 2, 3  # of the lean design
EXTRACTED = "extracted_answer"  # by which users audit the grades of `score`
PROMPT_FIELDS = ("item_id", "condition", "family", "applied", "prompt_hash")  # in every row of `make-references`
IDENTIFIERS = ("visible", "masked")
EDIT_FEATURES = (
    *("length_change", "token_edit_distance", "compression_change", "content_words_lost"),
    *("negation_added", "negation_deleted", "quantifier_changed"),
)
TOKEN_FEATURES = ("tokens_added", "word_pieces")
EMBEDDING_FEATURES = ("embedding_distance",)
SHIFT_FEATURES = ("semantic_shift", "shift_earth_mover", "shift_bertscore", "shift_entailment", "shift_alignment")
FEATURE_GROUPS = (EDIT_FEATURES, TOKEN_FEATURES, EMBEDDING_FEATURES, SHIFT_FEATURES)
OUR_FEATURES = tuple(name for group in FEATURE_GROUPS for name in group)
MOST_ROWS = 50_000_000

_FAMILY_OF_NAME = {
    BASELINE: r"baseline",
    REPEAT: rf"repeat_[0-9]+|{SOME_REPEAT}",
    FORMAT: r"fmt_.*",
    PERTURBATION: r"typos_k\d+|sequence_spaces|drop_stopwords|keyboard_typos|synonyms"
    r"|option_shuffle|lower_case|drop_punctuation|ocr_errors|irrelevant_sentence"
    r"|(word_deletion|lexical_flips|jargon)_\d+",
}


def carried_fields(row: Mapping[str, Any]) -> list[str]:
    """The fields of a prompt that are about the design. One alone of a group is an item's own of that name."""
    groups = (
        ("track", "dose", "expect"),
        *FEATURE_GROUPS,
        ["identifier"] * bool(arm_of(row)),
        ["cluster"],
    )
    return [name for group in groups if set(group) <= set(row) for name in group]


def arm_of(row: Mapping[str, Any]) -> str:
    """Whether a prompt's function is visible or masked, or ""."""
    return row["identifier"] if row.get("identifier") in IDENTIFIERS else ""


def heading(name: object) -> str:
    return re.sub(r"[\s/-]+", "_", encodable(str(name)).strip().casefold())


def natural_order(name: str) -> tuple[list[str], str]:
    """A sort key under which `repeat_2` comes before `repeat_10`."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [part.zfill(30) if index % 2 else part for index, part in enumerate(parts)], name


def family_of_name(condition: str) -> str:
    """The family that a condition's name tells, or ""."""
    return next((family for family, name in _FAMILY_OF_NAME.items() if re.fullmatch(name, condition.casefold())), "")


def kind_of_condition(condition: str) -> str:
    """One name for the formats of the pool, and one for the steps of a built-in track, which would fill a screen."""
    kind = re.match(rf"{POOL}|(word_deletion|lexical_flips|jargon)_(?=\d+$)", condition)
    return f"{kind[0]}*" if kind else condition


def matches(name: str, pattern: str) -> bool:
    """Only `*` is special."""
    return fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]"))


def columns_of(table: Iterable[Any], prefix: str) -> list[str]:
    return [name for name in table if name.startswith(prefix)]


def pair_key(table: pd.DataFrame) -> list[str]:
    """The columns that the calls of one baseline share. Each arm has baselines of its own."""
    return [*PAIR, *columns_of(table, FACTOR)]


def call_key(table: pd.DataFrame) -> list[str]:
    return [*pair_key(table), "condition", "run"]


def number_groups(table: pd.DataFrame, columns: list[str]) -> tuple[Ints, Ints]:
    """Each row's group by these columns, and the position of one row of each group."""
    number = table.groupby(columns, observed=True).ngroup().to_numpy()
    example = np.zeros(number.max(initial=-1) + 1, int)
    example[number] = np.arange(len(number))
    return number, example


def arms_of(table: pd.DataFrame) -> list[str]:
    """The factors under which an item has several levels. The others are properties of the items."""
    return [
        name
        for name in columns_of(table, FACTOR)
        if table[table[name] != ""][["benchmark", "item_id", name]]
        .drop_duplicates()
        .duplicated(["benchmark", "item_id"])
        .any()
    ]


def of_each_item(table: pd.DataFrame, column: str) -> pd.Categorical:
    """An item's level holds for all its rows, also those that leave it empty ("" sorts first)."""
    if len(table[column].cat.categories) < 2:
        return pd.Categorical(table[column])
    codes = table[column].cat.codes.groupby([table["benchmark"], table["item_id"]], observed=True)
    return pd.Categorical.from_codes(codes.transform("max").to_numpy(), table[column].cat.categories)


def tidied(table: pd.DataFrame) -> pd.DataFrame:
    """A part of a clean table, in an order that does not depend on the input's and without unused levels."""
    return in_call_order(table).reset_index(drop=True)


def in_call_order(table: pd.DataFrame) -> pd.DataFrame:
    used = {
        str(name): column.cat.remove_unused_categories()
        for name, column in table.select_dtypes("category").items()
        if name != "family" and column.nunique() < len(column.cat.categories)
    }
    return table.assign(**used).sort_values(call_key(table))


def same_prompt_as_baseline(table: pd.DataFrame) -> pd.Series:
    """1 or 0 for each row by its prompt hash, and NaN where a hash is lacking."""
    codes, known = table["prompt_hash"].cat.codes, table["prompt_hash"] != ""
    if not known.any():
        return pd.Series(float("nan"), table.index)
    baseline_codes = codes.where(known & (table["family"] == BASELINE))
    baseline = baseline_codes.groupby([table[column] for column in pair_key(table)], observed=True).transform("first")
    return (codes == baseline).astype(float).where(baseline.notna() & known)


def is_unedited(table: pd.DataFrame) -> pd.Series:
    """Where `applied` is not stated the prompt hashes tell; without them an edit counts as applied."""
    applied = table["applied"].fillna(1 - same_prompt_as_baseline(table))
    return table["family"].isin([FORMAT, PERTURBATION]) & (applied == 0)


def is_of_prompts(table: pd.DataFrame) -> bool:
    """The conditions are like prompts, and none of them is the baseline."""
    return bool((table["family"] == PROMPT).any() and not (table["family"] == BASELINE).any())
