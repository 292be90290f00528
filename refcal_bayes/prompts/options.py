"""The options that say which prompts an item gets, and their recipe."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from refcal_bayes.errors import InputError, chosen, listed
from refcal_bayes.outcomes.table import DESIGNS, LEAN, LEAN_FORMATS, PERTURBATION, family_of_name
from refcal_bayes.prompts.formats import MOST_FORMATS, FormatSampler, Rotation
from refcal_bayes.prompts.items import PromptLayout
from refcal_bayes.prompts.outside import Edits, outside_edits
from refcal_bayes.prompts.perturbations import DEFAULTS, Perturbation, find_perturbation
from refcal_bayes.prompts.recipe import Recipe
from refcal_bayes.prompts.templates import Templates
from refcal_bayes.prompts.tracks import Track, WordTable, built_in_tracks

_MOST_REPEATS = _MOST_STEPS = 100
_USUAL_REPEATS = 3


@dataclass(frozen=True, kw_only=True, eq=False)
class PromptOptions:
    perturbations: Sequence[str | Perturbation] | None = None
    design: str | None = None
    repeats: int | None = None
    formats: int | None = None
    stem_field: str | None = None
    id_field: str | None = None
    template: str | None = None
    templates: Templates | None = None
    per_item: int | None = None
    leave_out: Sequence[str] | None = None
    rate: float = 0.1
    steps: int = 10
    opposites: WordTable = None
    glossary: WordTable = None
    edits: Edits = None
    mask_name: bool = False
    strip_examples: bool = False
    features: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if self.design and self.sets_references:
            raise InputError("--design sets the repeats and the formats. Give either it or them.")
        has_edits = self.perturbations or self.edits is not None or self.features
        if self.templates is not None and (has_edits or self.repeats or self.formats or self.template):
            raise InputError("With --templates no prompt is the baseline, so there are no edits, repeats or formats.")
        if self.templates is None and self.per_item is not None:
            raise InputError("--per-item has no effect without --templates.")
        if not (0 < self.rate <= 1 and 1 <= self.steps <= _MOST_STEPS):
            raise InputError(f"The rate must be above 0 and at most 1, and the steps from 1 to {_MOST_STEPS}.")
        if not 0 <= (self.repeats or 0) <= _MOST_REPEATS:
            raise InputError(f"The number of repeats must be from 0 to {_MOST_REPEATS}.")
        if not 0 <= (self.formats or 0) <= MOST_FORMATS:
            raise InputError(f"The number of formats must be from 0 to {MOST_FORMATS}.")
        if self.template is not None and self.template.count("{stem}") != 1:
            raise InputError("The template must contain {stem} exactly once.")

    @property
    def sets_references(self) -> bool:
        return any(option is not None for option in (self.repeats, self.formats, self.templates))

    @property
    def layout(self) -> PromptLayout:
        left_out = [self.leave_out] if isinstance(self.leave_out, str) else self.leave_out or ()
        return PromptLayout(self.stem_field, self.template, self.strip_examples, left_out)

    @property
    def inputs(self) -> list[object]:
        """All that may be a file of the user's."""
        named = [edit for edit in self.perturbations or () if isinstance(edit, str) and ".py:" in edit]
        return [self.opposites, self.glossary, self.edits, *(edit.rpartition(":")[0] for edit in named)]

    def recipe(self, written: Edits = None) -> Recipe:
        """`written` are an editor's edits."""
        is_lean = bool(self.design) and chosen("design", self.design, DESIGNS) == [LEAN]
        repeats, formats = (0, LEAN_FORMATS) if is_lean else (self.repeats, self.formats)
        if self.templates is not None:
            repeats, formats = 0, 0
        return Recipe(
            edits={} if self.templates is not None else self._named_edits(),
            outside=outside_edits(self.edits, written),
            repeats=_USUAL_REPEATS if repeats is None else repeats,
            some_repeat=Rotation(self.seed) if is_lean else None,
            formats=FormatSampler(formats, self.seed),
            steps=self.steps,
            layout=self.layout,
            mask_name=self.mask_name,
            features=self.features,
            seed=self.seed,
        )

    def _named_edits(self) -> dict[str, Perturbation | Track | None]:
        tracks = built_in_tracks(self.opposites, self.glossary)

        def named(edit: str | Perturbation) -> tuple[str, Perturbation | Track | None]:
            if callable(edit):
                return edit.__name__, edit
            return (edit, tracks[edit]) if edit in tracks else find_perturbation(edit, self.rate)

        wanted = DEFAULTS if self.perturbations is None else self.perturbations
        edits = [named(edit) for edit in wanted if edit != "none"]
        names = Counter(name for name, _ in edits)
        for option, track in (("opposites", "lexical_flips"), ("glossary", "jargon")):
            if getattr(self, option) is not None and track not in names:
                raise InputError(f"--{option} has no effect without --perturbations {track}, or with an editor.")
        if taken := [
            name for name, times in names.items() if times > 1 or family_of_name(name) not in ("", PERTURBATION)
        ]:
            raise InputError(f"Perturbations need names of their own, and {listed(taken)} is taken.")
        return dict(edits)
