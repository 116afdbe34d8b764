"""Sparse matrices and documents as sparse numbers, in memory that follows the non-zeros."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer

from timberguard.errors import InputError


def learn_documents(documents: pd.Series, most_words: int) -> DictVectorizer | TfidfVectorizer:
    """TF-IDF of the commonest words for texts; a column per key, or per key and text value, for dicts."""
    if not isinstance(documents.dropna().iloc[0], str):
        return DictVectorizer().fit(documents)
    words = TfidfVectorizer(max_features=most_words, token_pattern=r"\w+|[^\w\s]", sublinear_tf=True)
    try:
        return words.fit(_texts(documents))
    except ValueError as error:
        raise InputError("The texts in X are all empty.") from error


def read_documents(vectorizer: DictVectorizer | TfidfVectorizer, documents: Any) -> sparse.csr_array:
    if not isinstance(documents, pd.Series):
        raise InputError("X must hold one document per row, as the training rows did.")
    return vectorizer.transform(_texts(documents) if isinstance(vectorizer, TfidfVectorizer) else documents)


def read_sparse(matrix: Any) -> sparse.csr_array:
    """A float64 copy in canonical form, with the 32-bit indices that scikit-learn's trees need."""
    if matrix.dtype.kind == "c":
        raise InputError("Complex data not supported.")
    values = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    values.sum_duplicates()
    values.eliminate_zeros()
    if max(values.nnz, values.shape[1]) < 2**31:
        values.indices, values.indptr = sparse.safely_cast_index_arrays(values, np.int32)
    if len(infinite := np.flatnonzero(np.isinf(values.data))):
        row = np.searchsorted(values.indptr, infinite[0], side="right") - 1
        raise InputError(f"Column {values.indices[infinite[0]]} holds an infinite value (inf) in row {row}.")
    return values


def largest_sizes(values: sparse.csr_array) -> np.ndarray:
    """Each column's largest absolute value, or 1 if it has none."""
    largest = np.zeros(values.shape[1])
    np.fmax.at(largest, values.indices, np.abs(values.data))
    return np.where(largest > 0, largest, 1.0)


def _texts(documents: pd.Series) -> pd.Series:
    return documents.astype(object).fillna("").map(str)
