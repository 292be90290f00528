"""How far an edit moves a prompt's meaning, by four distances."""

import re
from collections.abc import Callable

import numpy as np
from rapidfuzz.distance import Postfix, Prefix

from refcal_bayes.arrays import Floats
from refcal_bayes.extras import library, loading

WEIGHTS = (0.4, 0.6, 0.4, 0.7)  # of the earth mover's distance, BERTScore, entailment and alignment
BERTSCORE_MODEL, BERTSCORE_LAYER = "FacebookAI/roberta-base", 10  # the layer that bert-score recommends for it
ENTAILMENT_MODEL = "facebook/bart-large-mnli"
_BETWEEN_SENTENCES = re.compile(r"(?<=[.?!])\s+|\s*\n\s*\n\s*|\s*\n(?!\s*[a-z])\s*")
_CONTEXT = 600  # characters

type Distance = Callable[[str, str], float]


def semantic_shift(
    before: str, after: str, vector: Callable[[str], Floats], bertscore: Distance, entailment: Distance
) -> list[float]:
    """The weighted mean, then its parts."""
    from scipy.stats import wasserstein_distance_nd

    old, new = (np.array([vector(sentence) for sentence in sentences(text)]) for text in (before, after))
    gaps = [1 - first @ second for first, second in zip(old, new, strict=False)]
    excerpts = _around_the_edit(before, after)
    parts = [wasserstein_distance_nd(old, new), 1 - bertscore(*excerpts), 1 - entailment(*excerpts), np.mean(gaps)]
    distances = [max(float(part), 0.0) for part in parts]
    return [float(np.average(distances, weights=WEIGHTS)), *distances]


def sentences(text: str) -> list[str]:
    """A line that begins in lower case goes on with the sentence before it. Marks alone, such as quotes, are none."""
    return [sentence for sentence in _BETWEEN_SENTENCES.split(text.strip()) if re.search(r"\w", sentence)] or [text]


def _around_the_edit(before: str, after: str) -> tuple[str, str]:
    """The models read some hundreds of tokens, so an edit late in a long prompt would go unseen."""
    start = max(Prefix.similarity(before, after) - _CONTEXT, 0)
    before, after = before[start:], after[start:]
    end = max(Postfix.similarity(before, after) - _CONTEXT, 0)
    return before[: len(before) - end], after[: len(after) - end]


def load_bertscore() -> Distance:
    """Its F1."""
    with loading(BERTSCORE_MODEL):
        scorer = library("bert_score", "semantic-shift").BERTScorer(BERTSCORE_MODEL, BERTSCORE_LAYER)
    return lambda before, after: float(scorer.score([after], [before])[2])


def load_entailment() -> Distance:
    """The probability that the original entails the edited text."""
    with loading(ENTAILMENT_MODEL):
        classify = library("transformers", "semantic-shift").pipeline("text-classification", ENTAILMENT_MODEL)

    def probability(before: str, after: str) -> float:
        before, after = (text.replace("</s>", "") for text in (before, after))  # it would end the input
        labels = classify({"text": before, "text_pair": after}, top_k=None, truncation=True)
        return float(next(label["score"] for label in labels if label["label"] == "entailment"))

    return probability
