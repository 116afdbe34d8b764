"""Which classes an attacker would pick, when there are too many to try them all."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from timberguard.data import Dataset
from timberguard.encoding import LabelCoding, take_rows
from timberguard.evaluation.scores import score_predictions
from timberguard.evaluation.splits import holdout
from timberguard.models.fitting import fit_model

_MOST_ROWS = 20_000
FEW_TEST_ROWS = 20


def by_exposure(X: Any, y: Any, test_rows: pd.Series, budgets: Sequence[float], seed: int) -> list[Any]:
    """The classes that have test rows, the most exposed first.

    Exposure is what a class has to lose, its F1 under a quick tree, times the part of it that the budgets
    reach. Classes with too few test rows for a steady score come last.
    """
    labels = LabelCoding(y)
    classes, shares = labels.classes.tolist(), np.bincount(labels.codes) / len(labels.codes)
    exposure = np.minimum(np.divide.outer(budgets, shares), 1).mean(axis=0)
    if len(classes) > 2:
        exposure *= _quick_f1(X, labels, seed)
    counts = test_rows.to_numpy()
    order = np.lexsort([-exposure, counts < FEW_TEST_ROWS])
    return [classes[code] for code in order if counts[code]]


def _quick_f1(X: Any, labels: LabelCoding, seed: int) -> np.ndarray:
    kept, held = holdout(labels.codes, max(0.25, 1 - _MOST_ROWS / len(labels.codes)), seed=seed)
    held = np.random.default_rng(seed).permutation(held)[:_MOST_ROWS]
    tree = DecisionTreeClassifier(min_samples_leaf=2, max_depth=30)
    predicted = fit_model(tree, Dataset.of(take_rows(X, kept), labels.codes[kept]), seed=seed).predict(
        take_rows(X, held)
    )
    codes = range(len(labels.classes))
    return np.array([score_predictions(labels.codes[held], predicted, code)["f1"] for code in codes])
