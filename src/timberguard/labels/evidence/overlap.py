"""What a table and its trusted rows have in common: the same records, and the same range of values."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import chi2_contingency

from timberguard.encoding import FeatureEncoder
from timberguard.labels.evidence.difference import Sides
from timberguard.labels.model.items import pair_numbers

_SHUFFLES = 20
_MOST_ROWS = 2_000
_BINS = 10
_OUTSIDE = 0.1
_CHANCE = 0.001


def unmatched(
    point: NDArray[np.intp], codes: NDArray[np.intp], is_new: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """The rows that are left once equal rows with equal labels are paired off, one from each side."""
    cell = pair_numbers(point, codes)
    earlier = pd.Series(cell).groupby(2 * cell + is_new).cumcount().to_numpy()
    return earlier >= np.where(is_new, np.bincount(cell, ~is_new)[cell], np.bincount(cell, is_new)[cell])


def comparisons(
    point: NDArray[np.intp], codes: NDArray[np.intp], is_new: NDArray[np.bool_], seed: int
) -> list[Sides]:
    """What to compare, so that rows which are in both files do not drown a change in the others.

    A table that holds every trusted row, and not by chance, has only its other rows to answer for. Else the
    rows with a trusted copy are compared with their copies, and the rest with all trusted rows.
    """
    cell, rng = pair_numbers(point, codes), np.random.default_rng(seed)

    def holds_the_others(side: NDArray[np.bool_]) -> bool:
        return bool((np.bincount(cell, side) >= np.bincount(cell, ~side)).all())

    shuffled = (rng.permutation(is_new) for _ in range(_SHUFFLES))
    if holds_the_others(is_new) and not any(map(holds_the_others, shuffled)):
        parts = [Sides(unmatched(point, codes, is_new), ~is_new)]
    else:
        paired = np.isin(point, np.intersect1d(point[is_new], point[~is_new]))
        parts = [Sides(is_new & paired, ~is_new & paired), Sides(is_new & ~paired, ~is_new)]
    return [sides for sides in parts if sides.new.any()]


def separating_columns(X: pd.DataFrame, codes: NDArray[np.intp], sides: Sides, seed: int) -> dict[int, bool]:
    """The columns in which many new rows have values that the old rows lack, such as the number of the week.

    For each position, whether the column also bears on the labels of either side.
    """
    rng = np.random.default_rng(seed)
    new, old = (rng.permutation(np.flatnonzero(side))[:_MOST_ROWS] for side in sides)
    encoder, found = FeatureEncoder(), {}
    for position, values in enumerate(encoder.fit_transform(X.iloc[np.r_[new, old]]).T):
        bins = _binned(values, encoder.categorical_[position])
        in_new, in_old = (np.bincount(part, minlength=bins.max() + 1) for part in np.split(bins, [len(new)]))
        outside = in_new[in_old / len(old) < _OUTSIDE * in_new / len(new)].sum() / len(new)
        if outside >= _OUTSIDE and chi2_contingency([in_new, in_old]).pvalue < _CHANCE:
            tables = (
                pd.crosstab(_binned(part, encoder.categorical_[position]), codes[rows])
                for part, rows in zip(np.split(values, [len(new)]), (new, old), strict=True)
            )
            found[position] = any(chi2_contingency(table).pvalue < _CHANCE for table in tables)
    return found


def _binned(values: NDArray[np.float64], is_category: bool) -> NDArray[np.intp]:
    """A number for each category, or each tenth of the distinct values. Gaps have their own."""
    levels, bins = np.unique(values, return_inverse=True)
    if not is_category:
        bins = np.where(np.isnan(values), _BINS, bins * _BINS // len(levels))
    return np.unique(bins, return_inverse=True)[1]
