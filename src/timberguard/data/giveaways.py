"""Columns that give the label away. A model that reads one looks immune, whatever is flipped."""

from typing import Any

import numpy as np
import pandas as pd

from timberguard.encoding import LabelCoding

REASON = "it gives the label away"
_ROWS_OF_A_CLASS = 2_000
_FEWEST_REPEATS = 5
# Honest columns can be very telling. One that leaves a fiftieth of a constant answer's errors is a copy.
_ERRORS_LEFT = 0.02


def giveaways(X: Any, y: Any) -> list[Any]:
    """The columns whose value alone tells the class: a copy, a finer code, a field filled in later."""
    if not isinstance(X, pd.DataFrame):
        return []
    codes = pd.Series(LabelCoding(y).codes)
    shuffled = codes.sample(frac=1, random_state=0)
    sample = shuffled[shuffled.groupby(shuffled).cumcount() < _ROWS_OF_A_CLASS]
    allowed = _ERRORS_LEFT * (len(sample) - sample.value_counts().max())
    found = [
        name for name, column in X.iloc[sample.index].items() if _errors(column, sample.to_numpy()) < allowed
    ]
    return found if len(found) < X.shape[1] else []


def _errors(column: pd.Series, codes: np.ndarray) -> int:
    """Of the best answer for each value. Rare values count as one, or every id would seem to tell."""
    values = pd.factorize(column, use_na_sentinel=False)[0]
    values = np.where(np.bincount(values)[values] < _FEWEST_REPEATS, -1, values)
    return len(codes) - pd.Series(codes).groupby(values).value_counts().groupby(level=0).max().sum()
