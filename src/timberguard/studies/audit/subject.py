"""What is audited: the model and the rows, checked and split."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from timberguard.attacks.goals import OverallError
from timberguard.attacks.problem import pose
from timberguard.data import Dataset
from timberguard.encoding import FeatureEncoder, LabelCoding, take_rows
from timberguard.errors import InputError
from timberguard.evaluation.planning import Size
from timberguard.evaluation.scene import Scene
from timberguard.evaluation.splits import holdout
from timberguard.models.fitting import check_model
from timberguard.readers.limits import LIMITS
from timberguard.threat import Threat

_FEWEST_SAMPLED_TEST_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Subject:
    """`X` and `y` are all the rows with suspect labels. `scene` trains on those at `train_rows`."""

    X: Any
    y: Any
    scene: Scene
    train_rows: np.ndarray
    has_trusted_test: bool

    @classmethod
    def checked(
        cls,
        model: Any,
        X: Any,
        y: Any,
        test: tuple[Any, Any] | None,
        direction: Threat,
        *,
        test_size: float,
        sample_weight: Any,
        seed: int,
    ) -> "Subject":
        problem = pose(model, Dataset.of(X, y, sample_weight=sample_weight), direction, seed=seed)
        if problem.n_classes > LIMITS["classes"]:
            raise InputError(
                f"y has {problem.n_classes:,} different values, above the limit of {LIMITS['classes']} "
                "classes. Is it a regression target?"
            )
        check_model(model, Dataset.of(X, y, sample_weight=problem.data.weights))
        scene = Scene(clone(model), X, y, (X, y), direction, OverallError(), None, problem.data.weights)
        if test is not None:
            scene = replace(scene, test=(problem.data.alike("test", test).X, test[1]))
            return cls(X, y, scene, np.arange(len(problem.codes)), has_trusted_test=True)
        train_rows, test_rows = holdout(y, test_size, seed=seed, X=X)
        return cls(X, y, scene.split(train_rows, test_rows), train_rows, has_trusted_test=False)

    def sampled(self, rows: int, seed: int) -> "Subject":
        """The subject with about this many training rows, and no more test rows than that needs."""
        kept = _stratified_sample(self.scene.y, rows, seed)
        if len(kept) == len(self.train_rows):
            return self
        judges = _stratified_sample(self.scene.test[1], max(rows, _FEWEST_SAMPLED_TEST_ROWS), seed)
        test = take_rows(self.scene.test[0], judges), take_rows(self.scene.test[1], judges)
        scene = replace(self.scene.split(kept, kept[:0]), test=test)
        return replace(self, scene=scene, train_rows=self.train_rows[kept])

    @cached_property
    def labels(self) -> LabelCoding:
        return LabelCoding(self.scene.y)

    @cached_property
    def class_sizes(self) -> pd.DataFrame:
        """The `train_rows` and `test_rows` of each class."""
        classes, test_codes = self.labels.classes, self.labels.encode(self.scene.test[1])
        sizes = {
            "train_rows": np.bincount(self.labels.codes),
            "test_rows": np.bincount(test_codes, minlength=len(classes)),
        }
        return pd.DataFrame(sizes, index=pd.Index(classes.tolist(), dtype=object, name="class"))

    def eligible(self, source: Any) -> int:
        return int(self.class_sizes["train_rows"].iloc[self.labels.code_of(source)])

    @cached_property
    def size(self) -> Size:
        return Size.of(FeatureEncoder().fit_transform(self.scene.X), len(self.labels.classes))


def _stratified_sample(y: Any, rows: int, seed: int) -> np.ndarray:
    return np.arange(len(y)) if rows >= len(y) else holdout(y, 1 - rows / len(y), seed=seed)[0]
