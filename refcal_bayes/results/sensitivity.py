"""The estimates under each variant of the analysis, and which conclusions survive them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from refcal_bayes.measures.readings import read
from refcal_bayes.measures.roles import BEYOND
from refcal_bayes.measures.verdicts import Rule

AS_FITTED = "as fitted"
HOLDS, TURNS, UNCONFIRMED = "holds", "turns", "unconfirmed"
TEXT_COLUMNS = ["variant", "model", "benchmark", "condition", "measure", "verdict", "kind", "method"]
_NET = ["net_mean", "net_sd", "net_lower", "net_upper"]
_COLUMNS = [
    *("variant", "model", "benchmark", "condition", "measure", "mean", "sd", "lower", "upper", "p_positive"),
    *("verdict", "ess", "r_hat", "kind", "method", "pareto_k", "converged", "rope_turns_at"),
    *("reading", *_NET, "recovery_lower"),
]


@dataclass(frozen=True, eq=False)
class Sensitivity:
    table: pd.DataFrame  # one row for each variant, model and perturbation
    rule: Rule
    failed_checks: Sequence[str] = ()  # of the fit

    @classmethod
    def judged(cls, rows: pd.DataFrame, rule: Rule, failed_checks: Sequence[str] = ()) -> Sensitivity:
        """`rope_turns_at` is the band's half-width at and above which the verdict is `within background`."""
        table = rows.dropna(subset="mean").reset_index(drop=True).reindex(columns=_COLUMNS)
        attributed = table["measure"].isin(BEYOND) & (table["sd"] > 0)
        turn = table[["lower", "upper"]].abs().max(axis=1)
        words = {"verdict": rule.judge(table), "reading": read(table, rule)}
        words = {name: column.where(table["converged"]) for name, column in words.items()}
        if "net_mean" not in rows:  # a file from before there were readings cannot give them
            words["reading"] = words["reading"].mask(table["converged"])
        return cls(table.assign(**words, rope_turns_at=turn.where(attributed)), rule, failed_checks)

    @property
    def rope(self) -> float:
        return self.rule.rope

    @property
    def variants(self) -> list[str]:
        return [name for name in self.table["variant"].unique() if name != AS_FITTED]

    @property
    def unconverged(self) -> list[str]:
        return list(self.table["variant"][~self.table["converged"]].unique())

    @cached_property
    def conclusions(self) -> pd.DataFrame:
        """For each model and perturbation: the verdict as fitted, its `status`, and the variants that turn it.

        `reading_status` and `reading_turned_by` say the same of the reading. Each holds only if every variant
        converged and agrees.
        """
        rows = []
        for _, variants in self.table.groupby(["model", "condition"], sort=False):
            fitted = variants.iloc[0]
            sound = variants[variants["converged"]]
            if fitted["variant"] != AS_FITTED:
                continue
            rows.append(
                fitted[
                    ["model", "condition", "measure", "mean", "lower", "upper", "verdict", "rope_turns_at"]
                ].to_dict()
                | {"least": sound["mean"].min(), "most": sound["mean"].max(), "variants": len(variants) - 1}
                | _fate(variants, "verdict", "")
                | {
                    "reading": fitted["reading"],
                    "net_least": sound["net_mean"].min(),
                    "net_most": sound["net_mean"].max(),
                }
                | _fate(variants, "reading", "reading_")
            )
        return pd.DataFrame(rows)


def _fate(rows: pd.DataFrame, column: str, prefix: str) -> dict[str, object]:
    """Of the first row's word, under the others."""
    fitted = rows[column].iloc[0]
    turning = rows[rows[column].notna() & pd.notna(fitted) & (rows[column] != fitted)]
    status = TURNS if len(turning) else HOLDS if rows["converged"].all() else UNCONFIRMED
    return {
        f"{prefix}status": status if pd.notna(fitted) and len(rows) > 1 else np.nan,
        f"{prefix}turned_by": list(turning["variant"]),
    }
