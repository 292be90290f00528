"""Working out a doubt: the study is read again as if it were true, to see whether a conclusion turns."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from refcal_bayes.checks.check import Check
from refcal_bayes.errors import listed
from refcal_bayes.measures.groups import concluding_groups
from refcal_bayes.measures.readings import STATISTICS, data_intervals, read, with_companions
from refcal_bayes.measures.roles import BEYOND, main_conditions, reading_measure
from refcal_bayes.measures.summary import summarise_data
from refcal_bayes.measures.verdicts import Rule
from refcal_bayes.outcomes.outcome import Outcome
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL, FORMAT
from refcal_bayes.spec import Analysis

FALSE_ALARMS = 0.01  # of each doubt, over all its looks at one study
_CLEAR_SHIFT = 2  # SDs
_CLEAR_WIDENING = 1.5
_PARTS = ("", "net_", "recovery_")  # the prefixes of an estimate's own statistics and its companions'


@dataclass(frozen=True, eq=False)
class Conclusions:
    study: Study
    settings: Analysis
    reported: pd.DataFrame  # the intervals of all estimates, as users get them
    resampled: pd.DataFrame  # the bootstrap's, which can be had again without sampling

    @cached_property
    def rule(self) -> Rule:
        return Rule.of(self.study, self.settings.rope)

    def verdict_on(self, name: str, other: Study, cause: str, supposing: str, mend: str) -> Check:
        """A credible doubt fails if it clearly turns a conclusion, and otherwise warns."""
        if (turns := self.turns_under(other)).empty:
            return Check(name, "warn", f"{cause} {supposing}, no reading turns clearly. {mend}")
        more = f", and {len(turns) - 1} more {'turns' if len(turns) == 2 else 'turn'}" * (len(turns) > 1)
        return Check(
            name, "fail", f"{cause} {supposing}, {_described(turns.iloc[0], self.study.outcome)}{more}. {mend}"
        )

    def turns_under(self, other: Study) -> pd.DataFrame:
        """The pooled and per-model conclusions that would be others, the most general and the plainest first."""
        summary = summarise_data(other, self.settings, groups=concluding_groups(other))
        doubted = self._concluding(other, data_intervals(other, summary, self.settings))
        reported, resampled = (
            self._concluding(self.study, rows).reindex(doubted.index) for rows in (self.reported, self.resampled)
        )
        moved = _moved(reported, resampled, doubted)
        before, after = self._judged(reported), self._judged(moved)
        is_new = before["reading"] == ""
        differs = (after["reading"] != "") & (
            (before[["reading", "verdict"]] != after[["reading", "verdict"]]).any(axis=1)
        )
        clearness = pd.concat([self._clearness(resampled, doubted, part) for part in _PARTS[:2]], axis=1).max(axis=1)
        clearness = clearness.reset_index(drop=True)
        turns = before.join(after.add_suffix("_doubted")).assign(clearness=clearness)[
            differs & (is_new | (clearness > 1))
        ]
        turns = turns.assign(is_pooled=turns["model"] == ALL, is_reading=turns["reading"] != turns["reading_doubted"])
        return turns.sort_values(["is_reading", "is_pooled", "clearness"], ascending=False)

    def _concluding(self, study: Study, rows: pd.DataFrame) -> pd.DataFrame:
        models = [ALL, *self.study.models * (len(self.study.models) > 1)]
        rows = rows[(rows["benchmark"] == ALL) & (rows["factor"] == ALL) & rows["model"].isin(models) & (rows["n"] > 0)]
        rows = rows[rows["condition"].isin([*main_conditions(self.study), f"({FORMAT})"])]
        return with_companions(study, rows, reading_measure(study)).set_index(["model", "condition"])

    def _judged(self, rows: pd.DataFrame) -> pd.DataFrame:
        flat = rows.reset_index().fillna({"measure": ""})
        return flat.assign(reading=read(flat, self.rule).fillna(""), verdict=self.rule.judge(flat).fillna(""))

    def _clearness(self, before: pd.DataFrame, after: pd.DataFrame, part: str) -> pd.Series:
        """Above 1 where the estimate moves by more than both the rope and two SDs, or the interval widens by half."""
        shift = (after[f"{part}mean"] - before[f"{part}mean"]).abs()
        sd = before[f"{part}sd"]
        moves = shift / (_CLEAR_SHIFT * sd).clip(lower=self.rule.net_rope if part else self.rule.rope)
        widens = after[f"{part}sd"] / sd / _CLEAR_WIDENING
        is_attributed = before["measure"].isin(BEYOND) & after["measure"].isin(BEYOND)  # if to another reference
        is_comparable = is_attributed | bool(part) | (before["measure"] == after["measure"])
        return pd.concat([moves, widens], axis=1).max(axis=1).where(is_comparable)


def _moved(reported: pd.DataFrame, before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """The reported estimates, shifted and stretched as the bootstrap's are. Without such, the bootstrap's own."""
    moved = after.copy()
    is_comparable = before["measure"] == after["measure"]
    for part in _PARTS:
        mean, sd, lower, upper = (part + name for name in STATISTICS)
        centre = reported[mean] + after[mean] - before[mean]
        stretch = after[sd] / before[sd]
        limits = {limit: centre + stretch * (reported[limit] - reported[mean]) for limit in (mean, lower, upper)}
        moved.update(pd.DataFrame(limits)[is_comparable])
    return moved


def _described(turn: pd.Series, outcome: Outcome) -> str:
    is_net = turn["is_reading"] and pd.notna(turn["net_mean_doubted"])
    part = "net_" * bool(is_net)
    word = "reading" if turn["is_reading"] else "verdict"

    def state(suffix: str) -> str:
        values = [turn[f"{part}{name}{suffix}"] for name in ("mean", "lower", "upper")]
        numbers = outcome.unit(part).with_interval(values, signed=True)
        return f"“{turn[word + suffix]}” at {'a net ' * bool(is_net)}{numbers}" if turn[word + suffix] else "no reading"

    place = listed([turn["condition"]]) + f" for {listed([turn['model']])}" * (turn["model"] != ALL)
    return f"{place} goes from {state('')} to {state('_doubted')}"
