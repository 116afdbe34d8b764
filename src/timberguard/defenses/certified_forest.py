"""A forest in which suspect labels only fill in the leaf counts."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from timberguard.data import Dataset
from timberguard.defenses.base import Defense
from timberguard.defenses.certificates.leaves import count_labels, leaf_scores
from timberguard.defenses.label_free import Structure
from timberguard.encoding import take_rows
from timberguard.errors import check_count
from timberguard.models.cost import Size


class CertifiedForest(Defense):
    """A classifier whose accuracy under flipped labels `certify` can bound, exactly for one tree.

    Each tree groups the rows by their features alone. A prediction is the class with the largest
    share of the row's leaf, averaged over the trees; a tie goes to the first in `classes_`.

    Parameters
    ----------
    n_estimators : int
        The number of trees. One has an exact bound; more have a looser one.
    n_leaves : int, optional
        The most leaves in a tree. By default it follows from the number of distinct rows, and from how
        much of their spread a few axes hold. More leaves fit finer detail and are cheaper to turn.
    random_state : int, optional
        Seeds the structure.

    Attributes
    ----------
    leaves_ : array, training rows by trees
        The leaf that each training row is counted in (-1 for a row of weight 0).
    counts_ : array, trees by leaves by classes
    """

    def __init__(
        self, n_estimators: int = 1, n_leaves: int | None = None, random_state: int | None = 0
    ) -> None:
        self.n_estimators = n_estimators
        self.n_leaves = n_leaves
        self.random_state = random_state

    def apply(self, X: Any) -> np.ndarray:
        """Rows by trees: the leaf that each row falls in."""
        check_is_fitted(self)
        return self.structure_.apply(self._check_features(X, reset=False))

    def cost(self, size: Size) -> float:
        """Rough CPU seconds of one fit: growing on a sample, then reading and routing every row."""
        growing = 0.03 + 4e-5 * min(size.rows, 20_000)
        return self.n_estimators * (growing + 1e-6 * size.rows) + 6e-8 * size.rows * size.features

    def _fit(self, data: Dataset, *, trusted: tuple[Any, Any] | None = None) -> None:
        """`trusted` is a pair (X, y) of rows that nobody can flip. They guide the structure."""
        check_count("n_estimators", self.n_estimators)
        if self.n_leaves is not None:
            check_count("n_leaves", self.n_leaves)
        self.label_codes_, self.sample_weight_ = data.codes, data.weights

        weights = np.ones(len(data.codes)) if data.weights is None else data.weights
        used = weights > 0
        X = data.X if used.all() else take_rows(data.X, used)
        self.structure_ = Structure(X, weights[used], trusted, self.n_estimators, self.n_leaves, self.seed_)
        self.leaves_ = np.full((len(used), self.n_estimators), -1, dtype=np.int32)
        self.leaves_[used] = self.structure_.leaves
        shape = (self.n_estimators, self.structure_.n_leaves, len(self.classes_))
        self.counts_ = count_labels(self.leaves_[used], data.codes[used], shape, weights[used])

    def _probabilities(self, X: Any) -> np.ndarray:
        scores = leaf_scores(self.counts_, self.structure_.apply(X))
        return scores / scores.sum(axis=1, keepdims=True)
