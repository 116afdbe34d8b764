"""The one type for labelled rows."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from timberguard.data.roles import checked_ids, checked_times, checked_weights, follows_the_rows
from timberguard.encoding import FeatureEncoder, LabelCoding, as_rows, refuse_continuous, take_rows
from timberguard.errors import InputError, check_lengths

_NO_FEATURE = "(no feature)"
"""The name of the one constant column that votes without features get."""


class _Encoding:
    """The numbers for one table, computed on first use and shared by all its labellings."""

    def __init__(self, X: Any) -> None:
        self.X = X

    @cached_property
    def fitted(self) -> tuple[FeatureEncoder, Any]:
        encoder = FeatureEncoder(keep_sparse=True, copy=False)
        return encoder, encoder.fit_transform(self.X)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Encoding, (self.X,)  # Workers compute it again, which is cheaper than sending it.


@dataclass(frozen=True)
class Guesses:
    """What was guessed about the columns of a table."""

    roles: dict[str, Hashable] = field(default_factory=dict)
    """The columns that became the "times", "reporters" or "groups"."""
    left_out: dict[Hashable, str] = field(default_factory=dict)
    """The columns that are no features, each with the reason."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows, their labels, and what else is known of each row. `Dataset.of` checks them, once.

    Groups, times and reporters are roles: they decide splits and serve as evidence, and are never features.
    """

    X: Any
    """As the user's model takes it."""
    labels: LabelCoding
    weights: NDArray[np.float64] | None = None
    groups: NDArray[Any] | None = None
    """Ids of any type. A missing id (None) belongs with no other row."""
    times: NDArray[Any] | None = None
    """Numbers, or datetime64 in UTC. NaN or NaT where unknown."""
    reporters: NDArray[Any] | None = None
    """Ids of any type; None where unknown."""
    fit_params: Mapping[str, Any] = field(default_factory=dict)
    """Further arguments of the model's `fit`. Those with a value per row follow the rows."""
    guesses: Guesses | None = None
    """Set by `guessing.with_guessed_roles`."""
    _encoding: _Encoding = field(default=None, repr=False)  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self._encoding is None or self._encoding.X is not self.X:
            object.__setattr__(self, "_encoding", _Encoding(self.X))

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        reporters: ArrayLike | None = None,
        fit_params: Mapping[str, Any] | None = None,
    ) -> Self:
        """X may be None if the rows are votes, whose `groups` say which item each is about."""
        if X is None and groups is None:
            raise InputError(
                "X is None. Only a scan of votes needs no features, and it needs groups=, the items."
            )
        labels = LabelCoding(y)
        refuse_continuous(labels.classes, np.bincount(labels.codes))
        X = _constant(labels.index, len(labels.codes)) if X is None else as_rows(X)
        n_rows = X.shape[0]
        check_lengths(n_rows, len(labels.codes))
        return cls(
            X,
            labels,
            checked_weights(sample_weight, n_rows),
            checked_ids("groups", groups, n_rows),
            checked_times(times, n_rows),
            checked_ids("reporters", reporters, n_rows),
            dict(fit_params or {}),
        )

    def __len__(self) -> int:
        return len(self.labels.codes)

    @property
    def codes(self) -> NDArray[np.intp]:
        return self.labels.codes

    @property
    def classes(self) -> NDArray[Any]:
        """Sorted. A part of a data set keeps them all, even those of which it has no row."""
        return self.labels.classes

    @property
    def counts(self) -> NDArray[np.intp]:
        """The rows of each class."""
        return np.bincount(self.codes, minlength=len(self.classes))

    @property
    def y(self) -> Any:
        """The labels, in the user's own container."""
        return self.labels.like_y(self.codes)

    @property
    def index(self) -> pd.Index:
        """The user's index, for tables with a line per row."""
        if isinstance(self.X, pd.DataFrame | pd.Series):
            return self.X.index
        return pd.RangeIndex(len(self)) if self.labels.index is None else self.labels.index

    @property
    def encoder(self) -> FeatureEncoder:
        """Fitted on X. Categories are ordinal, and missing values stay."""
        return self._encoding.fitted[0]

    @property
    def features(self) -> Any:
        """X through the encoder."""
        return self._encoding.fitted[1]

    @property
    def guessed_roles(self) -> dict[str, Hashable]:
        """The roles that nobody stated, each with its column."""
        return {} if self.guesses is None else self.guesses.roles

    def without_role_columns(self) -> Self:
        """The rows as our own methods see them. Only the user's model gets all of X."""
        if self.guesses is None or not isinstance(self.X, pd.DataFrame):
            return self
        leaving = self.X.columns.isin(list(self.guesses.left_out))
        if leaving.all():
            return replace(self, X=_constant(self.index, len(self)))
        return replace(self, X=self.X.loc[:, ~leaving]) if leaving.any() else self

    @property
    def has_features(self) -> bool:
        left_out = [_NO_FEATURE, *(self.guesses.left_out if self.guesses else ())]
        return not (isinstance(self.X, pd.DataFrame) and self.X.columns.isin(left_out).all())

    def check_features(self, need: str = "to fit a model on") -> None:
        if not self.has_features:
            raise InputError(
                f"The table has only votes, and no feature {need}. They can be scanned or reviewed."
            )

    def take(self, positions: ArrayLike) -> Self:
        """The rows at these positions (they may repeat), or under this mask."""
        rows = np.asarray(positions)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, copy=False)
        known = (self.weights, self.groups, self.times, self.reporters)
        weights, groups, times, reporters = (None if values is None else values[rows] for values in known)
        fit_params = {
            name: take_rows(value, rows) if follows_the_rows(name, value, len(self)) else value
            for name, value in self.fit_params.items()
        }
        X, labels = take_rows(self.X, rows), self.labels.take(rows)
        return type(self)(X, labels, weights, groups, times, reporters, fit_params, self.guesses)

    def relabelled(self, codes: ArrayLike) -> Self:
        """The same rows with these class codes."""
        return replace(self, labels=self.labels.with_codes(codes))

    def alike(self, name: str, pair: Any) -> Self:
        """Other labelled rows, a pair (X, y) that errors call `name`, in these rows' columns and classes."""
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise InputError(f"{name} must be a pair: (X, y).")
        self.check_features("by which to compare other rows")
        X, codes = self.aligned(pair[0]), self.labels.encode(pair[1])
        check_lengths(X.shape[0], len(codes), f"The {name} X")
        return type(self)(X, self.labels.with_codes(codes), guesses=self.guesses)

    def aligned(self, X: Any) -> Any:
        """Other rows, checked against these columns and, in a frame, put in their order."""
        X = as_rows(X)
        self.encoder.transform(X)
        return self.encoder.align(X) if isinstance(X, pd.DataFrame) else X


def _constant(index: pd.Index | None, n_rows: int) -> pd.DataFrame:
    return pd.DataFrame({_NO_FEATURE: np.zeros(n_rows)}, index=index)
