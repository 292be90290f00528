"""A term of the hierarchical model: a set of effects, where they act, and their prior."""

import math
from typing import Annotated, Literal

import msgspec

type Target = Literal[
    "flip",  # the log-odds of a flip
    "background",  # the same, but weighted down under a perturbation that adds much
    "slope",  # the same, times the cell's centred log-odds of baseline accuracy
    "accuracy",  # the log-odds of a right answer at baseline
    "loading",  # how far flips gather on fragile items
    "overdispersion",  # how alike the runs of one prompt are
    "shape",  # the distribution of fragility
    "tilt",  # how far an edit picks fragile items
    "level_shift",  # how far the model of the items may misjudge the level of many prompts
    "all_steps",  # the log-odds of every transition of a track
    "later_onsets",  # those of the onsets after its first step
    "trend",  # those after its first step, times the step's centred position
]


class Term(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One effect for each combination of `dims`, which is added to the parameters that `target` names.

    Without `scale_dims`, the effects' scale is fixed at `scale`. With them, one is learned for each combination of
    `scale_dims`, and `scale` is its prior median; `()` learns a single one.
    """

    name: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z][A-Za-z0-9_]*\Z", max_length=100)]
    dims: tuple[str, ...]
    scale: Annotated[float, msgspec.Meta(gt=0, le=100)]
    scale_dims: tuple[str, ...] | None = None
    target: Target = "flip"
    spread_factor: Annotated[float, msgspec.Meta(gt=0, le=10)] = 1.0  # on `scale_spread`, for its learned scales
    heavy_tailed: bool = False  # Student-t, and not normal
    has_scale_factor: bool = False  # the scale is multiplied by its prompt's factor, or its model's
    cumulative: bool = False  # an effect also acts on all later steps of its track
    covariate: dict[str, dict[str, float]] = {}  # makes it a slope, as on {"model": {"small": -1, "large": 1}}

    def __post_init__(self) -> None:
        if isinstance(self.dims, str) or not all(hasattr(values, "keys") for values in self.covariate.values()):
            raise ValueError(
                f"The term {self.name} needs a tuple of dims, and a covariate as {{dim: {{level: value}}}}"
            )
        if len(set(self.dims)) < len(self.dims):
            raise ValueError(f"The term {self.name} names a dimension twice")
        if self.cumulative and "step" not in self.dims:
            raise ValueError(f"The term {self.name} is cumulative, so it needs the dimension step")
        if not all(math.isfinite(value) for values in self.covariate.values() for value in dict(values).values()):
            raise ValueError(f"The covariate of the term {self.name} has a value that is not a finite number")
