"""Clusters: items that share a passage or a template, and so are one piece of evidence and not many."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Ints
from refcal_bayes.errors import InputError, listed
from refcal_bayes.outcomes.table import of_each_item
from refcal_bayes.outcomes.values import is_empty

LEAST_CLUSTERS = 5  # even the whole range of fewer would miss the truth too often
_ITEM = ["benchmark", "item_id"]


def numbered(column: pd.Series) -> pd.Series:
    """Labels become numbers, since a label may be a whole passage and the stored fit holds no prompts."""
    labels = column.cat.categories
    named = ~is_empty(labels)
    numbers = np.where(named, labels.where(named, "").argsort().argsort() - (~named).sum() + 1, 0)
    names = pd.Index(["", *map(str, range(1, named.sum() + 1))], dtype="str")
    return pd.Series(pd.Categorical.from_codes(numbers[column.cat.codes], names), column.index)


def conflicting_rows(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """One row for each level of the items that have several."""
    homes = table.loc[table[column] != "", [*_ITEM, column]].drop_duplicates()
    return homes[homes.duplicated(_ITEM, keep=False)].sort_values("item_id")


def groupings(table: pd.DataFrame, columns: dict[str, pd.Series]) -> Iterator[tuple[str, pd.Categorical]]:
    """Those of these columns that could name clusters: constant within items, and joining some of them."""
    for name, column in columns.items():
        labelled = table[_ITEM].assign(cluster=numbered(column))
        if labelled["cluster"].nunique() >= LEAST_CLUSTERS and conflicting_rows(labelled, "cluster").empty:
            levels = of_each_item(labelled, "cluster")
            items = labelled.assign(cluster=levels).drop_duplicates(_ITEM)
            if items[items["cluster"] != ""].duplicated(["benchmark", "cluster"]).any():
                yield name, levels


def cluster_numbers(items: pd.DataFrame, column: str = "cluster") -> Ints:
    """Given one row an item, sorted by benchmark, each one's cluster. An item without one is a cluster by itself."""
    position = np.arange(len(items))
    if column not in items:
        return position
    first = (
        pd.Series(position, items.index).groupby([items["benchmark"], items[column]], observed=True).transform("min")
    )
    return np.unique(np.where(items[column] == "", position, first), return_inverse=True)[1]


def effective_count(cluster: Ints) -> float:
    """Kish's count: unequal clusters are worth fewer equal ones."""
    sizes = np.unique(cluster, return_counts=True)[1]
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def are_too_few(cluster: Ints) -> bool:
    return len(set(cluster)) < len(cluster) and round(effective_count(cluster)) < LEAST_CLUSTERS


def refuse_too_few(items: pd.DataFrame, cluster: Ints) -> None:
    for benchmark, rows in items.groupby("benchmark", observed=True).indices.items():
        if are_too_few(cluster[rows]):
            raise InputError(
                f"The benchmark {listed([benchmark])} has {len(set(cluster[rows]))} clusters, which by their sizes are "
                f"worth {effective_count(cluster[rows]):.1f}. It takes {LEAST_CLUSTERS} to tell how much clusters "
                "differ. Name finer ones, or pass --cluster none to describe only these very clusters."
            )


def widening(cluster: Ints) -> float:
    """The factor on a variance between so few clusters that gives a normal 95% interval the width of Student's."""
    if len(set(cluster)) == len(cluster):
        return 1.0
    from scipy.special import ndtri, stdtrit  # slow to import, and only clusters need it

    count = effective_count(cluster)
    return float(count / (count - 1) * (stdtrit(count - 1, 0.975) / ndtri(0.975)) ** 2)
