"""The cell-level rates from which every measure follows, whatever their source."""

from dataclasses import dataclass, fields, replace

import numpy as np

from refcal_bayes.arrays import Bools, Floats, Ints, filled, ratio
from refcal_bayes.outcomes.study import FAILURE, Study
from refcal_bayes.outcomes.table import FORMAT, REPEAT

REFERENCES = (REPEAT, FORMAT)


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
    edited_background: Floats  # (reference, cell, partial, sample): the references' new failures
    identical: Floats | None = None  # (cell, condition, sample), for drift: the share of calls with none

    def take(self, samples: Ints) -> "Rates":
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: values[..., samples] for name, values in parts.items() if values is not None})


def family_mean(rates: Floats, members: Bools) -> Floats:
    """The mean over a family's conditions, which are the second-last axis, of the rates that exist."""
    chosen = rates[..., members, :]
    return ratio(filled(chosen).sum(axis=-2), (~np.isnan(chosen)).sum(axis=-2))


def backgrounds(study: Study, new_failure: Floats) -> Floats:
    """The mean new-failure rate of the repeats, then of the formats."""
    return np.stack([family_mean(new_failure, study.in_family(family)) for family in REFERENCES])


def excess(study: Study, rates: Rates) -> Floats:
    """(reference, cell, condition, sample): the new failures that a condition adds.

    An unedited item adds nothing, so a partial edit adds its effect on the edited items times their share.
    """
    added = rates.flip_rate[FAILURE] - backgrounds(study, rates.flip_rate[FAILURE])[:, :, None]
    share, on_edited = rates.edited_share[FAILURE], rates.edited_flip_rate[FAILURE] - rates.edited_background
    added[:, :, study.partial] = np.where(share == 0, 0 * added[:, :, study.partial], share * on_edited)
    return added


def applied_only(study: Study, rates: Rates) -> tuple[Rates, Floats]:
    """The rates and the excess as if each edit had been tried only on the items that it changed.

    The references stay on the same items as the edit, also where they are partial edits themselves.
    """
    answers, flip_rate = rates.answers.copy(), rates.flip_rate.copy()
    answers[:, :, study.partial] *= filled(rates.edited_share)
    flip_rate[:, :, study.partial] = np.where(rates.edited_share > 0, rates.edited_flip_rate, np.nan)
    whole = replace(rates, edited_share=np.where(rates.edited_share > 0, 1.0, np.nan))
    identical = None if len(study.partial) else rates.identical
    return replace(whole, answers=answers, flip_rate=flip_rate, identical=identical), excess(study, whole)
