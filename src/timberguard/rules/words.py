"""The search for the few words that pick some rows out of a column of prose."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer

from timberguard.encoding.prose import terms
from timberguard.rules.rule import Condition

_MOST_WORDS = 5
_FEWEST_ROWS = 4
"""That a word must add. Among thousands of words, some are in two or three of the rows by chance."""


class AnyWord(NamedTuple):
    """The rows that hold one of the words, and their weights."""

    column: int
    words: tuple[str, ...]
    true_positives: float
    false_positives: float

    def condition(self, X: Any) -> Condition:
        return Condition.of_words(X, self.column, self.words)


class Words(NamedTuple):
    vocabulary: list[str]
    holds: sparse.csc_array
    """(rows, words): 1 where the row holds the word."""

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        vectorizer = DictVectorizer()
        texts = column.astype("str").fillna("")
        holds = vectorizer.fit_transform(dict.fromkeys(terms(text), 1) for text in texts)
        return cls(vectorizer.feature_names_, sparse.csc_array(holds))

    def best(
        self,
        column: int,
        wanted: np.ndarray,
        others: np.ndarray,
        quality: Callable[[Any, Any], Any],
        least_gain: float,
    ) -> AnyWord:
        """Greedy set cover: each word is the one that raises the quality most. See `search.best_cut`."""
        best, is_left = AnyWord(column, (), 0, 0), np.ones(len(wanted), dtype=bool)
        for _ in range(_MOST_WORDS):
            hits = best.true_positives + (wanted * is_left) @ self.holds
            misses = best.false_positives + (others * is_left) @ self.holds
            is_common = ((wanted > 0) & is_left) @ self.holds >= _FEWEST_ROWS
            qualities = np.where(is_common, quality(hits, misses), 0)
            word = int(qualities.argmax())
            if qualities[word] < quality(best.true_positives, best.false_positives) + least_gain:
                break
            best = AnyWord(column, (*best.words, self.vocabulary[word]), hits[word], misses[word])
            is_left[self.holds[:, [word]].indices] = False
        return best
