"""How many labels could have changed without `compare` noticing: its minimum detectable effect.

A changed label moves the sum of the rows' contributions by 1 - the share of new rows in its place. That is
near zero where only new rows lie, so the changes are supposed to fall there first.
"""

import numpy as np
from numpy.typing import NDArray

from timberguard.labels.evidence.difference import Difference, Sides

_STANDARD_ERRORS = 3
"""A sum that moves this far is found about nine times in ten."""
_THIN = 0.1
"""A place is not covered if old rows have less than this part of their usual share there."""


def uncovered(sides: Sides, difference: Difference) -> NDArray[np.bool_]:
    """The new rows that have next to no old rows around them."""
    usual = sides.old.sum() / (sides.old.sum() + sides.new.sum())
    return sides.new & ~difference.paired & (1 - difference.propensity < _THIN * usual)


def undetectable(
    codes: NDArray[np.intp], point: NDArray[np.intp], sides: Sides, difference: Difference
) -> NDArray[np.float64]:
    """For each class, how many of its covered new rows could lose their label unnoticed."""
    new, old, propensity = sides.new & ~uncovered(sides, difference), sides.old, difference.propensity
    # Copies on one side may be one record, so they count once.
    draws = (new | old) / np.where(difference.paired, 1, np.bincount(point, new | old)[point].clip(1))
    variances = (draws * (new - propensity) ** 2) @ difference.residuals**2
    order = np.lexsort((point, -propensity))  # Points are in random order, so ties mix the sides.
    counts = []
    for code, variance in enumerate(variances):
        rows = order[((new | old) & (codes == code))[order]]
        # Both sides give the same shift, unless the propensity is wrong or one of them lacks the class.
        shift = np.minimum(
            np.cumsum((draws * new * (1 - propensity))[rows]), np.cumsum((draws * old * propensity)[rows])
        )
        # The changed labels are residuals too, and add to the variance.
        added = shift * np.maximum(propensity, 1 - propensity)[rows]
        is_found = shift > _STANDARD_ERRORS * np.sqrt(variance + added)
        if is_found.any():
            counts.append(new[rows[: is_found.argmax() + 1]].sum())
        else:  # The whole class, of which the new labels may show only what is left.
            counts.append(max(new[rows].sum(), new.sum() * old[rows].sum() / old.sum()))
    return np.array(counts, dtype=float)
