"""What label a row should have, as some of the sample's rows would have it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timberguard.guarding.judging.sample import Sample
from timberguard.labels.evidence.other_rows import softened
from timberguard.labels.model.noise import Crowd, fit_noise
from timberguard.labels.predictions.calibration import fit_blend
from timberguard.models.fitting import fit_model

_MANY_ROWS = 30_000
"""From this size on, two folds serve instead of three."""


class Expected(NamedTuple):
    crowd: Crowd
    """From the label model, with the user's model as a further view."""
    own: np.ndarray
    """(rows, classes): the chance of each label from the user's model alone, calibrated."""


def expected_by(sample: Sample, model: Any, teaching: NDArray[np.bool_]) -> Expected:
    """No row is predicted by a fit that saw it."""
    labels = sample.labels
    own = (np.log(_out_of_fold(sample, model, teaching) + 1e-3)[None] / 2).astype(np.float32)
    views = np.concatenate([labels.without(~teaching).views[:, labels.point], own])
    counts = (np.eye(len(labels.allowed))[labels.codes] * labels.weights[:, None])[teaching]
    noise = fit_noise(views[:, teaching], counts)
    calibrated = fit_blend(own[:, teaching], counts).probabilities(own)
    return Expected(Crowd(noise.blend.probabilities(views), noise.rates), softened(calibrated))


def folds_of(sample: Sample) -> NDArray[np.intp]:
    """Copies of a row stay together, and so do the rows of a group. The points are in random order."""
    point, groups = pd.Series(sample.labels.point), sample.data.groups
    if groups is not None:
        point = point.groupby(groups).transform("min").fillna(point)
    return point.to_numpy(int) % (3 if len(point) < _MANY_ROWS else 2)


def _out_of_fold(sample: Sample, model: Any, teaching: NDArray[np.bool_]) -> np.ndarray:
    data, folds = sample.data, folds_of(sample)
    chances = np.full((len(data), len(data.classes)), 1 / len(data.classes))
    for fold in np.unique(folds):
        if (training := teaching & (folds != fold)).any():
            fitted = fit_model(model, data.take(training), seed=sample.seed)
            chances[folds == fold] = fitted.probabilities(data.take(folds == fold).X)
    return chances
