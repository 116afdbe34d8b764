"""Whether supposed classes have the shape of real ones."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import f1_score

from timberguard.labels.model.given import GivenLabels

_MOST_POINTS = 4_000
_MOST_COLUMNS = 1_000
_CLEAR = 0.8
"""A score that a gap reaches and a mere cut does not. Of the variance of its two sides, a line explains
64% in a normal cloud, and 75% in an even one."""


def straight_cut(points: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's class under a linear fit to `truth`, and for each class whether a gap surrounds it."""
    step, n_classes = -(-len(points) // _MOST_POINTS), truth.shape[1]
    sample, sides = points[::step].astype(np.float64), truth[::step].argmax(axis=1)
    if points.shape[1] > min(len(sample) / 2, _MOST_COLUMNS):
        return truth.argmax(axis=1), np.zeros(n_classes, bool)
    centre = sample.mean(axis=0)
    sample -= centre
    solver = np.linalg.solve(sample.T @ sample + np.eye(len(centre)), sample.T)
    leverages = np.einsum("ij,ji->i", sample, solver)[:, None] + 1 / len(sample)
    for _ in range(3):
        members = np.eye(n_classes)[sides]
        mean, slopes = members.mean(axis=0), solver @ members
        left_out = (members - mean - sample @ slopes) / (1 - leverages)
        sides = (members - left_out).argmax(axis=1)
    explained = 1 - np.square(left_out).mean(axis=0) / members.var(axis=0).clip(1e-12)
    fits = points @ slopes.astype(np.float32) + (mean - centre @ slopes)
    smaller_side = (np.minimum(mean, 1 - mean) * len(sample)).clip(1)  # Few rows can leave a gap by chance.
    return fits.argmax(axis=1), explained > _CLEAR + 2 / smaller_side


def rests_on_one_column(labels: GivenLabels, classes: np.ndarray) -> np.ndarray:
    """For each class, whether its points cannot be told apart without the most telling column.

    Real classes differ in many ways. A group that one column marks out is a segment, and its mixed
    labels are what a risk factor looks like.
    """
    step, origins = -(-len(classes) // _MOST_POINTS), labels.predictor.origins
    points, classes, codes = (
        labels.predictor.points[::step],
        classes[::step],
        np.arange(labels.predictor.n_classes),
    )
    forest = ExtraTreesClassifier(30, max_features=0.3, random_state=labels.seed % 2**32)
    gains = np.bincount(origins, forest.fit(points, classes).feature_importances_)
    rest = points[:, origins != gains.argmax()]
    if rest.shape[1] == 0:
        return np.ones(len(codes), bool)
    guesses = np.empty_like(classes)
    for half in (0, 1):
        guesses[half::2] = forest.fit(rest[1 - half :: 2], classes[1 - half :: 2]).predict(rest[half::2])
    return f1_score(classes, guesses, labels=codes, average=None, zero_division=0) < _CLEAR
