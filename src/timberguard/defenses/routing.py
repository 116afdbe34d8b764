"""From indicators to flags, from flags to risk, and from risk to the part that each row trains."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

AGGREGATIONS = ("count", "max")
ROUTINGS = ("sink", "round-robin", "hash", "uncapped-sink")
SINK = 0

Parts = NDArray[np.intp]


def above_quantile(values: pd.DataFrame, quantile: float) -> pd.DataFrame:
    """Flag each indicator's top. Its lowest value is never flagged, however many rows share it."""
    return (values >= values.quantile(quantile, interpolation="higher")) & (values > values.min())


def aggregate(flags: pd.DataFrame, aggregation: str) -> NDArray[np.float64]:
    """The share of flags raised (count), or whether any is (max)."""
    raised = flags.to_numpy(np.float64)
    return raised.mean(axis=1) if aggregation == "count" else raised.max(axis=1)


def round_robin(risk: NDArray[np.float64], codes: NDArray[np.intp], n_parts: int) -> Parts:
    """Deal the rows out level by level, and within a level class by class, so that all parts look alike.

    The deal carries on from one level to the next, or small levels would all land in the first parts.
    """
    parts = np.empty(len(risk), dtype=np.intp)
    parts[np.lexsort((codes, risk))] = np.arange(len(risk)) % n_parts
    return parts


def route(
    routing: str, sunk: NDArray[np.bool_], risk: NDArray[np.float64], codes: NDArray[np.intp], n_parts: int
) -> Parts:
    """The sunk rows go to the first part, and the rest round-robin to the others.

    The capped sink is filled up to an even share. A few odd rows would make a member that votes at random.
    """
    if not sunk.any():
        return round_robin(risk, codes, n_parts)
    in_first, shortfall = sunk.copy(), len(risk) // n_parts - sunk.sum()
    if routing == "sink" and shortfall > 0:
        others = np.flatnonzero(~sunk)[np.lexsort((codes[~sunk], risk[~sunk]))]
        in_first[others[np.arange(shortfall) * len(others) // shortfall]] = True
    parts = np.full(len(risk), SINK, dtype=np.intp)
    parts[~in_first] = 1 + round_robin(risk[~in_first], codes[~in_first], n_parts - 1)
    return parts


def sunk_rows(
    routing: str, risk: NDArray[np.float64], values: pd.DataFrame, codes: NDArray[np.intp], share: float
) -> NDArray[np.bool_]:
    """The rows that a routing sends to the sink: those at the highest level, if there are several levels.

    The capped sink takes at most `share` of each class, and never all of it. Those whose indicator `values`
    rank highest go first.
    """
    sunk = (risk == risk.max()) & (risk > risk.min()) & (routing != "round-robin")
    if routing != "sink":
        return sunk
    sizes = np.bincount(codes)
    room = np.minimum(np.floor(share * sizes), sizes - 1)
    priority = values.rank().mean(axis=1).where(sunk)
    return priority.groupby(codes).rank(method="first", ascending=False).to_numpy() <= room[codes]
