"""The measures. Each is a ratio of two sums over cells, which is also how it pools."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from refcal_bayes.arrays import Array, Bools, Floats, filled, ratio
from refcal_bayes.measures.rates import REFERENCES, Rates, applied_only, excess, family_mean
from refcal_bayes.outcomes.study import FAILURE, RECOVERY, Study
from refcal_bayes.outcomes.table import FORMAT, PERTURBATION, REPEAT

SHARES = ("masked_share", "attributable_share")
BEYOND = tuple(f"beyond_{family}" for family in REFERENCES)
APPLIED = "_applied"  # the suffix of a measure taken on the edited items alone


@dataclass(frozen=True, eq=False)
class Measure:
    name: str
    conditions: list[str]
    numerator: Floats  # (cell, condition, sample)
    denominator: Floats
    defined: Bools  # (cell, condition): the design has what the measure needs
    most: float = np.inf

    def pooled(self, members: Array) -> Floats:
        """(group, condition, sample), from the (group, cell) matrix of who belongs where."""
        return np.minimum(ratio(_add_up(members, self.numerator), self.pooled_denominator(members)), self.most)

    def pooled_denominator(self, members: Array) -> Floats:
        return _add_up(members, self.denominator)

    def of(self, conditions: list[str]) -> "Measure":
        index = [self.conditions.index(name) for name in conditions]
        parts = self.numerator[:, index], self.denominator[:, index], self.defined[:, index]
        return Measure(self.name, conditions, *parts, self.most)


def headline(study: Study) -> str | None:
    """The measure that answers "did the perturbation do that?" in this design, if any can."""
    return f"beyond_{study.reference}" if study.reference and PERTURBATION in study.families else None


def main_measure(study: Study) -> str:
    """The headline, or the nearest thing to it where there is nothing to attribute."""
    return headline(study) or ("new_failure" if study.conditions else "accuracy")


def main_conditions(study: Study) -> list[str]:
    """The perturbations, failing those the formats, and so on down to the baseline."""
    return (
        study.names_in(PERTURBATION)
        or study.names_in(FORMAT)
        or [f"({REPEAT})" if study.conditions else study.baseline]
    )


def measures(study: Study, rates: Rates, edited_items_only: bool = False) -> Iterator[Measure]:
    """Every measure that the design allows."""
    if edited_items_only:
        yield from _core_measures(study, *applied_only(study, rates))
    else:
        yield from _core_measures(study, rates, excess(study, rates))
    if not len(study.partial):
        return
    partial, calls = [study.conditions[index] for index in study.partial], rates.answers[:, :, study.partial]
    edited = (calls * filled(rates.edited_share)).sum(axis=0)
    yield Measure("applied_share", partial, edited, calls.sum(axis=0), study.was_run[:, study.partial])
    if not edited_items_only:
        for measure in _core_measures(study, *applied_only(study, rates)):
            names = [name for name in partial if name in measure.conditions]
            if names and measure.name in ("new_failure", *BEYOND):
                yield replace(measure.of(names), name=measure.name + APPLIED)


def fully_masked(study: Study, flips: Array, members: Array) -> tuple[Array, int]:
    """How many comparisons have new failures and at least as many recoveries, and out of how many.

    A comparison is the repeat family, the format family or one perturbation, in one group of cells.
    `flips` is (direction, cell, condition, sample).
    """
    each_perturbation = np.eye(len(study.conditions))[study.in_family(PERTURBATION)]
    comparisons = np.vstack([*(study.in_family(family) for family in REFERENCES), each_perturbation])
    failures, recoveries = (_add_up(members, comparisons @ flips[direction]) for direction in (FAILURE, RECOVERY))
    possible = np.count_nonzero(members @ study.was_run.astype(float) @ comparisons.T)
    return ((failures > 0) & (recoveries >= failures)).sum(axis=(0, 1)), int(possible)


def _add_up(members: Array, values: Floats) -> Floats:
    return np.asarray(members @ values.reshape(len(values), -1)).reshape(len(members), *values.shape[1:])


def _core_measures(study: Study, rates: Rates, excesses: Floats) -> Iterator[Measure]:
    families = [family for family in REFERENCES if family in study.families]
    names = [*study.conditions, *(f"({family})" for family in families)]

    def with_means(values: Floats) -> Floats:
        means = [family_mean(values, study.in_family(family))[..., None, :] for family in families]
        return np.concatenate([values, *means], axis=-2)

    def with_sums(values: Array) -> Floats:
        sums = [values[..., study.in_family(family), :].sum(axis=-2, keepdims=True) for family in families]
        return np.concatenate([values, *sums], axis=-2)

    run = with_sums(study.was_run[..., None])[..., 0] > 0
    right, wrong = with_sums(rates.answers)
    failures, recoveries = with_sums(rates.answers * filled(rates.flip_rate))
    new_failure, recovery = filled(with_means(rates.flip_rate))

    items = rates.items[:, None]
    yield Measure(
        "accuracy",
        [study.baseline, *names],
        np.hstack([items * filled(rates.baseline_accuracy[:, None]), right - failures + recoveries]),
        np.hstack([items, right + wrong]),
        np.hstack([np.ones((study.n_cells, 1), bool), run]),
    )
    if not names:
        return
    yield Measure("new_failure", names, right * new_failure, right, run)
    yield Measure("recovery", names, wrong * recovery, wrong, run)
    yield Measure("net_change", names, recoveries - failures, right + wrong, run)
    yield Measure("masked_share", names, recoveries, failures, run, most=1)

    perturbations = study.names_in(PERTURBATION)
    formats = [*study.names_in(FORMAT), f"({FORMAT})"] * (FORMAT in families)
    for family, added in zip(REFERENCES, excesses, strict=True):
        judged = formats * (family == REPEAT) + perturbations
        if family not in families or not judged:
            continue
        difference = with_means(added)
        weight = np.where(np.isnan(difference), 0, right)
        defined = run & run[:, [names.index(f"({family})")]]
        beyond = Measure(f"beyond_{family}", names, weight * filled(difference), weight, defined)
        yield beyond.of(judged)
        if beyond.name == headline(study):
            yield replace(beyond, name="attributable_share", denominator=weight * new_failure).of(perturbations)
