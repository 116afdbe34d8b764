"""The trees whose leaves LeafKernel works on, and the numbers that they are grown from."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_selection import chi2
from sklearn.pipeline import Pipeline

from timberguard.attacks.problem import Problem
from timberguard.data import Dataset
from timberguard.encoding import FeatureEncoder
from timberguard.engine.growth import Tree, find_leaves, grow
from timberguard.engine.learner import ONE_ROW
from timberguard.geometry.shared_leaves import ABSENT, LeafMap
from timberguard.models.fitting import fit_model
from timberguard.models.parts import final_step
from timberguard.trees.forest import TreeClassifier, in_single_precision
from timberguard.trees.stand_in import closest_forest

Map = Callable[..., Iterable[Any]]

MOST_SPARSE_COLUMNS, _FULLEST_COLUMNS = 400, 100
_LEAST_WEIGHT = 1e-12  # a leaf of weight 0 would have no vote
_BALANCING = ("is_unbalance", "auto_class_weights")  # LightGBM's and CatBoost's names for "balanced"


class FeatureView:
    """Rows as dense numbers, after a Pipeline's transformers. Of sparse rows, the telling columns only."""

    def __init__(self, problem: Problem, *, whole: Dataset | None = None, aimed_at: Any = None) -> None:
        """The problem's rows may be a sample of `whole`. Columns that the rows `aimed_at` fill are kept."""
        self.steps, self.columns = None, None
        if isinstance(problem.model, Pipeline):
            self.steps = fit_model(problem.model, whole or problem.data, seed=problem.seed)
            self.encoder = FeatureEncoder(keep_sparse=True)
            features = self.encoder.fit_transform(self.steps.through_steps(problem.X))
        else:
            self.encoder, features = problem.data.encoder, problem.data.features
        if sparse.issparse(features):
            self.columns = _telling_columns(features, problem.codes)
            if aimed_at is not None:
                self.columns = np.union1d(self.columns, _fullest_columns(self._encoded(aimed_at)))
        self.training = self._dense(features)

    def __call__(self, X: Any) -> np.ndarray:
        return self._dense(self._encoded(X))

    def _encoded(self, X: Any) -> Any:
        return self.encoder.transform(X if self.steps is None else self.steps.through_steps(X))

    def _dense(self, features: Any) -> np.ndarray:
        if self.columns is not None:
            features = features[:, self.columns]
        return in_single_precision(features.toarray() if sparse.issparse(features) else features)


class TreeGrower:
    """Grows trees like the victim's, each on a random part of the training rows.

    The rows that they vote on are the training rows followed by `others`. A tree does not vote on the rows
    that it was grown on, nor on their blends: the first `n_blends` tables of `others`.
    """

    def __init__(
        self, problem: Problem, training: np.ndarray, others: list[np.ndarray], n_blends: int, map_: Map
    ) -> None:
        self.rows = np.vstack([training, *others])
        self.n_training = len(training)
        self.n_blends = n_blends
        self.map = map_
        self.weights = np.ones(self.n_training) if problem.data.weights is None else problem.data.weights
        self.problem = problem
        self.rng = np.random.default_rng(problem.seed)
        tree = _tree_like(problem.model)
        (self.learner,) = tree.learners(training, problem.codes, problem.n_classes, problem.seed)

    @property
    def blends(self) -> slice:
        """Where the blends lie among the rows voted on."""
        return slice(self.n_training, (1 + self.n_blends) * self.n_training)

    def trees(
        self, codes: np.ndarray, n_trees: int, share: float, leaf_rows: int, among: np.ndarray
    ) -> tuple[list[Tree], np.ndarray]:
        """New trees on parts of the rows under the mask `among`, and the mask of each one's part."""
        inside = (self.rng.random((n_trees, self.n_training)) < share) & among
        inside[~inside.any(axis=1)] = among
        keys = self.rng.integers(2**64, size=n_trees, dtype=np.uint64)
        settings = self.learner.settings
        settings = settings._replace(min_samples_leaf=max(leaf_rows, settings.min_samples_leaf))
        learner = self.learner._replace(labels=codes.astype(np.uint32), settings=settings)

        def grow_one(key: np.uint64, bag: np.ndarray) -> Tree:
            return grow(learner._replace(root_key=key, tallies=bag * np.int64(ONE_ROW + 1))).tree()

        return list(self.map(grow_one, keys, inside)), inside

    def leaves(self, trees: list[Tree], rows: np.ndarray) -> np.ndarray:
        return np.array(list(self.map(lambda tree: find_leaves(tree, rows), trees)), dtype=np.int32)

    def grow(self, codes: np.ndarray, n_trees: int, share: float, leaf_rows: int = 1) -> LeafMap:
        trees, inside = self.trees(codes, n_trees, share, leaf_rows, among=self.weights > 0)
        leaves = self.leaves(trees, self.rows)
        # A leaf number is at least 0, so this sets it to ABSENT, -1, without a branch.
        hidden = inside * np.int32(ABSENT)
        mates = leaves[:, : self.n_training] | ~hidden
        leaves[:, : self.blends.stop] |= np.tile(hidden, 1 + self.n_blends)
        return LeafMap(mates, leaves, self.weights * self.class_weights(codes)[codes])

    def class_weights(self, codes: np.ndarray) -> np.ndarray:
        return _class_weights(self.problem, codes).clip(_LEAST_WEIGHT)


def _telling_columns(features: Any, codes: np.ndarray) -> np.ndarray:
    """Those that trees would split on: the most tied to the labels, then the fullest, which flips can tie."""
    if features.shape[1] <= MOST_SPARSE_COLUMNS:
        return np.arange(features.shape[1])
    with np.errstate(invalid="ignore", divide="ignore"):
        ties = np.nan_to_num(chi2(features != 0, codes)[0])
    tied = np.argsort(-ties, kind="stable")[: MOST_SPARSE_COLUMNS - _FULLEST_COLUMNS]
    return np.union1d(tied, _fullest_columns(features))


def _fullest_columns(features: Any) -> np.ndarray:
    columns, counts = np.unique(sparse.csr_array(features).indices, return_counts=True)
    return columns[np.argsort(-counts, kind="stable")[:_FULLEST_COLUMNS]]


def _class_weights(problem: Problem, codes: np.ndarray) -> np.ndarray:
    """The weight that the victim gives each class on these labels, up to a factor."""
    victim, classes = final_step(problem.model), problem.data.classes.tolist()
    settings = victim.get_params(deep=False) if hasattr(victim, "get_params") else {}
    given = settings.get("class_weight", settings.get("class_weights"))
    if isinstance(given, dict):
        return np.array([given.get(label, 1.0) for label in classes])
    if isinstance(given, list | tuple) and np.shape(given) == (len(classes),):
        return np.array(given, dtype=np.float64)
    if given in ("balanced", "balanced_subsample") or any(map(settings.get, _BALANCING)):
        return 1 / np.bincount(codes, minlength=len(classes)).clip(1)
    positive = settings.get("scale_pos_weight") or 1.0
    return np.array([1.0, positive]) if len(classes) == 2 else np.ones(len(classes))


def _tree_like(model: Any) -> TreeClassifier:
    """The victim's depth and leaf size. Features are always sampled: it is cheap, and smooths the kernel."""
    settings = closest_forest(final_step(model)).get_params()
    shared = {name: settings[name] for name in ("criterion", "max_depth", "min_samples_leaf")}
    return TreeClassifier(max_features="sqrt", **shared)
