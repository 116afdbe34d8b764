"""The forms in which a table is offered to a model: as the user has it, unless the model cannot take that."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import InputTags, get_tags

from timberguard.encoding import FeatureEncoder, as_rows
from timberguard.encoding.containers import in_library, library_of, with_columns
from timberguard.models.parts import booster_of, final_step, has_transformers, parts, settings

_ROWS_FOR_MEDIANS = 20_000


class AsGiven:
    """The user's table, in the user's library if `library` is set. Later frames are matched by name."""

    def __init__(self, library: str | None = None) -> None:
        self.library = library

    def fit(self, X: Any) -> Self:
        self.names = X.columns.tolist() if isinstance(X, pd.DataFrame) else None
        self._learn(X)
        return self

    def fit_transform(self, X: Any) -> Any:
        return self.fit(X).transform(X)

    def transform(self, X: Any) -> Any:
        rows = self._change(with_columns(as_rows(X), self.names))
        return in_library(rows, self.library) if self.library and isinstance(rows, pd.DataFrame) else rows

    def _learn(self, X: Any) -> None:
        pass

    def _change(self, X: Any) -> Any:
        return X


class KnownCategories(AsGiven):
    """Categories, and with `from_text` all text, as the training rows' categories: a new one is missing."""

    def __init__(self, from_text: bool) -> None:
        super().__init__()
        self.from_text = from_text

    def _learn(self, X: pd.DataFrame) -> None:
        chosen = X.select_dtypes(["category", "object", "string"] if self.from_text else "category")
        self.kinds = {name: column.astype("category").dtype for name, column in chosen.items()}

    def _change(self, X: Any) -> pd.DataFrame:
        X = pd.DataFrame(X, columns=self.names).copy(deep=False)
        for name, kind in self.kinds.items():
            X[name] = X[name].astype("category").cat.set_categories(kind.categories, ordered=kind.ordered)
        return X


class NamedGaps(AsGiven):
    """For CatBoost, which takes text as it is but refuses a gap in it."""

    def _learn(self, X: pd.DataFrame) -> None:
        self.text = [
            name
            for name, column in X.select_dtypes(["category", "object", "string"]).items()
            if column.dtype != object or column.map(type).eq(str).any()
        ]

    def _change(self, X: Any) -> pd.DataFrame:
        X = pd.DataFrame(X, columns=self.names).copy(deep=False)
        for name in self.text:
            if X[name].hasnans:
                X[name] = X[name].astype(object).fillna("nan")
        return X


class FilledGaps(AsGiven):
    """Numbers as they are, with the training median in any gap."""

    def _learn(self, X: Any) -> None:
        sample = np.asarray(X[:: math.ceil(len(X) / _ROWS_FOR_MEDIANS)].astype(np.float64))
        self.medians = pd.DataFrame(sample, copy=False).median().fillna(0).to_numpy()

    def _change(self, X: Any) -> Any:
        if sparse.issparse(X) or not np.asarray(pd.isna(X)).any():
            return X
        values = np.asarray(X.astype(np.float64))
        filled = np.where(np.isnan(values), self.medians, values)
        return filled if self.names is None else pd.DataFrame(filled, columns=self.names)


class SparseMatrix(FeatureEncoder):
    """CatBoost takes SciPy's older sparse type only."""

    def _finish_sparse(self, values: Any) -> Any:
        return sparse.csr_matrix(super()._finish_sparse(values))


def forms(model: Any, X: Any) -> Iterator[Any]:
    """Unfitted transformers to try in turn, the one that changes least first."""
    takes = _input_tags(model)
    is_made_of_others = len(parts(model)) > 1
    # What these take is known. They may fit raw rows, and then refuse a later one with a gap or a word.
    is_known = type(model).__module__.startswith("sklearn.") and not is_made_of_others
    if sparse.issparse(X) or isinstance(X, pd.Series):
        if not is_known or (takes.sparse and sparse.issparse(X)):
            yield AsGiven()
        if takes.sparse or not is_known:
            yield SparseMatrix(impute=not takes.allow_nan, keep_sparse=True)
        if not takes.sparse:
            yield FeatureEncoder(impute=not takes.allow_nan)
        return

    kinds = _value_kinds(X)
    has_text = bool(kinds & set("OU"))
    is_named = isinstance(X, pd.DataFrame) and X.columns.is_unique
    if library_of(X) and not is_known and not booster_of(model):
        yield AsGiven(library_of(X))
    if is_named and catboosts_on_the_table(model):
        yield NamedGaps()
    elif not is_known or (takes.allow_nan and not has_text):
        # Transformers have their own ways with a new category. XGBoost fails on one, or takes it for another.
        last = final_step(model)
        meets_categories = not has_transformers(model) or (
            booster_of(last) == "xgboost" and last.enable_categorical
        )
        if is_named and meets_categories and any(isinstance(each, pd.CategoricalDtype) for each in X.dtypes):
            yield KnownCategories(from_text=False)
        else:
            yield AsGiven()
    if is_named and has_text and (not is_known or settings(model).get("categorical_features") is not None):
        yield KnownCategories(from_text=True)
    if not takes.allow_nan and is_known and kinds <= set("biuf"):
        yield FilledGaps()
    if takes.allow_nan or not is_known:
        yield FeatureEncoder()
    if not takes.allow_nan:
        yield FeatureEncoder(impute=True)


def catboosts_on_the_table(model: Any) -> list[Any]:
    """The CatBoost models that get the table's own columns."""
    return (
        [] if has_transformers(model) else [part for part in parts(model) if booster_of(part) == "catboost"]
    )


def _input_tags(model: Any) -> InputTags:
    try:
        return get_tags(model).input_tags
    except AttributeError:  # The model, or a part of it, does not derive from scikit-learn's base class.
        return InputTags()


def _value_kinds(X: Any) -> set[str]:
    """NumPy's kind codes of the columns' values."""
    dtypes = set(X.dtypes) if isinstance(X, pd.DataFrame) else {X.dtype}
    return {
        (each.categories.dtype if isinstance(each, pd.CategoricalDtype) else each).kind for each in dtypes
    }
