"""A fitted, label-free transformer from any table to a matrix of floats."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import MinMaxScaler, QuantileTransformer, StandardScaler
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from timberguard.encoding.columns import Category, Quantity, learn_column
from timberguard.encoding.containers import as_table
from timberguard.errors import InputError, unknown

MOST_INDICATORS = 32
_QUANTILES = 256
_SCALERS = {
    "minmax": lambda rows: MinMaxScaler(),
    "standard": lambda rows: StandardScaler(),
    "quantile": lambda rows: QuantileTransformer(n_quantiles=min(rows, _QUANTILES), subsample=None),
}


class FeatureEncoder(TransformerMixin, BaseEstimator):
    """Turn a frame, array or list of rows into a new float64 matrix.

    Parameters
    ----------
    categories : "ordinal" or "onehot"
        "ordinal" keeps one column per feature: a value's position among the sorted training values
        (an ordered categorical keeps its order), or -1 if unseen. "onehot" puts, after the numeric
        columns, a 0/1 column for each of a feature's 32 commonest values; all are 0 for any other value.
    scale : None, "minmax", "standard" or "quantile"
        Applies to every column but the one-hot ones.
    impute : bool
        Replace missing values by the training median (0 if there is none). Otherwise they stay NaN.

    Attributes
    ----------
    categorical_ : bool array, one per input feature
    """

    def __init__(self, categories: str = "ordinal", scale: str | None = None, impute: bool = False) -> None:
        self.categories = categories
        self.scale = scale
        self.impute = impute

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        if self.categories not in ("ordinal", "onehot"):
            raise unknown("category encoding", self.categories, ("ordinal", "onehot"))
        if self.scale is not None and self.scale not in _SCALERS:
            raise unknown("scale", self.scale, _SCALERS)
        table = as_table(X)
        self._learn_columns(table)
        values = self._read(table)
        expanded = np.flatnonzero(self.categorical_ & (self.categories == "onehot"))
        self._indicated = {int(column): _commonest(values[:, column]) for column in expanded}
        plain = self._plain(values)
        self._medians = pd.DataFrame(plain).median().fillna(0).to_numpy() if self.impute else None
        self._scaler = None
        if self.scale is not None and plain.shape[1]:
            scaler = _SCALERS[self.scale](len(plain)).set_output(transform="default")
            self._scaler = scaler.fit(self._imputed(plain))
        return self._finish(values)

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._finish(self._read(self.align(X)))

    def align(self, X: Any) -> pd.DataFrame | np.ndarray:
        """X with the training columns in their order: by name between frames, else by position."""
        table = as_table(X)
        if isinstance(table, pd.DataFrame) and self._names is not None:
            if table.columns.tolist() == self._names:
                return table
            absent = [name for name in self._names if name not in table.columns]
            if absent:
                raise InputError(f"X lacks the column {absent[0]!r}, which the training rows had.")
            table = table[self._names]
        if table.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {table.shape[1]} features, but the model is expecting "
                f"{self.n_features_in_} features as input."
            )
        return table

    def _learn_columns(self, table: pd.DataFrame | np.ndarray) -> None:
        self.n_features_in_ = table.shape[1]
        self._names = table.columns.tolist() if isinstance(table, pd.DataFrame) else None
        self._columns: list[Quantity | Category]
        if _is_plain(table):
            self._columns = [Quantity("floating")] * table.shape[1]
        else:
            self._columns = [learn_column(column) for _, column in pd.DataFrame(table).items()]
        self.categorical_ = np.array([isinstance(column, Category) for column in self._columns])

    def _read(self, table: pd.DataFrame | np.ndarray) -> np.ndarray:
        """One float column per feature."""
        if _is_plain(table) and not self.categorical_.any():
            values = np.array(table, dtype=np.float64, order="C")
        else:
            values = np.empty(table.shape)
            for position, (_, column) in enumerate(pd.DataFrame(table).items()):
                values[:, position] = self._columns[position].read(column)
        if np.isinf(values).any():
            row, position = np.argwhere(np.isinf(values))[0].tolist()
            name = position if self._names is None else self._names[position]
            raise InputError(f"Column {name!r} holds an infinite value (inf) in row {row}.")
        return values

    def _plain(self, values: np.ndarray) -> np.ndarray:
        return np.delete(values, list(self._indicated), axis=1) if self._indicated else values

    def _imputed(self, plain: np.ndarray) -> np.ndarray:
        return plain if self._medians is None else np.where(np.isnan(plain), self._medians, plain)

    def _finish(self, values: np.ndarray) -> np.ndarray:
        plain = self._imputed(self._plain(values))
        if self._scaler is not None:
            plain = self._scaler.transform(plain)
        indicators = [values[:, [column]] == levels for column, levels in self._indicated.items()]
        return np.hstack([plain, *indicators]) if indicators else plain

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


def _is_plain(table: pd.DataFrame | np.ndarray) -> bool:
    """Whether every column has a NumPy dtype that casts to float."""
    dtypes = set(table.dtypes) if isinstance(table, pd.DataFrame) else {table.dtype}
    return all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)


def _commonest(codes: np.ndarray) -> np.ndarray:
    counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=1)
    return np.sort(np.argsort(-counts, kind="stable")[:MOST_INDICATORS])
