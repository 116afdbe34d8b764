"""Which rows are held out. No label is read, so a flip cannot move a row and void a certificate."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timberguard.data.dataset import Dataset
from timberguard.data.hashing import row_hashes, salted
from timberguard.errors import InputError, first_line


class Split(NamedTuple):
    """Positions, each in rising order. A split by time or by a splitter may use some rows on neither side."""

    kept: NDArray[np.intp]
    held: NDArray[np.intp]


def units(data: Dataset, seed: int = 0) -> tuple[NDArray[np.intp], NDArray[np.uint64]]:
    """Each row's unit, and each unit's hash. Units are numbered in the order of their seeded hashes.

    A unit is a group or, for rows without one, a set of rows with equal features.
    """
    data = data.without_role_columns()
    hashes = row_hashes(data.X if data.groups is None else data.groups)
    if data.groups is not None and (is_alone := pd.isna(data.groups)).any():
        hashes[is_alone] = row_hashes(data.take(is_alone).X)
    distinct, unit = np.unique(salted(hashes, seed), return_inverse=True)
    return unit, distinct


def split(data: Dataset, share: float = 0.2, seed: int = 0, cv: Any = None) -> Split:
    """Hold out about this share of the rows: the latest if times are given, else whole units.

    A scikit-learn splitter, `cv`, decides instead.
    """
    if cv is not None:
        return _by_splitter(data, cv)
    if not (isinstance(share, Real) and 0 < share < 1):
        raise InputError(f"The share of rows to hold out must lie between 0 and 1, not {share!r}.")
    parts = _by_time(data, share, seed) if is_split_by_time(data) else split_by_unit(data, share, seed)
    if not (len(parts.kept) and len(parts.held)):
        kind = "distinct rows" if data.groups is None else "groups"
        kind += " or times" if is_split_by_time(data) else ""
        raise InputError(f"There are too few {kind} to hold any out.")
    return parts


def is_split_by_time(data: Dataset) -> bool:
    """A date that was only guessed to be the label's is evidence, but too little to test on the future."""
    return data.times is not None and "times" not in data.guessed_roles


def split_by_unit(data: Dataset, share: float, seed: int) -> Split:
    """Take units in the order of their hashes, passing over those that would overflow the quota.

    The order of the rows has no say, and most rows keep their side as the table grows.
    """
    unit, _ = units(data, seed)
    sizes = np.bincount(unit)
    is_held = np.zeros(len(sizes), dtype=bool)
    room = max(1, round(share * len(data)))
    while len(offered := np.flatnonzero(~is_held & (sizes <= room))):
        taken = offered[np.cumsum(sizes[offered]) <= room]
        is_held[taken] = True
        room -= sizes[taken].sum()
    if not is_held.any():
        is_held[sizes.argmin()] = True
    return Split(np.flatnonzero(~is_held[unit]), np.flatnonzero(is_held[unit]))


def _by_time(data: Dataset, share: float, seed: int) -> Split:
    """Train on the past and test on the future, and still keep each unit on one side.

    A unit with both early and late rows goes to one side by its hash, and its other rows go unused.
    """
    assert data.times is not None
    known = np.sort(data.times[~pd.isna(data.times)])
    cut = known[-min(len(known), max(1, round(share * len(data))))]
    is_late = data.times >= cut if cut > known[0] else data.times > cut
    unit, hashes = units(data, seed)
    late, early = np.bincount(unit, is_late), np.bincount(unit, ~is_late)
    # Late rows count double, as they are the scarcer kind.
    is_held = (hashes / 2.0**64 < 2 * late / (2 * late + early))[unit]
    return Split(np.flatnonzero(~is_held & ~is_late), np.flatnonzero(is_held & is_late))


def _by_splitter(data: Dataset, cv: Any) -> Split:
    from sklearn.model_selection import TimeSeriesSplit, check_cv

    try:
        groups = None if data.groups is None else units(data)[0]
        folds = list(check_cv(cv).split(data.X, data.codes, groups))
        # Only the last fold of a time series uses all the rows.
        kept, held = folds[-1 if isinstance(cv, TimeSeriesSplit) else 0]
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"The splitter cannot split these rows: {first_line(error)}") from error
    parts = Split(*(np.unique(np.arange(len(data))[rows]) for rows in (kept, held)))
    if not (len(parts.kept) and len(parts.held)) or np.intersect1d(*parts).size:
        raise InputError("The splitter must give training rows and test rows, with no row among both.")
    return parts
