"""The estimates under each variant of the analysis, and which conclusions survive them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from refcal_bayes.measures.definitions import BEYOND
from refcal_bayes.measures.verdicts import Rule

AS_FITTED = "as fitted"
HOLDS, TURNS, UNCONFIRMED = "holds", "turns", "unconfirmed"
TEXT_COLUMNS = ["variant", "model", "benchmark", "condition", "measure", "verdict", "kind", "method"]
_COLUMNS = [
    *("variant", "model", "benchmark", "condition", "measure", "mean", "sd", "lower", "upper", "p_positive"),
    *("verdict", "ess", "r_hat", "kind", "method", "pareto_k", "converged", "rope_turns_at"),
]


@dataclass(frozen=True, eq=False)
class Sensitivity:
    table: pd.DataFrame  # one row for each variant, model and perturbation
    rope: float

    @classmethod
    def judged(cls, rows: pd.DataFrame, rule: Rule) -> "Sensitivity":
        """`rope_turns_at` is the band's half-width at and above which the verdict is `within background`."""
        table = rows.dropna(subset="mean").reset_index(drop=True).reindex(columns=_COLUMNS)
        attributed = table["measure"].isin(BEYOND) & (table["sd"] > 0)
        turn = table[["lower", "upper"]].abs().max(axis=1)
        return cls(
            table.assign(verdict=rule.judge(table).where(table["converged"]), rope_turns_at=turn.where(attributed)),
            rule.rope,
        )

    @property
    def variants(self) -> list[str]:
        return [name for name in self.table["variant"].unique() if name != AS_FITTED]

    @property
    def unconverged(self) -> list[str]:
        return list(self.table["variant"][~self.table["converged"]].unique())

    @cached_property
    def conclusions(self) -> pd.DataFrame:
        """For each model and perturbation: the verdict as fitted, its `status`, and the variants that turn it.

        A verdict holds only if every variant converged and agrees.
        """
        rows = []
        for _, own in self.table.groupby(["model", "condition"], sort=False):
            fitted, sound = own.iloc[0], own[own["converged"]]
            if fitted["variant"] != AS_FITTED:
                continue
            turning = sound[
                sound["verdict"].notna() & pd.notna(fitted["verdict"]) & (sound["verdict"] != fitted["verdict"])
            ]
            status = TURNS if len(turning) else HOLDS if own["converged"].all() else UNCONFIRMED
            rows.append(
                fitted[
                    ["model", "condition", "measure", "mean", "lower", "upper", "verdict", "rope_turns_at"]
                ].to_dict()
                | {"least": sound["mean"].min(), "most": sound["mean"].max(), "variants": len(own) - 1}
                | {"status": status if pd.notna(fitted["verdict"]) else np.nan, "turned_by": list(turning["variant"])}
            )
        return pd.DataFrame(rows)
