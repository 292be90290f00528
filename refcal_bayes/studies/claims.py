"""How often the conclusions of simulated studies are right: readings, new formats, differences and checks."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from refcal_bayes.measures.readings import CHURNS
from refcal_bayes.measures.verdicts import HARMS, HELPS
from refcal_bayes.outcomes.table import ALL

DIFFERENCE = "model_difference"
_ZERO = 1e-9


def claim_rates(estimates: pd.DataFrame) -> pd.DataFrame:
    """For each scenario and claim, the share of chances on which it was made, with its Monte Carlo error."""
    rows = []
    for scenario, of_scenario in estimates.groupby("scenario", sort=False):
        pooled = of_scenario[(of_scenario["model"] == ALL) & (of_scenario["benchmark"] == ALL)]
        for claim, was_made in (
            *_readings(pooled),
            *_new_formats(pooled),
            *_differences(pooled),
            *_checks(of_scenario),
        ):
            if len(was_made):
                by_study = was_made.groupby(of_scenario["study"]).mean()
                rows.append((scenario, claim, len(by_study), by_study.mean(), by_study.sem()))
    return pd.DataFrame(rows, columns=["scenario", "claim", "studies", "rate", "rate_se"])


def _readings(rows: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    if "true_reading" not in rows:
        return
    rows = rows[rows["true_reading"].notna() & rows["reading"].notna()]
    for truth in (HARMS, HELPS, CHURNS):
        yield f"read as {truth}, rightly", rows["reading"][rows["true_reading"] == truth] == truth
    yield (
        "read as harms or helps, with no net effect",
        rows["reading"][rows["true_net"].abs() < _ZERO].isin([HARMS, HELPS]),
    )


def _new_formats(rows: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    for condition, of_condition in rows[rows["measure"] == "beyond_new_format"].groupby("condition"):
        yield f"beyond_new_format of {condition} excludes 0", (of_condition["lower"] > 0) | (of_condition["upper"] < 0)


def _differences(rows: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    differing = rows[(rows["measure"] == DIFFERENCE) & (rows["truth"].abs() > _ZERO)]
    for method, prefix in (("compare", ""), ("the bootstrap", "boot_")):
        limit = np.where(differing["truth"] > 0, differing[f"{prefix}lower"], differing[f"{prefix}upper"])
        yield f"{method} finds the models' difference", limit * differing["truth"] > 0


def _checks(rows: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    studies = rows.drop_duplicates("study")
    failed, warned = (studies[column].str.get_dummies(" ") for column in ("failed_checks", "warned_checks"))
    for check in filter(None, failed.columns.union(warned.columns)):
        fails, warns = (flags.get(check, 0 * studies["study"]) == 1 for flags in (failed, warned))
        if fails.any():
            yield f"{check} fails", fails
        if warns.any():
            yield f"{check} fails or warns", fails | warns
