from types import SimpleNamespace

import numpy as np
import pytest

from timberguard.labels.answers.covariance import ErrorCovariance

ROWS = np.arange(40)
APART = {
    "leaves": ROWS[None],
    "points": np.random.default_rng(0).normal(size=(40, 3)).astype(np.float32),
    "reporters": ROWS,
    "times": ROWS.astype(float),
    "scores": np.where(ROWS == 39, 8.0, 0.0),
}


def covariance_of(leaves, points, reporters, times, scores):
    predictor = SimpleNamespace(points=points, point=ROWS, forest=SimpleNamespace(leaves=leaves))
    data = SimpleNamespace(reporters=reporters, times=times)
    covariance = ErrorCovariance(SimpleNamespace(predictor=predictor, data=data))
    return covariance.between(ROWS, ROWS, scores), covariance.variances(scores)


@pytest.mark.parametrize("shared", APART)
def test_two_rows_covary_more_for_each_thing_that_they_share(shared):
    values = APART[shared].copy()
    by_row = values.T if shared == "leaves" else values
    by_row[39] = by_row[0]
    assert covariance_of(**APART | {shared: values})[0][0, 39] > covariance_of(**APART)[0][0, 39] + 0.5


def test_rows_that_share_only_their_label_covary():
    points = APART["points"] + np.float32(50) * (ROWS == 39)[:, None]
    assert covariance_of(**APART | {"points": points})[0][0, 39] > 0.5


def test_rows_of_opposite_scores_covary_negatively():
    assert covariance_of(**APART | {"scores": np.linspace(-8, 8, 40)})[0][0, 39] < 0


def test_the_variances_are_the_diagonal():
    matrix, variances = covariance_of(**APART)
    assert variances == pytest.approx(matrix.diagonal(), rel=1e-3)
