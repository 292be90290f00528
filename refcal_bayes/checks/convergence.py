"""Whether the sampler has converged on everything that is reported."""

import pandas as pd

from refcal_bayes.checks.check import Check, name_estimate
from refcal_bayes.measures.roles import is_signed
from refcal_bayes.storage.netcdf import Provenance

MOST_R_HAT = 1.01
LEAST_ESS = 400
_TOLERATED_DIVERGENCES = 0.002


def has_mixed(summary: pd.DataFrame) -> bool:
    return all(check(summary).status != "fail" for check in (r_hat, ess, ess_tail))


def has_converged(summary: pd.DataFrame, run: Provenance) -> bool:
    return has_mixed(summary) and divergences(run).status != "fail"


def r_hat(summary: pd.DataFrame) -> Check:
    if summary["r_hat"].isna().all():
        return Check("r_hat", "fail", "The chains did not move. Raise --tune.")
    worst = summary.iloc[summary["r_hat"].argmax()]
    detail = f"The largest R-hat is {worst['r_hat']:.3f} (limit {MOST_R_HAT})"
    if worst["r_hat"] <= MOST_R_HAT:
        return Check("r_hat", "pass", f"{detail}.")
    return Check("r_hat", "fail", f"{detail}, for {name_estimate(worst)}. Raise --tune and --draws.")


def ess(summary: pd.DataFrame) -> Check:
    return _least_ess(summary, "ess", "bulk")


def judged_rows(summary: pd.DataFrame) -> pd.DataFrame:
    """The estimates whose limits decide a verdict or a reading. Those are the differences."""
    return summary[summary["measure"].map(is_signed).astype(bool) & (summary["sd"] > 0)]


def ess_tail(summary: pd.DataFrame) -> Check:
    if (judged := judged_rows(summary)).empty:
        return Check("ess_tail", "unavailable", "No verdict or reading rests on the end of an interval.")
    return _least_ess(judged, "ess_tail", "tail")


def _least_ess(summary: pd.DataFrame, column: str, part: str) -> Check:
    if summary[column].isna().all():
        return Check(column, "fail", "The chains did not move. Raise --tune.")
    worst = summary.iloc[summary[column].argmin()]
    detail = f"The least {part} ESS is {worst[column]:,.0f} (limit {LEAST_ESS})"
    if worst[column] >= LEAST_ESS:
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
