"""Trees and forests whose randomness ignores the labels, which lets the engine attack them exactly."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from timberguard.encoding import FeatureEncoder, LabelCoding, as_table, refuse_continuous
from timberguard.engine.costs import WHOLE_VOTE
from timberguard.engine.growth import find_leaves, grow
from timberguard.engine.learner import Learner, make_learners
from timberguard.errors import InputError, check_count, check_lengths
from timberguard.models.seeds import resolve_seed
from timberguard.trees.parameters import resolve_draws, resolve_settings

# A tree is a forest with these settings.
_ONE_TREE = {"n_estimators": 1, "bootstrap": False, "max_samples": None, "voting": "soft", "n_jobs": None}


class EngineClassifier(ClassifierMixin, BaseEstimator):
    """What `TreeClassifier` and `ForestClassifier` share.

    Attributes
    ----------
    classes_ : array
    trees_ : list of Tree
        Each tree as plain arrays with an entry per node.
    seed_ : int
        The `random_state` that repeats this fit.
    """

    random_state: Any

    def fit(self, X: Any, y: Any) -> Self:
        table = as_table(X)
        self._encoder = FeatureEncoder()
        features = self._encoder.fit_transform(table)
        validate_data(self, table, skip_check_array=True)
        coding = _class_coding(y)
        self.classes_, self.seed_ = coding.classes, resolve_seed(self.random_state)
        learners = self.learners(features, coding.codes, len(self.classes_), self.seed_)
        n_threads = min(effective_n_jobs(self._parameters()["n_jobs"]), len(learners))
        if n_threads == 1:
            self.trees_ = [grow(learner).tree() for learner in learners]
        else:
            with ThreadPoolExecutor(n_threads) as pool:
                self.trees_ = list(pool.map(lambda learner: grow(learner).tree(), learners))
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        winners = self._votes(X).argmax(axis=1)
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each class's share of the votes."""
        return self._votes(X) / (len(self.trees_) * WHOLE_VOTE)

    def apply(self, X: Any) -> NDArray[np.int64]:
        """The leaf that each row falls in: a column per tree."""
        features = self._features(X)
        return np.column_stack([find_leaves(tree, features) for tree in self.trees_])

    def learners(
        self, features: NDArray[Any], codes: NDArray[np.integer], n_classes: int, seed: int
    ) -> list[Learner]:
        """These settings and this data in the engine's form, one per tree."""
        check_lengths(len(features), len(codes))
        parameters = self._parameters()
        return make_learners(
            in_single_precision(features),
            codes,
            n_classes,
            resolve_settings(parameters, *features.shape),
            n_trees=check_count("n_estimators", parameters["n_estimators"]),
            n_draws=resolve_draws(parameters, len(features)),
            seed=seed,
        )

    def _parameters(self) -> dict[str, Any]:
        return _ONE_TREE | vars(self)

    def _features(self, X: Any) -> NDArray[np.float32]:
        check_is_fitted(self, "trees_")
        table = as_table(X)
        if isinstance(table, np.ndarray):  # Frames are matched by column name.
            validate_data(self, table, reset=False, skip_check_array=True)
        return in_single_precision(self._encoder.transform(table))

    def _votes(self, X: Any) -> NDArray[np.int64]:
        features = self._features(X)
        votes = np.zeros((len(features), self.trees_[0].votes.shape[1]), dtype=np.int64)
        for tree in self.trees_:
            votes += tree.votes.take(find_leaves(tree, features), axis=0)
        return votes[:, : len(self.classes_)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class TreeClassifier(EngineClassifier):
    """A decision tree. Its parameters mean what they do in scikit-learn's `DecisionTreeClassifier`."""

    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    max_features: float | str | None = None
    random_state: Any = None

    def apply(self, X: Any) -> NDArray[np.int64]:
        """The leaf that each row falls in."""
        return super().apply(X)[:, 0]


@dataclass(eq=False, repr=False)
class ForestClassifier(EngineClassifier):
    """A random forest. Its parameters mean what they do in scikit-learn's `RandomForestClassifier`.

    `voting="soft"` averages the leaves' class shares, as scikit-learn does; "hard" gives each tree one vote.
    """

    n_estimators: int = 100
    _: KW_ONLY
    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    max_features: float | str | None = "sqrt"
    bootstrap: bool = True
    max_samples: float | None = None
    voting: str = "soft"
    random_state: Any = None
    n_jobs: int | None = None


def in_single_precision(features: NDArray[Any]) -> NDArray[np.float32]:
    """Features as scikit-learn's trees see them."""
    with np.errstate(over="ignore"):
        rounded = np.require(features, np.float32, ["C", "W"])
    if np.isinf(rounded).any():
        row, column = np.argwhere(np.isinf(rounded))[0]
        raise InputError(
            f"The value {features[row, column]:g} in row {row}, column {column} is too large for a tree."
        )
    return rounded


def _class_coding(y: Any) -> LabelCoding:
    if y is not None and np.asarray(y).ndim == 2:
        y = column_or_1d(y, warn=True)
    coding = LabelCoding(y)
    refuse_continuous(coding.classes, np.bincount(coding.codes), whole=False)
    return coding
