"""What the two papers share: their data sets, from CSV files or from OpenML, and their scores."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import fetch_openml, load_breast_cancer
from sklearn.model_selection import train_test_split

from timberguard.data import Dataset
from timberguard.errors import InputError, unknown
from timberguard.scoring.metrics import STANDARD, Predictions

PAPER_SETS = ("musk2", "wine", "spambase", "breast")
ATTACKED_CLASS = 1
"""Musk, red wine, spam and benign: the class whose labels both papers flip."""

TABLE_IV = {"musk2": (7, 20), "wine": (14, 9), "spambase": (15, 20), "breast": (14, 7)}
"""The number of trees and the depth that the Timber paper's grid search chose."""

_OPENML_IDS = {"musk2": 1116, "spambase": 44, "red wine": 44972, "white wine": 44971}


class PaperSplit(NamedTuple):
    """Training and test rows, in the order of `train_test_split`."""

    X_train: Any
    X_test: Any
    y_train: np.ndarray
    y_test: np.ndarray


def load_dataset(name: str, data_dir: str | Path | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Features and 0/1 labels of one of `PAPER_SETS`.

    `data_dir` holds NAME.csv, with a header and the label last. Without it, scikit-learn downloads
    the set from OpenML and caches it. Breast comes with scikit-learn.
    """
    if name not in PAPER_SETS:
        raise unknown("data set", name, PAPER_SETS)
    if name == "breast":
        return load_breast_cancer(return_X_y=True)
    X, y = _download(name) if data_dir is None else read_labelled_csv(Path(data_dir) / f"{name}.csv")
    try:
        features, labels = X.to_numpy(np.float64), y.to_numpy(np.float64)
    except ValueError as error:
        raise InputError(f"The {name} data must be numeric: {error}.") from error
    if set(labels) != {0, 1}:
        raise InputError(f"The last column of the {name} data must hold the labels 0 and 1.")
    return np.ascontiguousarray(features), labels.astype(np.int64)


def read_labelled_csv(path: Path) -> tuple[pd.DataFrame, pd.Series]:
    """A plain CSV file with a header and the label last."""
    try:
        table = pd.read_csv(path, na_values="?")
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {str(error).strip()}") from error
    return table.iloc[:, :-1], table.iloc[:, -1]


def paper_split(X: Any, y: np.ndarray, seed: int) -> PaperSplit:
    """The papers' stratified 80/20 split."""
    return PaperSplit(*train_test_split(X, y, test_size=0.2, stratify=y, random_state=seed))


def paper_scores(y_true: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Accuracy, and the F1, precision and recall of the attacked class. The labels are 0 and 1."""
    answers = Predictions(Dataset.of(y_true[:, None], y_true), np.asarray(predicted, dtype=np.intp))
    return {metric.name: metric.score(answers, ATTACKED_CLASS) for metric in STANDARD}


def forest_parameters(name: str) -> dict[str, Any]:
    """The Timber paper's forest for a data set, for scikit-learn's forest class or ours."""
    n_estimators, max_depth = TABLE_IV[name]
    return {
        "n_estimators": n_estimators,
        "max_depth": max_depth,
        "criterion": "entropy",
        "bootstrap": False,
        "max_features": "sqrt",
    }


def _download(name: str) -> tuple[pd.DataFrame, pd.Series]:
    if name == "wine":
        # OpenML keeps the colours apart, and the colour is the label here.
        red, white = _fetch("red wine")[0].to_numpy(), _fetch("white wine")[0].to_numpy()
        return pd.DataFrame(np.vstack([red, white])), pd.Series(np.repeat([1, 0], [len(red), len(white)]))
    X, y = _fetch(name)
    # Musk2 names each molecule, which gives its label away.
    return X.drop(columns=["ID", "molecule_name", "conformation_name"], errors="ignore"), y


def _fetch(name: str) -> tuple[pd.DataFrame, pd.Series]:
    try:
        return fetch_openml(data_id=_OPENML_IDS[name], as_frame=True, return_X_y=True, n_retries=1)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot download {name} from OpenML ({error}). Give a folder of CSV files with --data-dir."
        ) from error
