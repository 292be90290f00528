"""What a study's data say without the model. A fit has it worked out while it samples."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from refcal_bayes.checks.artefacts import data_checks
from refcal_bayes.checks.assignment import assignment_checks
from refcal_bayes.checks.check import Check
from refcal_bayes.checks.lost import lost_evidence
from refcal_bayes.checks.totals import observed_totals
from refcal_bayes.measures.observed import bootstrap_rates
from refcal_bayes.measures.rates import Rates
from refcal_bayes.measures.summary import summarise_data
from refcal_bayes.measures.trials import Trials, trials
from refcal_bayes.memory import return_freed_memory
from refcal_bayes.outcomes.study import Study
from refcal_bayes.spec import Analysis


@dataclass(frozen=True, eq=False)
class Unmodelled:
    study: Study
    settings: Analysis

    @cached_property
    def resampled_rates(self) -> Rates:
        return bootstrap_rates(self.study, self.settings.resamples, self.settings.seed)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summarise_data(self.study, self.settings, self.resampled_rates)

    @cached_property
    def totals(self) -> pd.DataFrame:
        return observed_totals(self.study, self.resampled_rates, self.settings.applied_only)

    @cached_property
    def trials(self) -> Trials:
        return trials(self.study)

    @cached_property
    def checks(self) -> list[Check]:
        return [lost_evidence(self.study), *data_checks(self.study), *assignment_checks(self.study, self.trials)]

    def worked_out(self) -> Unmodelled:
        _ = self.summary, self.totals, self.checks
        return_freed_memory()
        return self
