"""From indicators to flags, from flags to risk, and from risk to the part that each row trains."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timberguard.defenses.hashing import hash_parts, row_hashes

AGGREGATIONS = {"count": np.mean, "max": np.max}
ROUTINGS = ("sink", "round-robin", "hash", "uncapped-sink")
SINK = 0

Parts = NDArray[np.intp]


def above_quantile(values: pd.DataFrame, quantile: float) -> pd.DataFrame:
    """Flag each indicator's top. Its lowest value is never flagged, however many rows share it."""
    return (values >= values.quantile(quantile, interpolation="higher")) & (values > values.min())


def aggregate(flags: pd.DataFrame, aggregation: str) -> NDArray[np.float64]:
    """The share of flags raised (count), or whether any is (max)."""
    return AGGREGATIONS[aggregation](flags.to_numpy(np.float64), axis=1)


def by_hash(X: Any, n_parts: int) -> Parts:
    return hash_parts(row_hashes(X), n_parts)


def round_robin(risk: NDArray[np.float64], codes: NDArray[np.intp], n_parts: int) -> Parts:
    """Deal the rows out level by level, and within a level class by class, so that all parts look alike.

    The deal carries on from one level to the next, or small levels would all land in the first parts.
    """
    parts = np.empty(len(risk), dtype=np.intp)
    parts[np.lexsort((codes, risk))] = np.arange(len(risk)) % n_parts
    return parts


def with_sink(
    sunk: NDArray[np.bool_], risk: NDArray[np.float64], codes: NDArray[np.intp], n_parts: int
) -> Parts:
    """The sunk rows go to the first part, and the rest round-robin to the others."""
    if n_parts == 1 or not sunk.any():
        return round_robin(risk, codes, n_parts)
    parts = np.full(len(risk), SINK, dtype=np.intp)
    parts[~sunk] = 1 + round_robin(risk[~sunk], codes[~sunk], n_parts - 1)
    return parts


def riskiest(risk: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The rows at the highest level present. If all are at one level, none stands out."""
    return (risk == risk.max()) & (risk > risk.min())


def cap(
    sunk: NDArray[np.bool_], priority: NDArray[np.float64], codes: NDArray[np.intp], share: float
) -> NDArray[np.bool_]:
    """Keep in the sink at most `share` of each class, by falling priority, and never a whole class."""
    sizes = np.bincount(codes)
    room = np.minimum(np.floor(share * sizes), sizes - 1)
    rank = pd.Series(np.where(sunk, -priority, np.inf)).groupby(codes).rank(method="first")
    return sunk & (rank.to_numpy() <= room[codes])
