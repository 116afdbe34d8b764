"""Hash bagging (Chen et al. 2022): a hash of the features decides which members see a row."""

from copy import copy
from typing import Any

import numpy as np

from timberguard.data import Dataset
from timberguard.defenses.base import check_share, counted_rows
from timberguard.defenses.hashing import hash_parts, row_hashes
from timberguard.defenses.voting import VotingDefense, rows_by_part
from timberguard.encoding import as_table
from timberguard.errors import check_count

_SCALARS = (type(None), int, float, str, np.generic)
_SEEDED_LIBRARIES = ("sklearn.tree.", "sklearn.ensemble.", "timberguard.models.")
_FEWEST_REFITS = 16
_PROBE_ROWS = 500


class HashBagging(VotingDefense):
    """A hard vote of members that each see one hashed part of the rows.

    A flipped label reaches one member per hash function, which is what `certify` builds on.

    Parameters
    ----------
    estimator : classifier, optional
        The members' model. By default a decision tree.
    n_estimators : int
        The number of members: the Timber paper's G.
    max_samples : float, optional
        Each member's share of the rows: the paper's K. A hash function cuts the rows into
        floor(1 / K) parts, and as many functions are used as it takes to give each member a part.
        By default the members are disjoint and together see every row.
    random_state : int, optional
        Seeds the members. The parts depend on the features alone.
    n_jobs : int, optional
        Threads that fit members.

    Attributes
    ----------
    estimators_, parts_ : list
        Each member, and the positions of its rows.
    hash_functions_ : array of int
        The number of the hash function behind each member.
    repeatable_ : bool
        False if a member changed when it was fitted again with the same rows and seed.
    """

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 15,
        max_samples: float | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit(self, data: Dataset) -> None:
        n_parts = self._parts_per_function()
        self.hash_functions_ = np.arange(self.n_estimators) // n_parts
        counted = counted_rows(data)
        hashes = row_hashes(as_table(data.X))[counted]
        parts: list[np.ndarray] = []
        for function, wanted in enumerate(np.bincount(self.hash_functions_).tolist()):
            filled = _filled_parts(hash_parts(hashes, n_parts, function), wanted)
            parts += [counted[rows] for rows in filled]
        self._fit_members(data, parts)
        self.label_codes_, self.sample_weight_ = data.codes, data.weights
        self.repeatable_ = _obeys_its_seed(self._base_model()) or self._refits_alike(data)

    def _parts_per_function(self) -> int:
        check_count("n_estimators", self.n_estimators)
        if self.max_samples is None:
            return self.n_estimators
        check_share("max_samples", self.max_samples)
        return int(1 / self.max_samples + 1e-9)

    def _refits_alike(self, data: Dataset) -> bool:
        probe, twin = data.X[:: max(1, len(data) // _PROBE_ROWS)], copy(self)
        for _ in range(-(-_FEWEST_REFITS // self.n_estimators)):
            twin._fit_members(data, self.parts_)
            for first, second in zip(self.members_, twin.members_, strict=True):
                if first and (first.predict(probe) != second.predict(probe)).any():
                    return False
        return True


def _filled_parts(part_of_row: np.ndarray, wanted: int) -> list[np.ndarray]:
    """The rows of the first parts that have any, so that small tables leave few members idle."""
    rank = np.unique(part_of_row, return_inverse=True)[1]
    return rows_by_part(rank, max(wanted, int(rank.max()) + 1))[:wanted]


def _obeys_its_seed(model: Any) -> bool:
    """True for plain tree models, whose only randomness is `random_state`. Others must be tried."""
    settings = (
        model.get_params().values() if type(model).__module__.startswith(_SEEDED_LIBRARIES) else [model]
    )
    return all(isinstance(value, _SCALARS) for value in settings)
