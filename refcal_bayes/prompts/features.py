"""Numbers that describe an edit, for `fit` to hold against its flips."""

import re
import zlib
from collections import Counter

from rapidfuzz.distance import Levenshtein

from refcal_bayes.outcomes.table import EDIT_FEATURES
from refcal_bayes.prompts.words import FUNCTION_WORDS, QUANTIFIERS, is_negation

_TOKEN = re.compile(r"\w+(?:['’]t\b)?|[^\w\s]")


def edit_features(before: str, after: str) -> dict[str, float]:
    old, new = (_TOKEN.findall(text.casefold()) for text in (before, after))
    lost, gained = Counter(old) - Counter(new), Counter(new) - Counter(old)
    negations = sum(map(is_negation, new)) - sum(map(is_negation, old))
    values = (
        len(after) - len(before),
        Levenshtein.distance(old, new),
        round(_compression(after) - _compression(before), 4),
        sum(n for word, n in lost.items() if word.isalpha() and word not in FUNCTION_WORDS),
        int(negations > 0),
        int(negations < 0),
        int(not QUANTIFIERS.isdisjoint(lost + gained)),
    )
    return dict(zip(EDIT_FEATURES, values, strict=True))


def _compression(text: str) -> float:
    raw = text.encode(errors="surrogatepass")
    return len(zlib.compress(raw, 9)) / max(len(raw), 1)
