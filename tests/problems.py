"""Small random problems that are full of ties, duplicates, gaps and constant columns."""

from typing import NamedTuple

import numpy as np

from timberguard import ForestClassifier


class RandomProblem(NamedTuple):
    model: ForestClassifier
    X: np.ndarray
    y: np.ndarray
    X_val: np.ndarray
    y_val: np.ndarray


def random_problem(seed, most_rows=40):
    random = np.random.default_rng(seed)
    pick = lambda *options: options[random.integers(len(options))]  # noqa: E731
    n_classes, n_features = pick(2, 2, 2, 3, 4), pick(1, 2, 3, 6)
    n_rows, n_val = random.integers(n_classes, most_rows), random.integers(1, most_rows)

    X = random.integers(pick(2, 4, 12, 10_000), size=(n_rows + n_val, n_features)) / 4
    signal = (X[:, 0] > np.median(X[:, 0])) + (X[:, -1] > np.median(X[:, -1])) * (n_classes - 2)
    y = np.where(random.random(len(X)) < pick(0, 0.1, 1), random.integers(n_classes, size=len(X)), signal)
    y[:n_classes] = range(n_classes)
    X[random.random(X.shape) < pick(0, 0, 0.1, 0.5)] = np.nan
    X[:, random.random(n_features) < 0.15] = pick(1.0, np.nan)
    copies = random.random(len(X)) < pick(0, 0.3)
    X[copies] = X[random.integers(len(X), size=copies.sum())]

    bootstrap = pick(False, True)
    model = ForestClassifier(
        n_estimators=pick(1, 2, 5),
        criterion=pick("gini", "entropy"),
        max_depth=pick(None, None, 1, 3, 6),
        min_samples_split=pick(2, 2, 5),
        min_samples_leaf=pick(1, 1, 2, 4),
        max_features=int(random.integers(1, n_features + 1)),
        bootstrap=bootstrap,
        max_samples=pick(None, int(n_rows // 2), int(2 * n_rows)) if bootstrap else None,
        voting=pick("soft", "soft", "hard"),
        random_state=seed,
    )
    if pick(False, False, True):
        return RandomProblem(model, X[:n_rows], y[:n_rows], X[:n_rows], y[:n_rows])
    return RandomProblem(model, X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])


def refit_errors(problem, y, row=None, target=None):
    """The validation errors of a fresh fit on these labels, with one more flip if given."""
    labels = y.copy()
    if row is not None:
        labels[row] = target
    predicted = problem.model.fit(problem.X, labels).predict(problem.X_val)
    return int((predicted != problem.y_val).sum())
