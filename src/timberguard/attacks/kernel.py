"""A forest's votes as a linear map of the training labels.

Once the trees are grown, a row's vote is the mean label of its leaf mates: `votes = A B labels`, where B
averages the labels in each leaf and A reads the leaves that a row falls in. Both are sparse.
"""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array
from sklearn.pipeline import Pipeline

from timberguard.attacks.problem import Problem
from timberguard.encoding import FeatureEncoder
from timberguard.engine.growth import find_leaves, grow
from timberguard.engine.learner import ONE_ROW
from timberguard.models.fitting import final_step, fit_model
from timberguard.models.forest import TreeClassifier, in_single_precision
from timberguard.models.stand_in import closest_forest, through_steps

_LEAST_WEIGHT = 1e-12  # a leaf of weight 0 would have no vote


class Batch(NamedTuple):
    """Some trees, their nodes numbered in one sequence."""

    mates: coo_array  # B: [node, training row]
    readers: coo_array  # A, before averaging: [evaluation row, node]
    trees_per_mate: np.ndarray
    trees_per_reader: np.ndarray


class Grower:
    """Grows trees like the victim's, each on a random part of the rows.

    The evaluation rows are the training rows followed by `others`. A tree does not vote on the rows that
    it was grown on, nor on their blends: the first `n_blends` tables of `others`.
    """

    def __init__(
        self, problem: Problem, others: list[Any], n_blends: int, map_: Callable[..., Iterable]
    ) -> None:
        self.rows = np.vstack(_as_the_trees_see(problem, [problem.X, *others]))
        self.n_training, self.n_blends, self.map = len(problem.codes), n_blends, map_
        self.weights = np.ones(self.n_training) if problem.data.weights is None else problem.data.weights
        self.victim, self.classes = final_step(problem.model), problem.coding.classes.tolist()
        self.rng = np.random.default_rng(problem.seed)
        (self.learner,) = _tree_like(problem.model).learners(
            self.rows[: self.n_training], problem.codes, problem.n_classes, problem.seed
        )

    @property
    def blends(self) -> slice:
        """Where the blends lie among the evaluation rows."""
        return slice(self.n_training, (1 + self.n_blends) * self.n_training)

    def grow(self, codes: np.ndarray, n_trees: int, share: float, leaf_rows: int = 1) -> Batch:
        inside = (self.rng.random((n_trees, self.n_training)) < share) & (self.weights > 0)
        inside[~inside.any(axis=1)] = self.weights > 0
        keys = self.rng.integers(2**64, size=n_trees, dtype=np.uint64)
        settings = self.learner.settings
        settings = settings._replace(min_samples_leaf=max(leaf_rows, settings.min_samples_leaf))
        learner = self.learner._replace(labels=codes.astype(np.uint32), settings=settings)

        def leaves_of_tree(key: np.uint64, bag: np.ndarray) -> np.ndarray:
            tree = grow(learner._replace(root_key=key, tallies=bag * np.int64(ONE_ROW + 1))).tree()
            return find_leaves(tree, self.rows).astype(np.int32)

        leaves = np.array(list(self.map(leaves_of_tree, keys, inside)))
        class_weights = _class_weights(self.victim, self.classes, codes).clip(_LEAST_WEIGHT)
        return self._batch(leaves, inside, self.weights * class_weights[codes])

    def _batch(self, leaves: np.ndarray, inside: np.ndarray, row_weights: np.ndarray) -> Batch:
        ends = np.cumsum(leaves.max(axis=1) + 1, dtype=np.int32)
        leaves[1:] += ends[:-1, None]
        is_mate = np.zeros(leaves.shape, dtype=bool)
        is_mate[:, : self.n_training] = inside
        is_reader = np.ones(leaves.shape, dtype=bool)
        is_reader[:, : self.blends.stop] = np.tile(~inside, 1 + self.n_blends)

        positions = np.tile(np.arange(len(self.rows), dtype=np.int32), len(leaves))
        mate, mate_leaf = (each.compress(is_mate.ravel()) for each in (positions, leaves.ravel()))
        reader, reader_leaf = (each.compress(is_reader.ravel()) for each in (positions, leaves.ravel()))
        weights = row_weights[mate]
        shares = (weights / np.bincount(mate_leaf, weights)[mate_leaf]).astype(np.float32)
        return Batch(
            coo_array((shares, (mate_leaf, mate)), (ends[-1], self.n_training)),
            coo_array((np.ones(len(reader), np.float32), (reader, reader_leaf)), (len(self.rows), ends[-1])),
            inside.sum(axis=0, dtype=np.float32),
            is_reader.sum(axis=0, dtype=np.float32),
        )


class Kernel:
    """The linear map of the latest batches. Arrays have a line per class and a column per row."""

    def __init__(self, n_batches: int, n_classes: int) -> None:
        self.n_classes = n_classes
        self.batches: deque[Batch] = deque(maxlen=n_batches)
        self.transposed: deque[tuple[coo_array, coo_array]] = deque(maxlen=n_batches)

    def add(self, batch: Batch) -> None:
        self.batches.append(batch)
        self.transposed.append((batch.mates.T, batch.readers.T))
        self.trees_per_mate = np.maximum(sum(each.trees_per_mate for each in self.batches), 1)
        self.trees_per_reader = np.maximum(sum(each.trees_per_reader for each in self.batches), 1)

    def votes(self, codes: np.ndarray) -> np.ndarray:
        """Each class's share of each evaluation row's vote."""
        # The shares sum to 1, so class 0 is left out of the products. That halves them for two classes.
        labels = (codes[:, None] == np.arange(1, self.n_classes)).astype(np.float32)
        maps = [(batch.readers, batch.mates) for batch in self.batches]
        votes = _sum_of_products(maps, labels) / self.trees_per_reader
        return np.vstack([1 - votes.sum(axis=0), votes])

    def gradient(self, slope: np.ndarray) -> np.ndarray:
        """From a loss's slope in the votes, its slope in each training row's label, relative to class 0."""
        slope = np.ascontiguousarray(((slope[1:] - slope[0]) / self.trees_per_reader).T, dtype=np.float32)
        # A row that more trees happened to draw matters no more to the victim.
        gradient = _sum_of_products(self.transposed, slope) / self.trees_per_mate
        return np.vstack([np.zeros_like(gradient[0]), gradient])


def _sum_of_products(maps: Iterable[tuple[coo_array, coo_array]], columns: np.ndarray) -> np.ndarray:
    """The sum of `outer @ inner @ columns`, transposed."""
    width = columns.shape[1]
    products = ((outer @ (inner @ columns).reshape(-1, width)).reshape(-1, width) for outer, inner in maps)
    return np.transpose(sum(products))


def _class_weights(victim: Any, classes: list[Any], codes: np.ndarray) -> np.ndarray:
    """The weight that the victim gives each class on these labels, up to a factor."""
    given = getattr(victim, "class_weight", None)
    if isinstance(given, dict):
        return np.array([given.get(label, 1.0) for label in classes])
    if given in ("balanced", "balanced_subsample"):
        return 1 / np.bincount(codes, minlength=len(classes)).clip(1)
    positive = getattr(victim, "scale_pos_weight", None) or 1.0  # the boosters' name for it
    return np.array([1.0, positive]) if len(classes) == 2 else np.ones(len(classes))


def _tree_like(model: Any) -> TreeClassifier:
    """The victim's depth and leaf size. Features are always sampled: it is cheap, and smooths the kernel."""
    settings = closest_forest(final_step(model)).get_params()
    shared = {name: settings[name] for name in ("criterion", "max_depth", "min_samples_leaf")}
    return TreeClassifier(max_features="sqrt", **shared)


def _as_the_trees_see(problem: Problem, tables: list[Any]) -> list[np.ndarray]:
    """The tables as numbers, after a Pipeline's transformers. The first is the training table."""
    encoder = problem.data.encoder
    if isinstance(problem.model, Pipeline):
        fitted = fit_model(problem.model, problem.data, seed=problem.seed)
        tables = [through_steps(fitted, table) for table in tables]
        encoder = FeatureEncoder().fit(tables[0])
    return [in_single_precision(encoder.transform(table)) for table in tables]
