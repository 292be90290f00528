"""What a field's text means. Columns are categorical, so each distinct text is read once."""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Floats
from refcal_bayes.errors import encodable
from refcal_bayes.files import ESCAPED_FORMULA
from refcal_bayes.outcomes.table import natural_order

UNREADABLE = -np.inf
_NO_VALUE = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"]
_SAYS_NOTHING = {*_NO_VALUE, "false", "f", "no", "n", "0", "0.0", "[]", "{}"}
_WORDS = {
    **dict.fromkeys(["true", "yes", "y", "t", "pass", "passed", "correct", "right"], 1.0),
    **dict.fromkeys(["false", "no", "n", "f", "fail", "failed", "incorrect", "wrong"], 0.0),
    **dict.fromkeys(_NO_VALUE, np.nan),
}
_NUMBER = r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]{1,2})?"
_THOUSANDS = r"[-+]?[1-9][0-9]{0,2},[0-9]{3}"


def as_text(values: pd.Series) -> pd.Categorical[str]:
    """Without stray spaces, in one Unicode form, and "" where there is no value."""
    try:
        codes, uniques = pd.factorize(values)
    except TypeError, NotImplementedError:  # lists and objects of JSON
        codes, uniques = pd.factorize(values.map(str, na_action="ignore"))
    labels = pd.Series([*np.asarray(uniques, object), ""], dtype=object).map(_encodable).astype("str")
    labels = labels.str.strip().str.normalize("NFC").str.replace(ESCAPED_FORMULA, r"\1", regex=True)
    merged, categories = pd.factorize(labels)
    return pd.Categorical.from_codes(merged[codes], categories)


def _encodable(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else encodable(text_of(value))


def text_of(value: object) -> str:
    """7.0 is written 7, since spreadsheets and columns with gaps store whole numbers so."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def strings_in(value: object) -> Iterator[str]:
    """Every text in nested lists and objects."""
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from strings_in(member)
    elif isinstance(value, str | bytes):
        yield str(value)


def in_order(column: pd.Series, natural: bool = True) -> pd.Series:
    used = column.cat.remove_unused_categories()
    names = used.cat.categories
    return used.cat.reorder_categories(sorted(names, key=natural_order) if natural else names.sort_values())


def constant(text: str, size: int) -> pd.Categorical[str]:
    return pd.Categorical.from_codes(np.zeros(size, np.int8), pd.Index([text], dtype="str"))


def each_label(column: pd.Series, translate: Callable[[str], object]) -> np.ndarray:
    return np.array([translate(label) for label in column.cat.categories])[column.cat.codes]


def one_of(column: pd.Series, choices: Sequence[str]) -> np.ndarray:
    """Each row's position among the choices, in any letter case, or -1."""
    return each_label(column, lambda label: choices.index(label.casefold()) if label.casefold() in choices else -1)


def is_empty(labels: pd.Index) -> np.ndarray:
    """Which labels are a way to write that there is no value."""
    return np.asarray(labels.str.lower().isin(_NO_VALUE))


def numbers(column: pd.Series, may_be_thousands: bool = False, is_rating: bool = False) -> Floats:
    """Numbers, also with a decimal comma, and words for 1 and 0. NaN where empty, and else UNREADABLE.

    If every comma could as well mark thousands, nothing tells which is meant.
    """
    labels = pd.Series(column.cat.categories).str.lower()
    readable = labels.str.fullmatch(_NUMBER)
    commas = labels.str.contains(",")
    if may_be_thousands and labels[commas].str.fullmatch(_THOUSANDS).all():
        readable &= ~commas
    values = np.array(labels.map(_WORDS).where(labels.isin(_WORDS), UNREADABLE), float)
    if is_rating:
        values[~np.isnan(values)] = UNREADABLE  # "yes" is no point of a scale
    values[readable] = labels[readable].str.replace(",", ".").to_numpy(object).astype(float)
    return values[column.cat.codes]


def binary_value(text: str) -> float | None:
    """1, 0, or None for no verdict. Anything else raises ValueError."""
    label = text.strip().lower()
    value = float(label.replace(",", ".")) if re.fullmatch(_NUMBER, label) else _WORDS.get(label, UNREADABLE)
    if not (np.isnan(value) or value in (0, 1)):
        raise ValueError(repr(text))
    return None if np.isnan(value) else value


def says_something(value: object) -> bool:
    """Of a field such as `error`, which people fill with False, 0, None or nothing where there was none."""
    return bool(value) and str(value).strip().lower() not in _SAYS_NOTHING


def mean_the_same(first: pd.Series, second: pd.Series) -> pd.Series:
    """Row by row: one text but for its letter case, or one number or verdict however it is spelled."""
    texts = [pd.Series(as_text(column), first.index) for column in (first, second)]
    first_numbers, second_numbers = (numbers(column) for column in texts)
    same_value = np.isclose(first_numbers, second_numbers, rtol=1e-9, atol=0, equal_nan=True) & (
        first_numbers != UNREADABLE
    )
    return (texts[0].astype(str).str.casefold() == texts[1].astype(str).str.casefold()) | same_value
