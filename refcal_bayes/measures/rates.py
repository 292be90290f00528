"""The cell-level rates from which every measure follows, whatever their source."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

import numpy as np

from refcal_bayes.arrays import Bools, Floats, Ints, filled, ratio
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import FORMAT, REPEAT

REFERENCES = (REPEAT, FORMAT)
NEW_FORMAT = "new_format"  # a third reference: a fresh draw from the population that the formats came from
_ROUNDING = 1e-6
_RATES_AT_ONCE, _LEAST_BLOCK = 100_000, 100


@dataclass(frozen=True, eq=False)
class Rates:
    """The last axis holds samples: one for observed data, else resamples or posterior draws.

    A rate is NaN where it has no answers behind it. The `edited_` arrays cover the conditions in
    `Study.partial`, and only the items that each did edit.
    """

    items: Floats  # (cell, sample)
    baseline_accuracy: Floats  # (cell, sample)
    answers: Floats  # (direction, cell, condition, sample): calls that could flip that way
    flip_rate: Floats  # (direction, cell, condition, sample)
    edited_share: Floats  # (direction, cell, partial, sample)
    edited_flip_rate: Floats  # (direction, cell, partial, sample)
    edited_background: Floats  # (reference, direction, cell, partial, sample): the references' flips
    identical: Floats | None = None  # (cell, condition, sample), for drift: the share of calls with none
    new_format_rate: Floats | None = None  # (direction, cell, sample), which only a posterior has
    sizes: Rates | None = None  # of ratings, whose flips are moves of any size: the same as for a graded score

    def take(self, samples: Ints | slice) -> Rates:
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: values[..., samples] for name, values in parts.items() if isinstance(values, np.ndarray)}
        return replace(self, **arrays, sizes=self.sizes and self.sizes.take(samples))

    def in_blocks(self) -> Iterator[Rates]:
        """A few samples at a time, so that the measures' many working arrays stay small."""
        n_samples = self.items.shape[-1]
        step = max(_RATES_AT_ONCE * n_samples // max(self.flip_rate.size, 1), _LEAST_BLOCK)
        return (self.take(slice(start, start + step)) for start in range(0, n_samples, step))


def family_mean(rates: Floats, members: Bools) -> Floats:
    """The mean over a family's conditions, which are the second-last axis, of the rates that exist."""
    chosen = rates[..., members, :]
    return ratio(filled(chosen).sum(axis=-2), (~np.isnan(chosen)).sum(axis=-2, dtype=chosen.dtype))


def backgrounds(study: Study, flip_rate: Floats) -> Floats:
    """The mean rate of the repeats, then of the formats."""
    return np.stack([family_mean(flip_rate, study.design.in_family(family)) for family in REFERENCES])


def edited_shift(study: Study, rates: Rates) -> Floats:
    """How much higher the background is on the items that each partial edit changed than on all."""
    return filled(rates.edited_background - backgrounds(study, rates.flip_rate)[..., None, :])


def excess(study: Study, rates: Rates) -> dict[str, Floats]:
    """For each reference that there is, (direction, cell, condition, sample): the flips that a condition adds.

    An unedited item adds nothing, so a partial edit adds its effect on the edited items times their share.
    """
    overall = dict(zip(REFERENCES, backgrounds(study, rates.flip_rate), strict=True))
    on_edited = dict(zip(REFERENCES, rates.edited_background, strict=True))
    references = [family for family in REFERENCES if family in study.design.families]
    if rates.new_format_rate is not None:
        overall[NEW_FORMAT] = np.where(np.isnan(overall[FORMAT]), np.nan, rates.new_format_rate)
        on_edited[NEW_FORMAT] = on_edited[FORMAT] + (overall[NEW_FORMAT] - overall[FORMAT])[:, :, None]
        references.append(NEW_FORMAT)

    def added(reference: str) -> Floats:
        whole = rates.flip_rate - overall[reference][:, :, None]
        partial = rates.edited_share * (rates.edited_flip_rate - on_edited[reference])
        never_edited = (rates.edited_share == 0) & ~np.isnan(whole[:, :, study.partial])
        whole[:, :, study.partial] = np.where(never_edited, 0, partial)
        return whole

    return {reference: added(reference) for reference in references}


def evenly_asked(study: Study, rates: Rates) -> Floats:
    """(direction, cell, condition, sample): the answers, split between the directions as baseline accuracy is.

    Otherwise asking wrong items less often would read as a loss. A cell that left a direction out has none.
    """
    accuracy = filled(rates.baseline_accuracy)
    shares = np.stack([accuracy, 1 - accuracy])[:, :, None] * ~np.isnan(rates.flip_rate)
    even = filled(ratio(shares, shares.sum(axis=0))) * rates.answers.sum(axis=0)
    # Where the asking was even, whole numbers stay whole.
    even = np.where(np.abs(even - rates.answers) < _ROUNDING, rates.answers, even)
    return np.asarray(even * ~study.left_out.any(axis=0)[..., None])


def on_edited_items(study: Study, rates: Rates, answers: Floats) -> Floats:
    """The part of these answers whose prompts were edited."""
    edited = answers.copy()
    edited[:, :, study.partial] *= filled(rates.edited_share)
    return edited


def applied_only(study: Study, rates: Rates) -> tuple[Rates, dict[str, Floats]]:
    """The rates and the excess as if each edit had been tried only on the items that it changed.

    The references stay on the same items as the edit, also where they are partial edits themselves.
    """
    answers = on_edited_items(study, rates, rates.answers)
    flip_rate = rates.flip_rate.copy()
    flip_rate[:, :, study.partial] = np.where(rates.edited_share > 0, rates.edited_flip_rate, np.nan)
    whole = replace(rates, edited_share=np.where(rates.edited_share > 0, 1.0, np.nan))
    identical = None if len(study.partial) else rates.identical
    return replace(whole, answers=answers, flip_rate=flip_rate, identical=identical), excess(study, whole)
