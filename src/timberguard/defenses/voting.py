"""Ensembles whose members each see one part of the rows and have one vote."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from timberguard.data import Dataset
from timberguard.defenses.base import Defense
from timberguard.defenses.own_types import OwnTypes
from timberguard.models.fitted import FittedModel
from timberguard.models.fitting import shared_encoder
from timberguard.models.seeds import SEED_LIMIT


class VotingDefense(Defense):
    """Hard voting: the class with the most votes wins, and a tie goes to the first in `classes_`.

    A subclass's `_fit` chooses the parts and calls `_fit_members`. Then `members_` holds a member per
    part, and `parts_` the positions of its rows. A part with no rows has None, and does not vote.
    """

    @property
    def estimators_(self) -> list[Any]:
        """Each member's fitted copy of `estimator`; None where its part held fewer than two classes."""
        return [None if member is None else member.estimator for member in self.members_]

    def member_votes(self, X: Any) -> NDArray[np.int32]:
        """Rows by members: the position in `classes_` that each member votes for, or -1 for no vote."""
        check_is_fitted(self)
        return self._votes(self._check_features(X, reset=False))

    def _fit_members(self, data: Dataset, parts: Sequence[NDArray[np.intp]], *, apart: bool = False) -> None:
        """Members that are kept `apart` learn nothing from other parts, not even which categories exist."""
        seeds = member_seeds(self.seed_, len(parts))
        self.parts_, self._apart = list(parts), apart
        self._encoder = None if apart else shared_encoder(self._base_model(), data.X)
        self.members_: list[FittedModel | None] = Parallel(getattr(self, "n_jobs", 1), prefer="threads")(
            delayed(self._fit_member)(data, rows, seed) for rows, seed in zip(parts, seeds, strict=True)
        )

    def _fit_member(self, data: Dataset, rows: NDArray[np.intp], seed: int) -> FittedModel | None:
        if data.weights is not None:
            rows = rows[data.weights[rows] > 0]
        if len(rows) == 0:
            return None
        part = data.take(rows)
        if not (self._apart and isinstance(part.X, pd.DataFrame)):
            return self._fit_model(part, seed, self._encoder)
        own = OwnTypes(part.X)
        member = self._fit_model(replace(part, X=own.transform(part.X)), seed)
        return replace(member, encoder=own.followed_by(member.encoder))

    def _probabilities(self, X: Any) -> NDArray[np.float64]:
        """Each class's share of the votes."""
        votes = self._votes(X)
        counts = np.column_stack([(votes == code).sum(axis=1) for code in range(len(self.classes_))])
        return counts / counts.sum(axis=1, keepdims=True)

    def _votes(self, X: Any) -> NDArray[np.int32]:
        is_shared = self._encoder is not None
        features = X if self._encoder is None else self._encoder.transform(X)
        votes = np.full((X.shape[0], len(self.members_)), -1, dtype=np.int32)
        for position, member in enumerate(self.members_):
            if member is not None:
                votes[:, position] = self._codes_of(member.predict(features, prepared=is_shared))
        return votes


def member_seeds(seed: int, n_members: int) -> list[int]:
    """A larger ensemble's first members have the seeds of a smaller one's."""
    return np.random.default_rng(seed).integers(SEED_LIMIT, size=n_members).tolist()


def rows_by_part(part_of_row: NDArray[np.integer], n_parts: int) -> list[NDArray[np.intp]]:
    """The positions of each part's rows, in data order."""
    ends = np.bincount(part_of_row, minlength=n_parts).cumsum()
    return np.split(np.argsort(part_of_row, kind="stable"), ends[:-1])
