"""The specification of a fit: priors, sampler settings and the decision rule."""

import re
import tomllib
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from refcal_bayes.errors import InputError, unknown_name
from refcal_bayes.term import Term

Scale = Annotated[float, msgspec.Meta(ge=0.001, le=20)]
Power = Annotated[float, msgspec.Meta(ge=0.05, le=20)]
LogOdds = Annotated[float, msgspec.Meta(ge=-15, le=15)]


class _Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Priors(_Section, frozen=True):
    """All on the log-odds scale. `models/README.md` says where each enters."""

    new_failure_mean: LogOdds = -2.0
    recovery_mean: LogOdds = -1.5
    family_sd: Scale = 2.5
    common_sd: Annotated[float, msgspec.Meta(ge=0, le=20)] = 0.0
    accuracy_mean: LogOdds = 0.5
    accuracy_sd: Scale = 1.5
    slope_sd: Scale = 0.7
    main_scale: Scale = 0.4
    format_scale: Scale = 0.3
    perturbation_scale: Scale = 1.0
    interaction_scale: Scale = 0.15
    prompt_scale: Scale = 0.2
    scale_spread: Annotated[float, msgspec.Meta(ge=0.001, le=2)] = 0.8
    tail_df: Annotated[float, msgspec.Meta(ge=2, le=1000)] = 4.0
    shared_items: bool = True
    background_share: bool = True
    prior_power: Power = 1.0
    likelihood_power: Power = 1.0


class Terms(_Section, frozen=True):
    """Changes to the terms that `models/README.md` lists."""

    drop_terms: tuple[str, ...] = ()  # names, in which * matches any text
    add_terms: tuple[Term, ...] = ()  # one with the name of a usual term replaces it


class Sampler(_Section, frozen=True):
    chains: Annotated[int, msgspec.Meta(ge=1, le=64)] = 4
    tune: Annotated[int, msgspec.Meta(ge=10, le=100_000)] = 200
    draws: Annotated[int, msgspec.Meta(ge=10, le=100_000)] = 500
    target_accept: Annotated[float, msgspec.Meta(ge=0.5, lt=1)] = 0.8
    retries: Annotated[int, msgspec.Meta(ge=0, le=4)] = 3
    backend: Literal["engine", "pymc"] = "engine"

    def accept_after(self, retries: int) -> float:
        """Each retry quarters the rate of rejections."""
        return float(1 - (1 - self.target_accept) / 4**retries)


class Analysis(_Section, frozen=True):
    seed: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] = 0
    rope: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.01
    resamples: Annotated[int, msgspec.Meta(ge=100, le=100_000)] = 2000
    applied_only: bool = False
    margin: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.05
    unseen_flips: Annotated[float, msgspec.Meta(ge=0, le=20)] = 3.0


class Spec(_Section, frozen=True):
    priors: Priors = Priors()
    sampler: Sampler = Sampler()
    analysis: Analysis = Analysis()
    terms: Terms = Terms()

    @property
    def priors_in_force(self) -> Priors:
        """The background's shares come from each perturbation's observed rate, so they would stand in for its term."""
        patterns = (re.escape(pattern).replace(r"\*", ".*") for pattern in self.terms.drop_terms)
        are_alike = any(re.fullmatch(pattern, "perturbation_effect") for pattern in patterns)
        return msgspec.structs.replace(self.priors, background_share=False) if are_alike else self.priors


READY_PRIORS = {
    "default": Priors(),
    "sceptical": Priors(
        common_sd=2.5,
        family_sd=0.25,
        perturbation_scale=0.2,
        format_scale=0.2,
        interaction_scale=0.08,
        prompt_scale=0.1,
        scale_spread=0.5,
    ),
    "wide": Priors(
        family_sd=5,
        accuracy_sd=3,
        slope_sd=1.5,
        main_scale=0.8,
        format_scale=0.6,
        perturbation_scale=2,
        interaction_scale=0.3,
        prompt_scale=0.4,
        scale_spread=1,
    ),
    "no-pooling": Priors(
        main_scale=1.5,
        format_scale=1.5,
        perturbation_scale=1.5,
        interaction_scale=1,
        prompt_scale=1.5,
        scale_spread=0.001,
        tail_df=30,
    ),
}

type SpecSource = Spec | str | PathLike[str] | None

_KEYS = {field.name: field.type.__struct_fields__ for field in msgspec.structs.fields(Spec)}
_SECTION_OF = {key: section for section, keys in _KEYS.items() for key in keys}


def load_spec(source: SpecSource = None, **overrides: object) -> Spec:
    """A specification from a TOML file, a ready one's name or the defaults, with the given settings replaced.

    An override of None leaves the setting as it is.
    """
    if source is None or isinstance(source, Spec):
        base = _validated(msgspec.to_builtins(source or Spec()), "")
    elif source in READY_PRIORS and not Path(source).is_file():
        base = Spec(READY_PRIORS[str(source)])
    else:
        base = _validated(_read_toml(Path(source)), f"{source}: ")
    settings = msgspec.to_builtins(base)
    for key, value in overrides.items():
        if key not in _SECTION_OF:
            raise unknown_name("setting", key, _SECTION_OF)
        if value is not None:
            settings[_SECTION_OF[key]][key] = msgspec.to_builtins(value, enc_hook=_plain)
    return _validated(settings, "")


def _plain(value: Any) -> object:
    """NumPy's numbers and pandas' series as Python's numbers and dicts."""
    for conversion in ("to_dict", "tolist"):
        if hasattr(value, conversion):
            return getattr(value, conversion)()
    raise InputError(f"A setting cannot be {value!r}.")


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from error


def _validated(settings: dict[str, Any], origin: str) -> Spec:
    try:
        return msgspec.convert(settings, Spec)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        place = place.rstrip("`")
        if not (unknown := re.search(r"unknown field `(.*)`", problem)):
            raise InputError(f"{origin}Bad value for `{place}`. {problem}.") from error
        if home := _SECTION_OF.get(unknown[1]):
            raise InputError(f"{origin}The key {unknown[1]!r} belongs under [{home}].") from error
        noun = f"[{place}] key" if place else "section"
        known = _KEYS.get(place, Term.__struct_fields__) if place else tuple(_KEYS)
        raise InputError(f"{origin}{unknown_name(noun, unknown[1], known)}") from error
