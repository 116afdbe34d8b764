"""What a trace found, as plain data and in sentences."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timberguard.storage import plain
from timberguard.tracing.confirmation import Confirmation

_MOST_REPORTERS = 50
_PERIODS = 10


def by_reporter(blame: NDArray[np.float64], reporters: NDArray[Any]) -> list[dict[str, Any]]:
    """The reporters with the most blame, the worst first. Rows without one count together, as None."""
    sums = _sums(blame, reporters).rename_axis("reporter").reset_index()
    return plain(sums.nlargest(_MOST_REPORTERS, "blame"))


def by_period(blame: NDArray[np.float64], times: NDArray[Any]) -> list[dict[str, Any]]:
    """Up to ten periods with about as many rows each, in order. Rows without a time are in none."""
    moments = pd.Series(times)
    period = ((moments.rank(method="min") - 1) * _PERIODS // moments.count()).to_numpy()
    spans = moments.groupby(period).agg(start="min", end="max")
    return plain(spans.join(_sums(blame, period)))


def _sums(blame: NDArray[np.float64], keys: NDArray[Any]) -> pd.DataFrame:
    sums = pd.Series(blame).groupby(keys, dropna=False, sort=False).agg(rows="size", blame="sum")
    return sums.assign(times_its_share=sums["blame"] * len(blame) / sums["rows"])


def verdict(found: Confirmation) -> tuple[str, str]:
    """The outcome, and a summary."""
    examples = _count(found.examples, "example")
    if found.right_without == found.examples:
        all_examples = examples if found.examples == 1 else f"all {examples}"
        return "mended by a refit", (
            f"A refit on these labels gets {all_examples} right with no "
            "correction. The mistakes come from the model's seed, or from other rows than these."
        )
    top = f"the top {_count(found.rows, 'row')}"
    if found.mended == found.examples:
        outcome, summary = "mended", f"Correcting {top} mends {found.mended:,} of {examples}."
    else:
        outcome = "partly mended" if found.rows else "not mended"
        best = f"Correcting {top} leaves {found.mended:,} of {examples} right. " if found.rows else ""
        summary = (
            f"No small set of rows mends this. {best}Up to {_count(found.most_rows, 'correction')} did no "
            "better: what stays wrong may be honestly hard, or have a larger cause."
        )
    if (others := found.others) is not None:
        summary += (
            f" Of {_count(others.rows, others.on + ' row')}, the correction mends {others.mended:,} and "
            f"breaks {others.broken:,}."
        )
    if found.rows:
        summary += " Relabelling honest rows mends honest mistakes too, so check these labels first."
    return outcome, summary


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
