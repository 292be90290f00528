"""Whether the sampler has converged on everything that is reported."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from refcal_bayes.checks.check import Check, name_estimate
from refcal_bayes.measures.roles import is_signed
from refcal_bayes.storage.netcdf import Provenance

MOST_R_HAT = 1.01
_CEILING = 1.025
_RARE_R_HAT, _RARE_TAIL = 0.05, 0.02  # the shares of estimates that may miss the usual limits
_FALSE_ALARMS = 0.01
_TYPICAL_ESS = 800
LEAST_ESS = 400
_TOLERATED_DIVERGENCES = 0.002


def has_mixed(summary: pd.DataFrame, chains: int) -> bool:
    return all(check.status != "fail" for check in (r_hat(summary, chains), ess(summary), ess_tail(summary)))


def has_converged(summary: pd.DataFrame, run: Provenance) -> bool:
    return has_mixed(summary, run.spec.sampler.chains) and divergences(run).status != "fail"


def r_hat(summary: pd.DataFrame, chains: int) -> Check:
    """Nearly all estimates must be under the usual limit. The rest may pass it by as much as noise explains."""
    if (rows := summary.dropna(subset="r_hat")).empty:
        return Check("r_hat", "fail", "The chains did not move. Raise --tune.")
    worst = rows.iloc[rows["r_hat"].argmax()]
    is_rare = (rows["r_hat"] > MOST_R_HAT).mean() <= _RARE_R_HAT
    limit = _noise_limit(len(rows), chains) if is_rare and worst["r_hat"] > MOST_R_HAT else MOST_R_HAT
    allowance = f" for the worst of {len(rows):,} estimates" * (limit > MOST_R_HAT)
    detail = f"The largest R-hat is {worst['r_hat']:.3f} (limit {limit:.4g}{allowance})"
    if worst["r_hat"] <= limit:
        return Check("r_hat", "pass", f"{detail}.")
    return Check("r_hat", "fail", f"{detail}, for {name_estimate(worst)}. Raise --tune and --draws.")


def _noise_limit(estimates: int, chains: int) -> float:
    """Between m half-chains that have mixed, R-hat² − 1 is about m / ESS times (χ² / (m − 1) − 1)."""
    variance = 2 / (9 * (2 * chains - 1))
    z = NormalDist().inv_cdf(1 - _FALSE_ALARMS / estimates)
    chi_square = (1 - variance + z * variance**0.5) ** 3  # by Wilson and Hilferty
    return float(np.clip(np.sqrt(1 + 2 * chains * (chi_square - 1) / _TYPICAL_ESS), MOST_R_HAT, _CEILING))


def ess(summary: pd.DataFrame) -> Check:
    return _least_ess(summary, "ess", "bulk", LEAST_ESS)


def judged_rows(summary: pd.DataFrame) -> pd.DataFrame:
    """The estimates whose limits decide a verdict or a reading. Those are the differences."""
    return summary[summary["measure"].map(is_signed).astype(bool) & (summary["sd"] > 0)]


def ess_tail(summary: pd.DataFrame) -> Check:
    if (judged := judged_rows(summary)).empty:
        return Check("ess_tail", "unavailable", "No verdict or reading rests on the end of an interval.")
    # It rests on a few dozen draws, so among many estimates the least is mostly noise.
    is_rare = 0 < (judged["ess_tail"] < LEAST_ESS).mean() <= _RARE_TAIL
    return _least_ess(judged, "ess_tail", "tail", LEAST_ESS // 2 if is_rare else LEAST_ESS)


def _least_ess(summary: pd.DataFrame, column: str, part: str, limit: int) -> Check:
    if summary[column].isna().all():
        return Check(column, "fail", "The chains did not move. Raise --tune.")
    worst = summary.iloc[summary[column].argmin()]
    detail = f"The least {part} ESS is {worst[column]:,.0f} (limit {limit})"
    if worst[column] >= limit:
        return Check(column, "pass", f"{detail}.")
    return Check(column, "fail", f"{detail}, for {name_estimate(worst)}. Raise --draws.")


def divergences(run: Provenance) -> Check:
    total = run.spec.sampler.chains * run.draws * run.thin
    setting = f", at target_accept {run.target_accept:.4g}" if run.target_accept else ""
    detail = f"{run.divergences:,} of {total:,} transitions diverged{setting}."
    if not run.divergences:
        return Check("divergences", "pass", detail)
    status = "warn" if run.divergences <= _TOLERATED_DIVERGENCES * total else "fail"
    advice = "Raise target_accept or retries in a --spec file." if run.target_accept else "Raise target_accept."
    return Check("divergences", status, f"{detail} {advice}")  # type: ignore[arg-type]
