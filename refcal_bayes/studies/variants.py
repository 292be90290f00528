"""The other reasonable ways to analyse a study. Each gives estimates from the saved draws, or a refit to run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from refcal_bayes.arrays import Bools
from refcal_bayes.errors import InputError, listed
from refcal_bayes.fitting import fit_conclusions
from refcal_bayes.measures.groups import cell_labels
from refcal_bayes.measures.posterior import summarise_main
from refcal_bayes.measures.rates import Rates, backgrounds
from refcal_bayes.measures.roles import headline, main_measure
from refcal_bayes.outcomes.design import BASELINE_RUNS, Declared
from refcal_bayes.outcomes.gaps import missing_as_wrong
from refcal_bayes.outcomes.pairing import make_study
from refcal_bayes.outcomes.table import BASELINE, FORMAT, PERTURBATION, PROMPT, REPEAT, family_of_name, tidied
from refcal_bayes.results.fit import Fit, load
from refcal_bayes.spec import READY_PRIORS, Priors, Sampler, Spec, load_spec
from refcal_bayes.storage.layout import LOG_LIKELIHOOD
from refcal_bayes.studies.runner import Table, task_seed

KINDS = ("prior", "reference", "baseline", "data")
POWERS = (0.8, 1.25)
_MANY_PROMPTS = 5
_MOST_PARETO_K = 0.7
_LEAST_WEIGHTED_DRAWS = 400
_LEAST_TUNE = 60


@dataclass(frozen=True)
class Refit:
    outcomes: Table
    declared: Declared
    spec: Spec

    def run(self) -> pd.DataFrame:
        return fit_conclusions(make_study(tidied(self.outcomes.frame), self.declared), self.spec).assign(
            method="refitted"
        )


@dataclass(frozen=True)
class Variant:
    """`redrawn` works from the saved draws, and gives None where they cannot answer."""

    name: str
    kind: str
    redrawn: Callable[[], pd.DataFrame | None] = lambda: None
    table: Callable[[], pd.DataFrame] | None = None  # the outcomes to refit, if not the fit's own
    priors: Priors | None = None
    omits: str = ""  # "model" or "benchmark"

    def refit(self, fit: Fit) -> Refit:
        spec = msgspec.structs.replace(fit.spec, priors=self.priors or fit.spec.priors)
        table = self.table() if self.table else fit.study.table
        lengths = _shortened(spec.sampler) if spec.sampler.retries else {}
        spec = load_spec(spec, seed=task_seed(spec.analysis.seed, self.name), **lengths)
        return Refit(Table.of(table), fit.study.design, spec)


def _shortened(sampler: Sampler) -> dict[str, Any]:
    """Pooled estimates mix sooner than the worst cell, and a refit goes on until they meet the same limits.

    Fewer chains spend less on warming up than shorter ones would.
    """
    return {"chains": min(max(sampler.chains // 2, 2), sampler.chains), "tune": max(sampler.tune // 3, _LEAST_TUNE)}


def repooled(
    fit: Fit, measure: str | None = None, rates: Rates | None = None, cells: Bools | None = None
) -> pd.DataFrame:
    measures = fit.measure_with_companions(measure or main_measure(fit.study), rates)
    return summarise_main(fit.study, measures, fit.spec, cells).assign(method="re-pooled")


def standard_variants(fit: Fit) -> list[Variant]:
    if changes := fit.provenance.pymc_changes:
        raise InputError(
            f"This model was changed in PyMC ({listed(changes)}), and a refit could not repeat that. "
            "Priors and terms that a specification sets can be refitted."
        )
    return [*_priors(fit), *_references(fit), *_baselines(fit), *_data(fit)]


def _priors(fit: Fit) -> Iterator[Variant]:
    priors = fit.spec.priors
    for part in ("prior", "likelihood"):
        for power in POWERS:
            scaled = msgspec.structs.replace(priors, **{f"{part}_power": power * getattr(priors, f"{part}_power")})
            yield Variant(f"{part} power {power}", "prior", partial(reweighted, fit, part, power), priors=scaled)
    for name, ready in READY_PRIORS.items():
        if (alternative := msgspec.structs.replace(ready, shared_items=priors.shared_items)) != priors:
            yield Variant(f"{name} priors", "prior", priors=alternative)


def reweighted(fit: Fit, part: str, power: float) -> pd.DataFrame | None:
    """Power-scale the `prior` or the `likelihood` by Pareto-smoothed importance sampling, if that is reliable."""
    stored = fit.tree["log_prior"].dataset.values() if part == "prior" else [fit.tree["sample_stats"][LOG_LIKELIHOOD]]
    log_density = sum(values.to_numpy().ravel() for values in stored)
    log_weights, pareto_k = array_stats.psislw((1 - power) * log_density)  # it takes minus the log-weights
    weights = np.exp(log_weights) / np.exp(log_weights).sum()
    if not pareto_k <= _MOST_PARETO_K or 1 / (weights @ weights) < _LEAST_WEIGHTED_DRAWS:
        return None
    chosen = np.searchsorted(weights.cumsum(), (np.arange(len(weights)) + 0.5) / len(weights))
    measures = fit.measure_with_companions(main_measure(fit.study), fit.rates.take(chosen))
    rows = summarise_main(fit.study, measures, fit.spec, in_chain_order=False)
    return rows.assign(method="reweighted", pareto_k=float(pareto_k))


def _references(fit: Fit) -> Iterator[Variant]:
    formats = fit.study.design.names_in(FORMAT)
    if headline(fit.study) != "beyond_format":
        return
    if REPEAT in fit.study.design.families:
        yield Variant("repeats as reference", "reference", partial(repooled, fit, "beyond_repeat"))
    if len(formats) > 1:
        yield Variant("worst format as reference", "reference", partial(_against_worst, fit, formats))
        for name in formats:
            yield Variant(f"without format {name}", "reference", partial(_against, fit, set(formats) - {name}))


def _against(fit: Fit, formats: set[str]) -> pd.DataFrame:
    """On the items of a partial edit, the background is taken to shift as it does on all items."""
    study, flip_rate = fit.study, fit.rates.flip_rate.copy()
    flip_rate[:, :, study.design.in_family(FORMAT) & ~np.isin(study.design.conditions, list(formats))] = np.nan
    shift = backgrounds(study, flip_rate) - backgrounds(study, fit.rates.flip_rate)
    rates = replace(fit.rates, flip_rate=flip_rate, edited_background=fit.rates.edited_background + shift[..., None, :])
    return repooled(fit, rates=rates).dropna(subset="mean")


def _against_worst(fit: Fit, formats: list[str]) -> pd.DataFrame:
    """Each model meets the format that breaks most of its own answers."""
    rows = pd.concat([_against(fit, {name}) for name in formats], ignore_index=True)
    return rows.loc[rows.groupby(["model", "condition"], sort=False)["mean"].idxmin()]


def _baselines(fit: Fit) -> Iterator[Variant]:
    table = fit.study.table
    if not fit.study.design.has_recoveries:  # similarities to another response would need the texts
        return
    for name in _other_baselines(fit):
        yield Variant(f"{name} as baseline", "baseline", table=partial(_swapped, table, name))
    for name in fit.study.design.names_in(REPEAT):
        if name != BASELINE_RUNS:
            yield Variant(f"{name} as baseline", "baseline", table=partial(_rebased, table, table["condition"] == name))
    is_baseline = table["family"] == BASELINE
    for run in table["run"][is_baseline].drop_duplicates().sort_values()[1:]:
        chosen = is_baseline & (table["run"] == run)
        if BASELINE_RUNS in fit.study.design.conditions:
            yield Variant(f"run {run} as baseline", "baseline", table=partial(_rebased, table, chosen))


def _other_baselines(fit: Fit) -> list[str]:
    """Where the baseline is one of many like prompts: the lowest of the others, the median one and the highest."""
    design = fit.study.design
    tested = design.names_in(PERTURBATION)
    # Several perturbations, none of them a known edit and none with a reference, are most likely just prompts.
    are_prompts = len(tested) >= _MANY_PROMPTS and not (design.reference or design.tracks or design.expectations)
    are_prompts &= design.tested == PERTURBATION and not any(map(family_of_name, tested))
    alike = tested if are_prompts or design.tested == PROMPT else [] if tested else design.names_in(FORMAT)
    is_complete = dict(zip(design.conditions, fit.study.was_run.all(axis=0), strict=True))
    if not (alike := [name for name in alike if is_complete[name] and name not in design.rotated]):
        return []
    level = fit.measure("accuracy").of(alike).pooled(np.ones((1, fit.study.n_cells)))[0].mean(axis=-1)
    return list(dict.fromkeys(alike[np.argsort(level)[place]] for place in (0, len(alike) // 2, -1)))


def _swapped(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """This prompt and the baseline change places. Resends of the old baseline say nothing of the new one."""
    is_chosen = table["condition"] == name
    family = table["family"].mask(table["family"] == BASELINE, table["family"][is_chosen].iloc[0])
    return table.assign(family=family.mask(is_chosen, BASELINE), applied=np.nan)[table["family"] != REPEAT]


def _rebased(table: pd.DataFrame, chosen: pd.Series) -> pd.DataFrame:
    """The chosen calls become the baseline, and the baseline's other calls a repeat."""
    demoted = (table["family"] == BASELINE) & ~chosen
    condition = table["condition"].cat.add_categories("(first baseline)").mask(demoted, "(first baseline)")
    return table.assign(condition=condition, family=table["family"].mask(demoted, REPEAT).mask(chosen, BASELINE))


def _data(fit: Fit) -> Iterator[Variant]:
    study, cells = fit.study, cell_labels(fit.study)
    for column, levels in (("benchmark", study.benchmarks), ("model", study.models)):
        for level in levels if len(levels) > 1 else ():
            kept = partial(repooled, fit, cells=(cells[column] != level).to_numpy())
            yield Variant(
                f"without {column} {level}", "data", kept, partial(_without, study.table, column, level), omits=column
            )
    if len(study.partial):
        only = not fit.spec.analysis.applied_only
        yield Variant(
            "applied rows only" if only else "all rows", "data", partial(repooled, load(fit, applied_only=only))
        )
    if len(fit.missing_calls):
        worst = study.words.worst_value
        yield Variant(f"missing calls as {worst}", "data", table=partial(missing_as_wrong, study.table, study.design))


def _without(table: pd.DataFrame, column: str, level: str) -> pd.DataFrame:
    return table[table[column] != level]
