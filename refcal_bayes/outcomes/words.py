"""How each type of outcome is spoken of, in tables, figures and the methods."""

from dataclasses import dataclass, replace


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

    def about(self, column: str) -> "Words":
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
    baseline_was="Baseline accuracy was",
    masked="Recoveries fully masked the new failures",
    masking_note="New failures are a share of the answers right at baseline, recoveries of those wrong, and the net "
    "change of all. The masked share is recoveries over new failures",
)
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
