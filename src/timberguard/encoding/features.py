"""A fitted, label-free transformer from any table to a matrix of floats."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import MinMaxScaler, QuantileTransformer, StandardScaler
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted

from timberguard.encoding.columns import Category, Quantity, learn_column
from timberguard.encoding.containers import as_rows, as_table, with_columns
from timberguard.encoding.memory import check_table_fits, dense
from timberguard.encoding.sparse import largest_sizes, learn_documents, read_documents, read_sparse
from timberguard.errors import InputError, unknown

MOST_INDICATORS = 32
_QUANTILES = 256
_MOST_WORDS, _MOST_DENSE_WORDS = 50_000, 1_000
_SAMPLE_ROWS = 200_000  # enough for medians, means and quantiles
_ROWS_AT_ONCE = 16_384
_SCALERS = {
    "minmax": lambda rows: MinMaxScaler(copy=False),
    "standard": lambda rows: StandardScaler(copy=False),
    "quantile": lambda rows: QuantileTransformer(
        n_quantiles=min(rows, _QUANTILES), subsample=None, copy=False
    ),
}


@dataclass(eq=False, repr=False)
class FeatureEncoder(TransformerMixin, BaseEstimator):
    """Turn a frame, array or list of rows into a float64 matrix. Texts become the TF-IDF of their words.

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
    keep_sparse : bool
        If the training rows are sparse or documents, give a CSR array. So that zeros stay, any `scale`
        then divides a column by its largest absolute value, and `impute` fills in 0.
    copy : bool
        If false, an array that needs no change comes back as a read-only view.

    Attributes
    ----------
    categorical_ : bool array, one per input feature
    """

    categories: str = "ordinal"
    scale: str | None = None
    impute: bool = False
    _: KW_ONLY
    keep_sparse: bool = False
    copy: bool = True

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        if self.categories not in ("ordinal", "onehot"):
            raise unknown("category encoding", self.categories, ("ordinal", "onehot"))
        if self.scale is not None and self.scale not in _SCALERS:
            raise unknown("scale", self.scale, _SCALERS)
        rows = as_rows(X)
        most_words = _MOST_WORDS if self.keep_sparse else _MOST_DENSE_WORDS
        self._vectorizer = learn_documents(rows, most_words) if isinstance(rows, pd.Series) else None
        rows = self._vectorized(rows)
        self._is_sparse = self.keep_sparse and sparse.issparse(rows)
        table = rows if self._is_sparse else dense(rows)
        self._learn_columns(table)
        if self._is_sparse:
            values = read_sparse(table)
            self._sizes = None if self.scale is None else largest_sizes(values)
            return self._finish_sparse(values)
        values = self._read(table)
        self._learn_statistics(values)
        return self._finish(values)

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        table = self.align(self._vectorized(as_rows(X)))
        if self._is_sparse:
            return self._finish_sparse(read_sparse(table if sparse.issparse(table) else self._read(table)))
        return self._finish(self._read(as_table(table)))

    def align(self, X: Any) -> Any:
        """X with the training columns in their order: by name between frames, else by position."""
        table = as_rows(X)
        if isinstance(table, pd.Series):
            if self._vectorizer is None:
                raise InputError("X must be a table of rows and columns, as the training rows were.")
            return table
        table = with_columns(table, self._names)
        if table.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {table.shape[1]} features, but the model is expecting "
                f"{self.n_features_in_} features as input."
            )
        return table

    def _vectorized(self, rows: Any) -> Any:
        return rows if self._vectorizer is None else read_documents(self._vectorizer, rows)

    def _learn_columns(self, table: Any) -> None:
        self.n_features_in_ = table.shape[1]
        self._names = table.columns.tolist() if isinstance(table, pd.DataFrame) else None
        self._columns: list[Quantity | Category]
        if self._is_sparse or _is_plain(table):
            self._columns = [Quantity("floating")] * table.shape[1]
        else:
            self._columns = [learn_column(column) for _, column in pd.DataFrame(table).items()]
        self.categorical_ = np.array([isinstance(column, Category) for column in self._columns])

    def _learn_statistics(self, values: np.ndarray) -> None:
        expanded = np.flatnonzero(self.categorical_ & (self.categories == "onehot"))
        self._indicated = {int(column): _commonest(values[:, column]) for column in expanded}
        self._medians = self._scaler = None
        if not self._changes_values:
            return
        sample = np.delete(values[:: math.ceil(len(values) / _SAMPLE_ROWS)], expanded, axis=1)
        if self.impute:
            self._medians = pd.DataFrame(sample, copy=False).median().fillna(0).to_numpy()
            np.copyto(sample, self._medians, where=np.isnan(sample))
        if self.scale is not None and sample.shape[1]:
            if self.scale == "minmax":  # A sample would miss the ends.
                ends = np.delete([np.fmin.reduce(values), np.fmax.reduce(values)], expanded, axis=1)
                sample = np.vstack([sample, ends])
            self._scaler = _SCALERS[self.scale](len(sample)).set_output(transform="default").fit(sample)

    @property
    def _changes_values(self) -> bool:
        return self.impute or self.scale is not None

    def _read(self, table: pd.DataFrame | np.ndarray) -> np.ndarray:
        """One float column per feature."""
        is_ready = isinstance(table, np.ndarray) and table.dtype == np.float64 and table.flags.c_contiguous
        if is_ready and not (self.copy or self._changes_values or self.categorical_.any()):
            values = np.asarray(table).view()
            values.flags.writeable = False
        else:
            check_table_fits(table.shape)
            values = np.empty(table.shape)
            if _is_plain(table) and not self.categorical_.any():
                for rows in gen_batches(len(table), _ROWS_AT_ONCE):  # A whole frame would be copied twice.
                    values[rows] = np.asarray(table[rows])
            else:
                for position, (_, column) in enumerate(pd.DataFrame(table, copy=False).items()):
                    values[:, position] = self._columns[position].read(column)
        if np.isinf(values).any():
            row, position = np.argwhere(np.isinf(values))[0].tolist()
            name = position if self._names is None else self._names[position]
            raise InputError(f"Column {name!r} holds an infinite value (inf) in row {row}.")
        return values

    def _finish(self, values: np.ndarray) -> np.ndarray:
        """Works in place and a block at a time, so that memory holds little more than the result."""
        if not (self._changes_values or self._indicated):
            return values
        width = values.shape[1] + sum(len(levels) - 1 for levels in self._indicated.values())
        if self._indicated:
            check_table_fits((len(values), width))
        finished = np.empty((len(values), width)) if self._indicated else values
        for rows in gen_batches(len(values), _ROWS_AT_ONCE):
            block = values[rows]
            indicators = [block[:, [column]] == levels for column, levels in self._indicated.items()]
            plain = np.delete(block, list(self._indicated), axis=1) if indicators else block
            if self._medians is not None:
                np.copyto(plain, self._medians, where=np.isnan(plain))
            if self._scaler is not None:
                plain = self._scaler.transform(plain)
            finished[rows] = np.hstack([plain, *indicators]) if indicators else plain
        return finished

    def _finish_sparse(self, values: sparse.csr_array) -> sparse.csr_array:
        if self.impute:
            values.data[np.isnan(values.data)] = 0
            values.eliminate_zeros()
        if self._sizes is not None:
            values.data /= self._sizes[values.indices]
        return values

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
