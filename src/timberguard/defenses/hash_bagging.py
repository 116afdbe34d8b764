"""Hash bagging (Chen et al. 2022): a hash of a row, or of its reporter, decides which members see it."""

import warnings
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np
import pandas as pd

from timberguard.data import Dataset
from timberguard.data.hashing import hash_parts
from timberguard.defenses.base import check_share, counted_rows
from timberguard.defenses.reporter_parts import reporter_parts
from timberguard.defenses.voting import VotingDefense, member_seeds, rows_by_part
from timberguard.encoding import take_rows
from timberguard.errors import InputError, check_count
from timberguard.geometry.blocks import hashes_of
from timberguard.models.cost import Size, fit_seconds

_SCALARS = (type(None), int, float, str, np.generic)
_SEEDED_LIBRARIES = ("sklearn.tree.", "sklearn.ensemble.", "timberguard.trees.")
_BOOSTERS = ("lightgbm.", "xgboost.", "catboost.")
# Fewer members each learn from more rows, and 11 still outvote three reporters with room to spare.
_MEMBERS_BY_ROW, _MEMBERS_BY_REPORTER = 15, 11
_FEWEST_REFITS = 16
_PROBE_ROWS = 500


class HashBagging(VotingDefense):
    """A hard vote of members that each see one hashed part of the rows.

    A flipped label reaches one member per hash function, which is what `certify` builds on. After
    `fit(X, y, reporters=ids)` the same holds for all that one reporter sends, and rows without an id
    are left out.

    Parameters
    ----------
    estimator : classifier, optional
        The members' model. By default a decision tree.
    n_estimators : int, optional
        The number of members: the Timber paper's G. By default 15, or 11 by reporter.
    max_samples : float, optional
        Each member's share of the rows: the paper's K. A hash function cuts the rows into
        floor(1 / K) parts, and as many functions are used as it takes to give each member a part.
        By default the members are disjoint and together see every row.
    random_state : int, optional
        Seeds the members. The parts depend on the features, or the reporters' ids, alone.
    n_jobs : int, optional
        Threads that fit members.

    Attributes
    ----------
    estimators_, parts_ : list
        Each member, and the positions of its rows.
    hash_functions_ : array of int
        The number of the hash function behind each member.
    reporters_ : array or None
        Each training row's reporter, if the parts are by reporter.
    repeatable_ : bool
        False if a member changed when it was fitted again with the same rows and seed.
    """

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int | None = None,
        max_samples: float | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.random_state = random_state
        self.n_jobs = n_jobs

    def cost(self, size: Size) -> float:
        """Rough CPU seconds of one fit."""
        model, (n_members, n_parts) = self._base_model(), self._shape(_MEMBERS_BY_ROW)
        member = fit_seconds(model, size.with_rows(size.rows / n_parts))
        return (n_members + _refits_needed(model, n_members)) * member + 2e-8 * size.rows * size.features

    def _fit(self, data: Dataset) -> None:
        n_members, n_parts = self._shape(_MEMBERS_BY_ROW if data.reporters is None else _MEMBERS_BY_REPORTER)
        self.hash_functions_ = np.arange(n_members) // n_parts
        self.label_codes_, self.sample_weight_, self.reporters_ = data.codes, data.weights, data.reporters
        self.data_arguments_ = [name for name, value in data.fit_params.items() if _holds_data(value, data)]
        if data.reporters is None:
            self._fit_members(data, self._parts_by_row(data, n_parts))
        else:
            # Shared validation rows could be any reporter's. A member that stops early uses its own.
            self._fitter = partial(self._fitter, validation=None)
            self._fit_members(data, self._parts_by_reporter(data, data.reporters, n_parts), apart=True)
        self.repeatable_ = self._refits_alike(data)

    def _parts_by_row(self, data: Dataset, n_parts: int) -> list[np.ndarray]:
        counted = counted_rows(data)
        hashes = hashes_of(data.X)[counted]
        return [
            counted[rows]
            for function, wanted in enumerate(np.bincount(self.hash_functions_).tolist())
            for rows in _filled_parts(hash_parts(hashes, n_parts, function), wanted)
        ]

    def _parts_by_reporter(self, data: Dataset, reporters: np.ndarray, n_parts: int) -> list[np.ndarray]:
        """An empty part stays empty: filling it would move reporters whenever one came or went."""
        counted = counted_rows(data)
        named = counted[pd.notna(reporters[counted])]
        parts = [
            named[rows]
            for function, wanted in enumerate(np.bincount(self.hash_functions_).tolist())
            for rows in rows_by_part(reporter_parts(reporters[named], n_parts, function), n_parts)[:wanted]
        ]
        if not any(map(len, parts)):
            raise InputError("No member gets a row. Give the rows their reporters, or raise max_samples.")
        if len(named) < len(counted):
            warnings.warn(
                f"HashBagging leaves out the {len(counted) - len(named):,} rows that have no reporter, since "
                "anyone could have sent them. To use them, give them an id of their own.",
                stacklevel=2,
            )
        return parts

    def _shape(self, usual_members: int) -> tuple[int, int]:
        """The number of members, and of the parts that one hash function makes."""
        n_members = usual_members if self.n_estimators is None else self.n_estimators
        check_count("n_estimators", n_members)
        if self.max_samples is None:
            return n_members, n_members
        check_share("max_samples", self.max_samples)
        return n_members, int(1 / self.max_samples + 1e-9)

    def _refits_alike(self, data: Dataset) -> bool:
        probe = take_rows(data.X, np.arange(0, len(data), max(1, len(data) // _PROBE_ROWS)))
        members = zip(self.members_, self.parts_, member_seeds(self.seed_, len(self.parts_)), strict=True)
        learners = [
            (member, rows, seed) for member, rows, seed in members if member and np.ptp(data.codes[rows])
        ]
        for member, rows, seed in islice(cycle(learners), _refits_needed(self._base_model(), len(learners))):
            twin = self._fit_member(data, rows, seed)
            if twin is None or (member.predict(probe) != twin.predict(probe)).any():
                return False
        return True


def _holds_data(argument: Any, data: Dataset) -> bool:
    """Whether a fit argument could carry labels, unlike a setting, a callback or a list of columns."""
    if isinstance(argument, list | tuple) and len(argument) != len(data):
        return any(_holds_data(item, data) for item in argument)
    return not (isinstance(argument, _SCALARS) or callable(argument))


def _filled_parts(part_of_row: np.ndarray, wanted: int) -> list[np.ndarray]:
    """The rows of the first parts that have any, so that small tables leave few members idle."""
    rank = np.unique(part_of_row, return_inverse=True)[1]
    return rows_by_part(rank, max(wanted, int(rank.max()) + 1))[:wanted]


def _refits_needed(model: Any, n_members: int) -> int:
    """How often members are fitted again, to see whether their seed fixes them."""
    library = type(model).__module__
    settings = model.get_params().values() if library.startswith(_SEEDED_LIBRARIES + _BOOSTERS) else [model]
    if not all(isinstance(value, _SCALARS) for value in settings):
        return max(_FEWEST_REFITS, n_members)
    # A plain booster obeys its seed too, but its threads may add in another order.
    return 2 if library.startswith(_BOOSTERS) else 0
