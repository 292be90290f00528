"""The kinds of study that can be simulated."""

from dataclasses import dataclass, replace

from refcal_bayes.outcomes.table import FORMAT, PERTURBATION


@dataclass(frozen=True)
class Edit:
    """`churn` moves answers both ways and `harm` only down, in SDs of item difficulty."""

    name: str
    family: str
    churn: float
    harm: float = 0.0
    applied: float = 1.0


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
    "tiny": Scenario("One model with 50 items", models=1, items=(50,)),
    "missing-calls": Scenario("A fifth of the calls have no verdict", missing=0.2),
    "half-applied": Scenario(
        "A format-like edit that applies to half of the items",
        edits=(*FORMATS, replace(_LIKE_FORMATS[0], applied=0.5)),
        edits_differ=False,
    ),
    **{
        f"doses-{kind}": Scenario(
            f"6 models, 50 items, 2 arms and 3 tracks of 10 steps, {description}",
            models=6,
            items=(50,),
            edits=FORMATS,
            doses=kind,
        )
        for kind, description in {
            "persistent": "whose failures persist",
            "walk": "which take a random walk",
            "stopping": "which stop at the first failure",
        }.items()
    },
    "drift": Scenario("The similarity of free-text responses, in the column rouge_l", outcome="rouge_l", sharing=0.5),
    "graded": Scenario("Graded correctness, in the column grade", outcome="grade", sharing=0.5),
}
