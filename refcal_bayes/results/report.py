"""The results that need only the data."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Array, Floats
from refcal_bayes.checks.check import Check
from refcal_bayes.checks.clusters import unnamed_clusters
from refcal_bayes.checks.doubts import Conclusions
from refcal_bayes.checks.formats import formats_harmless
from refcal_bayes.checks.missing import missing_calls, missing_table
from refcal_bayes.errors import unknown_name
from refcal_bayes.measures.contrasts import level_differences
from refcal_bayes.measures.definitions import fully_masked, measures
from refcal_bayes.measures.descriptions import flip_predictors, model_agreement, score_spreads
from refcal_bayes.measures.doses import describe_doses, dose_rows, first_doses, split_by_level
from refcal_bayes.measures.groups import group_by
from refcal_bayes.measures.measure import Measure
from refcal_bayes.measures.observed import observed_rates
from refcal_bayes.measures.prompt_tables import best_prompts, disagreement, model_wins, prompt_quantiles
from refcal_bayes.measures.prompts import OverPrompts
from refcal_bayes.measures.rates import Rates
from refcal_bayes.measures.readings import data_intervals, readings
from refcal_bayes.measures.roles import companions
from refcal_bayes.measures.summary import OBSERVED_COLUMNS, by_benchmark, by_level, describe_resamples
from refcal_bayes.measures.verdicts import Rule
from refcal_bayes.memory import return_freed_memory
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import BASELINE
from refcal_bayes.results.unmodelled import Unmodelled
from refcal_bayes.spec import Spec

TABLES = (
    *("estimates", "estimates_by_level", "masking", "checks", "dose_response", "dose_response_by_level"),
    *(
        "dose_thresholds",
        "dose_thresholds_by_level",
        "contrasts",
        "model_agreement",
        "flip_predictors",
        "score_spreads",
        "missing_calls",
    ),
    *("consistency", "consistency_any", "prompt_quantiles", "true_quantiles"),
    *("best_prompts", "model_wins", "disagreement"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """Observed measures with intervals from the paired bootstrap."""

    study: Study
    spec: Spec
    earlier: Unmodelled | None = field(default=None, kw_only=True)  # of the same study and settings

    columns: ClassVar[tuple[str, ...]] = (*OBSERVED_COLUMNS, "reading")
    point_and_interval: ClassVar[tuple[str, str, str]] = ("observed", "boot_lower", "boot_upper")

    @cached_property
    def summary(self) -> pd.DataFrame:
        """All estimates in one table, with the working columns that the files leave out."""
        return self.data.summary.assign(reading=readings(self.study, self.intervals, self.rule)["reading"])

    @cached_property
    def intervals(self) -> pd.DataFrame:
        """The rows of the summary, with the `mean`, `sd` and limits that readings rest on."""
        return data_intervals(self.study, self.data.summary, self.spec.analysis)

    @cached_property
    def data(self) -> Unmodelled:
        return self.earlier or Unmodelled(self.study, self.spec.analysis)

    @property
    def rule(self) -> Rule:
        return Rule.of(self.study, self.spec.analysis.rope)

    @cached_property
    def rates(self) -> Rates:
        """What the point estimates come from: here the observed rates, and in a fit the posterior's draws."""
        return observed_rates(self.study)

    def measure(self, name: str, rates: Rates | None = None) -> Measure:
        """One measure at the level of cells, from this result's rates or from others on the same study."""
        known = []
        for measure in self._measures(rates):
            if measure.name == self.study.outcome.named(name):
                return measure
            known.append(measure.name)
        raise unknown_name("measure", name, known)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """One row for each model, benchmark, condition and measure."""
        return by_benchmark(self.summary, list(self.columns))

    @cached_property
    def estimates_by_level(self) -> pd.DataFrame:
        """The same for each domain, and each level of a factor. Like the tables below, it is empty without them."""
        return by_level(self.summary, list(self.columns))

    @cached_property
    def masking(self) -> pd.DataFrame:
        """One row: the number of comparisons, and how many of them are fully masked."""
        if not self.study.design.has_masking:
            return pd.DataFrame()
        count, comparisons = self._fully_masked(self.study.totals(self.study.flips)[..., None])
        return pd.DataFrame({"comparisons": [comparisons], "observed": count})

    @property
    def dose_response(self) -> pd.DataFrame:
        """One row for each model, benchmark, track, tested dose and measure."""
        return self._curves[0]

    @property
    def dose_response_by_level(self) -> pd.DataFrame:
        return self._curves[1]

    @property
    def dose_thresholds(self) -> pd.DataFrame:
        """For each model, benchmark and track, the dose that first adds the margin."""
        return self._thresholds[0]

    @property
    def dose_thresholds_by_level(self) -> pd.DataFrame:
        return self._thresholds[1]

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        """One level of a factor less another."""
        if not self.study.factors:
            return pd.DataFrame()
        labels, observed = level_differences(self.study, self._measures(observed_rates(self.study)))
        limits = describe_resamples(level_differences(self.study, self._measures(self.data.resampled_rates))[1])
        table = labels.assign(**self._posterior_contrasts(), observed=observed[:, 0], **limits)
        return table.drop(columns="boot_sd").dropna(subset="observed").reset_index(drop=True)

    @cached_property
    def model_agreement(self) -> pd.DataFrame:
        return model_agreement(self.study, self.spec.analysis).reset_index(drop=True)

    @cached_property
    def flip_predictors(self) -> pd.DataFrame:
        return flip_predictors(self.study, self.spec.analysis)

    @cached_property
    def score_spreads(self) -> pd.DataFrame:
        """The mean and SD of a score, as papers print them."""
        table, name = self.study.table, self.study.outcome.column
        if self.study.outcome.is_binary or not self.study.design.has_baseline:
            return pd.DataFrame()
        calls = table[(table["family"] != BASELINE) | (self.study.outcome.has_accuracy)]
        calls = calls.sort_values(["model", "family", "condition"])
        return score_spreads(calls.assign(value=self.study.outcome.shown(calls["value"])), ["value"]).assign(
            metric=name
        )

    @property
    def consistency(self) -> pd.DataFrame:
        """The chance that all of k runs on an item pass."""
        return self.data.trials.all_of_k

    @property
    def consistency_any(self) -> pd.DataFrame:
        return self.data.trials.any_of_k

    @cached_property
    def disagreement(self) -> pd.DataFrame:
        """Without a baseline: how often two prompts give an item different outcomes."""
        return pd.DataFrame() if self.study.design.has_baseline else disagreement(self.study, self.spec.analysis)

    @cached_property
    def prompt_quantiles(self) -> pd.DataFrame:
        """Of the prompts' scores on the whole benchmark. Like the next three, it needs a fit without a baseline."""
        return prompt_quantiles(self.study, self._prompts, as_scored=True) if self._prompts else pd.DataFrame()

    @cached_property
    def true_quantiles(self) -> pd.DataFrame:
        """The same without the luck of the items."""
        return prompt_quantiles(self.study, self._prompts, as_scored=False) if self._prompts else pd.DataFrame()

    @cached_property
    def best_prompts(self) -> pd.DataFrame:
        return best_prompts(self.study, self._prompts) if self._prompts else pd.DataFrame()

    @cached_property
    def model_wins(self) -> pd.DataFrame:
        if not self._prompts:
            return pd.DataFrame()
        return model_wins(self.study, self._prompts.levels(np.eye(self.study.n_cells)))

    @property
    def _prompts(self) -> OverPrompts | None:
        return None

    @cached_property
    def checks(self) -> pd.DataFrame:
        return pd.DataFrame(self._checks())

    @cached_property
    def missing_calls(self) -> pd.DataFrame:
        """For each model and condition, the calls that lack a verdict, and the estimates if those were wrong."""
        return missing_table(self._doubts)

    @property
    def failed_checks(self) -> list[str]:
        return list(self.checks["check"][self.checks["status"] == "fail"])

    @property
    def passed(self) -> bool:
        """No check failed."""
        return not self.failed_checks

    def measure_with_companions(self, name: str, rates: Rates | None = None) -> list[Measure]:
        wanted = [self.study.outcome.named(name), *companions(self.study, name).values()]
        found = {measure.name: measure for measure in self._measures(rates) if measure.name in wanted}
        return [found[wanted_name] for wanted_name in wanted]

    @cached_property
    def _doubts(self) -> Conclusions:
        data = data_intervals(self.study, self.data.summary, self.spec.analysis)
        return Conclusions(self.study, self.spec.analysis, self.intervals, data)

    def _measures(self, rates: Rates | None = None) -> Iterable[Measure]:
        return measures(self.study, rates, self.spec.analysis.applied_only) if rates else self._own_measures

    @cached_property
    def _own_measures(self) -> tuple[Measure, ...]:
        """They are kept, since figures and checks ask for them again and again."""
        kept = tuple(self._measures(self.rates))
        for measure in kept:
            measure.numerator.flags.writeable = measure.denominator.flags.writeable = False
        return_freed_memory()
        return kept

    @property
    def _samples(self) -> Rates:
        """What the intervals come from."""
        return self.data.resampled_rates

    def _posterior_contrasts(self) -> dict[str, Floats]:
        return {}

    @cached_property
    def _curves(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        if not self.study.design.tracks:
            return pd.DataFrame(), pd.DataFrame()
        columns = dict.fromkeys(["track", "dose", "measure", *self.point_and_interval, *OBSERVED_COLUMNS, "condition"])
        return split_by_level(dose_rows(self.study, self.summary), list(columns))

    @cached_property
    def _thresholds(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        if not self.study.design.tracks:
            return pd.DataFrame(), pd.DataFrame()
        (labels, observed), (_, samples) = (
            first_doses(self.study, self._measures(rates), self.spec.analysis.margin)
            for rates in (observed_rates(self.study), self._samples)
        )
        rows = labels.assign(**describe_doses(samples), observed=describe_doses(observed)["dose"])
        columns = ["track", "margin", "dose", "lower", "upper", "p_reached", "observed"]
        return split_by_level(rows[~np.isnan(observed[:, 0])], columns)

    def _checks(self) -> list[Check]:
        doubts = (formats_harmless, missing_calls, unnamed_clusters)
        lost, *others = self.data.checks
        return [lost, *(doubt(self._doubts) for doubt in doubts), *others]

    def _fully_masked(self, flips: Array) -> tuple[Array, int]:
        return fully_masked(self.study, flips, group_by(self.study, ["model", "benchmark"]).members)

    def __repr__(self) -> str:
        study = self.study
        return (
            f"<{type(self).__name__}: {len(study.models)} models, {len(study.benchmarks)} benchmarks, "
            f"{len(study.item_ids):,} items, {len(study.design.conditions) + study.design.has_baseline} conditions>"
        )
