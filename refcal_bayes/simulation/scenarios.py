"""The kinds of study that can be simulated."""

from dataclasses import dataclass, replace
from typing import Any

from refcal_bayes.outcomes.layout import TableOptions
from refcal_bayes.outcomes.stopping import EVERY, NO_OTHER
from refcal_bayes.outcomes.table import FORMAT, PERTURBATION


@dataclass(frozen=True)
class Edit:
    """`churn` moves answers both ways and `harm` only down, in SDs of item difficulty.

    Where effects are planted, `lost` and `gained` say instead what it adds to the background, as shares of all items.
    """

    name: str
    family: str
    churn: float = 0.0
    harm: float = 0.0
    applied: float = 1.0
    lost: float = 0.0
    gained: float = 0.0
    refused: float = 0.0  # the share of its calls that have no verdict, beyond the scenario's
    is_format_like: bool = False  # a perturbation that is really one more draw from the formats' population

    @property
    def is_edited(self) -> bool:
        return self.family in (FORMAT, PERTURBATION)


FORMATS = tuple(Edit(name, FORMAT, 0.12) for name in ("fmt_quotes", "fmt_spaces", "fmt_newlines"))
PERTURBATIONS = (
    Edit("typos_k3", PERTURBATION, 0.2, harm=0.07),
    Edit("sequence_spaces", PERTURBATION, 0.13),
    Edit("drop_stopwords", PERTURBATION, 0.2, harm=0.22),
)
_LIKE_FORMATS = tuple(replace(edit, churn=FORMATS[0].churn, harm=0) for edit in PERTURBATIONS)


@dataclass(frozen=True)
class Scenario:
    description: str
    models: int = 4
    items: tuple[int, ...] = (150, 150, 150)  # one count for each benchmark
    repeats: int = 3
    edits: tuple[Edit, ...] = (*FORMATS, *PERTURBATIONS)
    accuracy: float = 0.77  # of the typical cell
    accuracy_spread: float = 1.0  # scales how much cells differ in accuracy
    noise: float = 0.135  # churn of a resend
    sharing: float = 0.3  # correlation between models of an item's difficulty, and of an edit's effect on it
    edits_differ: bool = True  # if not, edits of equal strength have equal rates in every cell
    deterministic: bool = False  # the first model never flips on a resend
    wrecked: bool = False  # the last edit ruins the last cell
    missing: float = 0.0  # the share of calls, baselines too, that have no verdict
    outcome: str = "correct"
    doses: str = ""  # how the steps of three tracks depend on each other: persistent, walk or stopping
    is_planted: bool = False  # rates are stated, and do not follow from churn and harm
    background: tuple[float, float] = (0.04, 0.04)  # the range of planted new failures under any edit
    format_spread: float = 0.0  # SD of planted formats' log-odds
    model_gap: float = 0.0  # each further model has this many times the planted effects more
    cluster_size: int = 1
    cluster_column: str = "cluster"
    lost_model: bool = False  # no call of the last model has a verdict

    @property
    def options(self) -> TableOptions:
        """What a user would have to declare about its table."""
        return {"outcome": self.outcome, "stops": [EVERY if self.doses == "stopping" else NO_OTHER]}


def _planted(description: str, *edits: Edit, **settings: Any) -> Scenario:
    usual: dict[str, Any] = {"models": 1, "items": (1500,), "repeats": 1, "edits": (*FORMATS, *edits)}
    return Scenario(description, is_planted=True, **(usual | settings))


_HARMFUL = Edit("harmful", PERTURBATION, lost=0.05)
_HARMLESS = Edit("harmless", PERTURBATION)
_OF_CONCLUSIONS = {
    "readings": _planted(
        "Help, harm and churn of 5 points on 1,500 items",
        _HARMFUL,
        Edit("helpful", PERTURBATION, gained=0.05),
        Edit("churning", PERTURBATION, lost=0.05, gained=0.05),
        _HARMLESS,
    ),
    **{
        f"clusters-{count}": Scenario(
            f"{count} clusters of 20 items, for {models}", models=size, items=(20 * count,), repeats=1, cluster_size=20
        )
        for count, size, models in ((30, 3, "3 models"), (50, 1, "one model"), (200, 2, "2 models"))
    },
    **{
        f"new-format-{items}-{spread}": _planted(
            f"A fourth format and an edit that adds 15 points, on {items:,} items; formats' SD is {spread}",
            Edit("fourth_format", PERTURBATION, is_format_like=True),
            Edit("harmful", PERTURBATION, lost=0.15 * Scenario.accuracy),
            items=(items,),
            format_spread=spread,
        )
        for items in (500, 2000, 14000)
        for spread in (0.1, 0.3, 0.6)
    },
    "few-items": _planted(
        "30 items, and one edit that breaks from 2 to 80% of them",
        edits=(Edit("edit", PERTURBATION),),
        items=(30,),
        repeats=0,
        background=(0.02, 0.8),
        accuracy=0.9,
    ),
    "two-models": _planted(
        "Two models, of which the second loses twice as much", _HARMFUL, models=2, items=(600,), model_gap=1.0
    ),
    "broken-format": _planted(
        "A format that costs 20 points",
        edits=(*FORMATS[:2], replace(FORMATS[2], lost=0.2), _HARMFUL),
    ),
    "refusals": _planted("4.5% of a harmless edit's calls are refused", replace(_HARMLESS, refused=0.045)),
    "unnamed-clusters": Scenario(
        "50 clusters of 20 items, in a column called template",
        models=1,
        items=(1000,),
        repeats=1,
        cluster_size=20,
        cluster_column="template",
    ),
    "lost-model": _planted("A second model has no verdicts", _HARMFUL, models=2, items=(300,), lost_model=True),
    "some-missing": Scenario("5% of the calls are missing at random", missing=0.05),
    "mild-formats": _planted(
        "Formats differ a little, on 5,000 items", _HARMFUL, _HARMLESS, models=2, items=(5000,), format_spread=0.3
    ),
}


SCENARIOS = {
    "published": Scenario(
        "The published study's shape: 6 models, 9 benchmarks, 3,333 items",
        models=6,
        items=(500, 500, 500, 500, 500, 378, 198, 164, 93),
    ),
    "small": Scenario("The same mechanisms with 4 models on 3 benchmarks of 100 items", items=(100, 100, 100)),
    "like-formats": Scenario(
        "Perturbations act just like formats", edits=(*FORMATS, *_LIKE_FORMATS), edits_differ=False
    ),
    "churn": Scenario(
        "Perturbations flip many answers both ways, at no net cost",
        edits=(*FORMATS, *(replace(edit, churn=0.4, harm=0) for edit in PERTURBATIONS)),
    ),
    "wrecked-cell": Scenario(
        "One wrecked cell among quiet ones", items=(130, 130, 130), edits=(*FORMATS, *_LIKE_FORMATS), wrecked=True
    ),
    "deterministic": Scenario("One model never flips on a resend", deterministic=True),
    "near-ceiling": Scenario("Accuracy near 1", accuracy=0.98, accuracy_spread=0.5),
    "shared-items": Scenario("20 models that largely agree on the items", models=20, items=(200,), sharing=0.95),
    "many-edits": Scenario(
        "2 models on 300 items, under 60 edits from mild to harsh",
        models=2,
        items=(300,),
        repeats=1,
        edits=(
            *FORMATS,
            *(Edit(f"edit_{n}", PERTURBATION, 0.1 + 0.05 * (n % 6), 0.4 * (n / 60) ** 3) for n in range(60)),
        ),
    ),
    "tiny": Scenario("One model with 50 items", models=1, items=(50,)),
    "missing-calls": Scenario("A fifth of the calls have no verdict", missing=0.2),
    "half-applied": Scenario(
        "A format-like edit that applies to half of the items",
        edits=(*FORMATS, replace(_LIKE_FORMATS[0], applied=0.5)),
        edits_differ=False,
    ),
    **{
        f"doses-{dependence}": Scenario(
            f"6 models, 50 items, 2 arms and 3 tracks of 10 steps, {description}",
            models=6,
            items=(50,),
            edits=FORMATS,
            doses=dependence,
        )
        for dependence, description in {
            "persistent": "whose failures persist",
            "walk": "which take a random walk",
            "stopping": "which stop at the first failure (fit it with --stops all)",
        }.items()
    },
    "drift": Scenario("The similarity of free-text responses, in the column rouge_l", outcome="rouge_l", sharing=0.5),
    "graded": Scenario("Graded correctness, in the column grade", outcome="grade", sharing=0.5),
    **_OF_CONCLUSIONS,
}
