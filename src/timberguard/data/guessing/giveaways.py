"""Columns that give the label away. A model that reads one looks immune, whatever is flipped."""

from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd

from timberguard.data.dataset import Dataset
from timberguard.data.split import units

GIVES_AWAY = "it gives the label away"
_ROWS_OF_A_CLASS = 2_000
_FEWEST_REPEATS = 5
# Honest columns can be very telling. One that leaves a fiftieth of a constant answer's errors is a copy.
_ERRORS_LEFT = 0.02


def giveaways(data: Dataset, keep: Collection[Hashable] = ()) -> list[Hashable]:
    """The columns whose value alone tells the class: a copy, a finer code, a field filled in later."""
    if not isinstance(data.X, pd.DataFrame):
        return []
    shuffled = pd.Series(data.codes).sample(frac=1, random_state=0)
    sample = data.take(shuffled.index[shuffled.groupby(shuffled).cumcount() < _ROWS_OF_A_CLASS])
    unit, _ = units(sample)
    allowed = _ERRORS_LEFT * (len(sample) - sample.counts.max())
    found = [name for name, column in sample.X.items() if _errors(column, sample, unit) < allowed]
    if set(found) >= set(data.without_role_columns().X.columns):
        return []
    return [name for name in found if name not in keep]


def _errors(column: pd.Series, sample: Dataset, unit: np.ndarray) -> int:
    """Of the best answer for each value.

    Rare values count as one, or every id would seem to tell. Where the values are far more than the classes,
    the copies or votes of one unit do not make a value common.
    """
    values = pd.Series(pd.factorize(column, use_na_sentinel=False)[0])
    are_many = values.max() >= 2 * len(sample.classes)
    repeats = pd.Series(unit).groupby(values).transform("nunique" if are_many else "size")
    values = values.mask(repeats < _FEWEST_REPEATS, -1)
    right = pd.Series(sample.codes).groupby(values).value_counts().groupby(level=0).max().sum()
    return len(sample) - right
