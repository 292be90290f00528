"""How each type of outcome is spoken of, in tables, figures and the methods."""

from dataclasses import dataclass, field, replace
from typing import Any

_LABELS = {
    "new_failure": "New failures",
    "recovery": "Recoveries",
    "beyond_repeat": "Beyond repeats",
    "beyond_format": "Beyond formatting",
    "beyond_new_format": "Beyond a new format",
    "net_beyond_repeat": "Net against repeats",
    "net_beyond_format": "Net against formats",
    "net_beyond_new_format": "Net against a new format",
    "step_change": "Change from last step",
    "from_mean": "From the mean",
    "new_prompt": "A new prompt",
}


@dataclass(frozen=True, kw_only=True)
class Words:
    """`{column}` stands for the name of the outcome's column. Words about what a type lacks stay empty."""

    measures: dict[str, str]  # the measures that users know by another name
    stored_as: str  # the variable of `posterior.nc` that holds the calls' values
    description: str  # in the printed design
    definition: str  # in the methods
    subject: str  # what an edit acts on
    harm: str  # what an edit adds
    less_harm: str
    caused: str  # what an edit did, with {} for the rate
    rate: str
    rate_axis: str
    flips: str
    flip_totals: str
    denominator: str
    worst_value: str
    added_harm: str = ""
    recovery_rate: str = ""
    baseline_was: str = ""
    masked: str = ""
    masking_note: str = ""
    labels: dict[str, str] = field(default_factory=dict)  # the headings of measures, by the names that users know
    edit: str = "edit"
    perturbation: str = "perturbation"
    failed: str = "Shortfall"  # what the values lack, where there is no baseline to flip from
    states: tuple[str, str] = ("wrong", "right")  # of one answer

    def label(self, measure: str) -> str:
        return (_LABELS | self.labels).get(measure, measure.replace("_", " ").capitalize())

    def of_changes(self) -> Words:
        """For a new version of a model."""
        words = replace(self, edit="change", perturbation="change")
        return replace(words, **_OF_VERSIONS) if self == VERDICT_WORDS else words

    def of_prompts(self) -> Words:
        """For a study without a baseline."""
        labels = self.labels | {self.measures.get("new_failure", "new_failure"): self.failed}
        totals = f"totals of {self.failed.lower()}"
        return replace(self, edit="prompt", perturbation="prompt", labels=labels, flips=self.failed, flip_totals=totals)

    def about(self, column: str) -> Words:
        templates = ("description", "definition", "subject")
        return replace(self, **{name: getattr(self, name).format(column=column) for name in templates})


VERDICT_WORDS = Words(
    measures={},
    stored_as="correct",
    description="",
    definition="A new failure is a wrong answer where the baseline was right, and a recovery is the reverse.",
    subject="accuracy",
    harm="failures",
    less_harm="fewer failures",
    caused="broke {} of the correct answers",
    rate="new-failure rate",
    rate_axis="New failures (% of answers correct at baseline)",
    flips="Flips",
    flip_totals="counts of flips",
    denominator="Right at baseline",
    worst_value="wrong",
    added_harm="new failures",
    recovery_rate="recovery rate",
    failed="Wrong answers",
    baseline_was="Baseline accuracy was",
    masked="Recoveries fully masked the new failures",
    masking_note="New failures are a share of the answers right at baseline, recoveries of those wrong, and the net "
    "change of all. The masked share is recoveries over new failures",
)
_OF_VERSIONS: dict[str, Any] = {
    "definition": "A regression is a wrong answer where the baseline was right, and a fix is the reverse.",
    "harm": "regressions",
    "less_harm": "fewer regressions",
    "rate": "regression rate",
    "rate_axis": "Regressions (% of answers correct at baseline)",
    "added_harm": "regressions",
    "recovery_rate": "rate of fixes",
    "masked": "Fixes fully masked the regressions",
    "masking_note": "Regressions are a share of the answers right at baseline, fixes of those wrong, and the net "
    "change of all. The masked share is fixes over regressions",
    "labels": {"new_failure": "Regressions", "recovery": "Fixes"},
}
SCORE_WORDS = Words(
    measures={"accuracy": "mean_score", "new_failure": "loss", "recovery": "gain"},
    stored_as="score",
    description="{column}, a graded score",
    definition="Loss is the total by which scores ({column}) fell below their baselines', as a share of the "
    "baselines' total. Gain is the total by which they rose, as a share of what the baselines lacked.",
    subject="mean score",
    harm="loss",
    less_harm="less loss",
    caused="lost {} of the baseline's score",
    rate="loss",
    rate_axis="Loss (% of the baseline's score)",
    flips="Total change",
    flip_totals="totals of loss",
    denominator="Sum of baseline scores",
    worst_value="a score of 0",
    added_harm="losses",
    recovery_rate="gain",
    baseline_was="The mean baseline score was",
    masked="Gains fully masked the losses",
    masking_note="Loss is a share of the baseline's score, and gain of what that lacked. The masked share is points "
    "gained over points lost",
)
DRIFT_WORDS = Words(
    measures={"new_failure": "drift"},
    stored_as="similarity",
    description="drift, which is 1 less {column}",
    definition="Drift is one less the similarity ({column}) of its response to the baseline's.",
    subject="drift (1 less {column})",
    harm="drift",
    less_harm="less drift",
    caused="gave a drift of {}",
    rate="drift",
    rate_axis="Drift (% of the greatest possible)",
    flips="Total change",
    flip_totals="totals of drift",
    denominator="Sum of baseline scores",
    worst_value="a score of 0",
)


def event_words(event: str, is_failure: bool) -> Words:
    """`is_failure` if a new event is what an edit is blamed for, and not a lost one."""
    name = f"“{event}”"
    (main, other), (lacking, having) = ("new", "lost"), (f"not {name}", name)
    if not is_failure:
        main, other, lacking, having = other, main, having, lacking
    return Words(
        measures={"accuracy": "rate", "new_failure": f"{main}_event", "recovery": f"{other}_event"},
        labels={"rate": f"Rate of {name}", "new_event": f"Newly {name}", "lost_event": f"No longer {name}"},
        stored_as="event",
        description=f"the event {name}",
        definition=f"A new event is an answer that is {name} where the baseline's was not, and a lost one the reverse.",
        subject=f"rate of {name}",
        harm=f"{main} events",
        less_harm=f"fewer {main} events",
        caused=f"turned {{}} of the answers that were {lacking} at baseline",
        rate=f"rate of {main} events",
        rate_axis=f"{main.capitalize()} events (% of answers {lacking} at baseline)",
        flips="Flips",
        flip_totals="counts of flips",
        denominator=f"{lacking[0].upper()}{lacking[1:]} at baseline",
        worst_value=having,
        added_harm=f"{main} events",
        recovery_rate=f"rate of {other} events",
        baseline_was=f"At baseline, the rate of {name} was",
        masked=f"{other.capitalize()} events fully masked the {main} ones",
        masking_note=f"New events are a share of the answers not {name} at baseline, lost events of the rest, and the "
        f"net change of all. The masked share is {other} events over {main} ones",
        failed=f"Answers {having}",
        states=(having, lacking),
    )


def rating_words(column: str, scale: tuple[float, float], up_is_failure: bool) -> Words:
    main, other = ("up", "down") if up_is_failure else ("down", "up")
    extent = f"from {scale[0]:g} to {scale[1]:g}"
    references = {"repeat": "repeats", "format": "formats", "new_format": "a new format"}
    labels = {"net_change": "Mean shift"}
    for family, name in references.items():
        labels[f"net_beyond_{family}"] = f"Shift against {name}"
        labels[f"beyond_{family}"] = f"{main.capitalize()} beyond {name}"
        labels[f"moved_{other}_beyond_{family}"] = f"{other.capitalize()} beyond {name}"
    return Words(
        measures={"accuracy": "mean_rating", "new_failure": f"moved_{main}", "recovery": f"moved_{other}"},
        labels=labels,
        stored_as="rating",
        description=f"{column}, a rating {extent}".removeprefix("rating, "),
        definition=f"A rating ({column}, {extent}) moves down or up if it is lower or higher than the baseline's.",
        subject="mean rating",
        harm=f"moves {main}",
        less_harm=f"fewer moves {main}",
        caused=f"moved {{}} of the ratings {main}",
        rate=f"share of moves {main}",
        rate_axis=f"Moved {main} (% of ratings)",
        flips="Total movement",
        flip_totals="totals of movement",
        denominator="",
        worst_value=f"a rating of {scale[up_is_failure]:g}",
        added_harm=f"moves {main}",
        recovery_rate=f"share of moves {other}",
        baseline_was="The mean baseline rating was",
        failed=f"Distance from {scale[not up_is_failure]:g}",
    )
