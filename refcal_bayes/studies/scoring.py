"""Coverage, error and false claims of estimates whose truth is known, or known up to noise."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from refcal_bayes.measures.roles import BEYOND, headline, net_measure
from refcal_bayes.measures.summary import KEY
from refcal_bayes.measures.verdicts import ADDS, FEWER, verdict
from refcal_bayes.outcomes.outcome import DIRECTIONS, all_names_of
from refcal_bayes.outcomes.table import ALL, REPEAT
from refcal_bayes.results.fit import Fit
from refcal_bayes.studies.claims import claim_rates

METHODS = {"posterior": ("mean", "lower", "upper"), "bootstrap": ("observed", "boot_lower", "boot_upper")}
_BY = ["scenario", "measure", "level"]
_ZERO = 1e-9
_OF_SOME_DESIGNS = ("identical", "step_change", "selective_robustness", "beyond_new_format")


@dataclass(frozen=True, eq=False)
class Calibration:
    summary: pd.DataFrame  # one row for each scenario, measure, level and method; `_se` marks Monte Carlo errors
    estimates: pd.DataFrame  # every estimate of every study, beside its truth

    @property
    def failed_fits(self) -> pd.DataFrame:
        """For each scenario, the number of studies and of those in which a check failed."""
        studies = self.estimates.drop_duplicates(["scenario", "study"])
        failed = (studies["failed_checks"] != "").groupby(studies["scenario"], sort=False)
        return failed.agg(studies="size", failed="sum").reset_index()

    @property
    def claims(self) -> pd.DataFrame:
        """How often each scenario got each conclusion, and each check failed or warned."""
        return claim_rates(self.estimates)


def scored_rows(fit: Fit, truth: pd.DataFrame) -> pd.DataFrame:
    """A fit's estimates of the measures that are scored, beside `truth` and `truth_variance`.

    Repeats count once, as their family, and formats one by one.
    """
    study = fit.study
    rows = fit.estimates.merge(truth, how="left", on=KEY)
    chosen = rows["measure"].isin(
        [*map(study.outcome.named, DIRECTIONS), headline(study), "net_change", net_measure(study), *_OF_SOME_DESIGNS]
    )
    chosen &= ~rows["condition"].isin([*fit.study.design.names_in(REPEAT), "(format)"])
    warned = fit.checks["check"][fit.checks["status"] == "warn"]
    return rows[chosen].assign(failed_checks=" ".join(fit.failed_checks), warned_checks=" ".join(warned))


def score(estimates: pd.DataFrame, rope: float) -> Calibration:
    """Estimates with no data of their own do not count, since the bootstrap has none to compare."""
    pooled = estimates[["model", "benchmark"]] == ALL
    level = np.select([~pooled.any(axis=1), pooled.all(axis=1), pooled["benchmark"]], ["cell", "overall", "model"], "")
    rows = estimates.assign(level=level)[(level != "") & (estimates["n"] > 0) & estimates["truth"].notna()]

    scores = {method: _scores(rows, *columns, rope) for method, columns in METHODS.items()}
    tables = []
    for method, of_method in scores.items():
        of_method["error_ratio"] = scores["bootstrap"]["squared_error"]
        totals = of_method.groupby([rows[column] for column in (*_BY, "study")], sort=False).sum()
        table = totals.groupby(_BY, sort=False).apply(_summarise)
        tables.append(table.reset_index().assign(method=method))
    summary = pd.concat(tables).sort_index(kind="stable").astype({"studies": int, "estimates": int})
    leading = [*_BY, "method"]
    return Calibration(summary[leading + list(summary.columns.drop(leading))].reset_index(drop=True), estimates)


def _scores(rows: pd.DataFrame, point: str, lower: str, upper: str, rope: float) -> pd.DataFrame:
    """A noisy truth widens each side of the interval by its own error, and its variance comes off the squared error."""
    error = rows[point] - rows["truth"]
    noise = 1.96**2 * rows["truth_variance"]
    exact = (rows[lower] - _ZERO <= rows["truth"]) & (rows["truth"] <= rows[upper] + _ZERO)
    reach = (rows[point] - rows[lower]).where(error > 0, rows[upper] - rows[point])
    # No continuous posterior of a rate reaches zero, so less than one answer's worth stands for it.
    at_zero = (rows["truth"].abs() < _ZERO) & rows[lower].between(0, 1 / rows["n"], "left")
    null = rows["measure"].isin(BEYOND) & (rows["truth"].abs() < _ZERO) & (rows["truth_variance"] == 0)
    at_zero &= rows["measure"].isin([name for direction in DIRECTIONS for name in all_names_of(direction)])
    at_zero |= (rows["measure"] == "identical") & (rows["truth"] > 1 - _ZERO) & (rows[upper] > 1 - 1 / rows["n"])
    claimed = np.isin(verdict(rows[lower].to_numpy(), rows[upper].to_numpy(), rope), [ADDS, FEWER])
    return pd.DataFrame(
        {
            "estimates": 1,
            "coverage": exact | at_zero | ((noise > 0) & (error**2 <= reach**2 + noise)),
            "bias": error,
            "width": rows[upper] - rows[lower],
            "squared_error": error**2 - rows["truth_variance"],
            "nulls": null,
            "false_claims": null & claimed,
        }
    )


def _summarise(by_study: pd.DataFrame) -> pd.Series:
    """Estimates within a study err together, so the Monte Carlo errors come from the spread between studies."""
    count = len(by_study)
    result = {"studies": float(count), "estimates": by_study["estimates"].sum()}
    denominators = dict.fromkeys(["coverage", "bias", "width", "squared_error"], "estimates")
    for name, below in (denominators | {"false_claims": "nulls", "error_ratio": "squared_error"}).items():
        total = by_study[below].sum()
        value = by_study[name].sum() / total if total > 0 else np.nan
        residuals = by_study[name] - value * by_study[below]
        result |= {name: value, f"{name}_se": residuals.std() * np.sqrt(count) / total if total > 0 else np.nan}
    return pd.Series(result)
