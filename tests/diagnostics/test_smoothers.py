import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from timberguard.diagnostics.scan.smoothers import KernelSmoother, LeafSmoother, even_features

RNG = np.random.default_rng(0)
FEATURES = RNG.normal(size=(40, 3)).astype(np.float32)
CODES = (FEATURES[:, 0] > 0).astype(int)
TARGETS = RNG.normal(size=40).astype(np.float32)


def test_kernel_predictions_equal_refits_without_the_row():
    smoother = KernelSmoother(FEATURES, np.random.default_rng(0))
    refits = [
        [
            Ridge(penalty, fit_intercept=False)
            .fit(np.delete(smoother.basis, row, axis=0), np.delete(TARGETS, row))
            .predict(smoother.basis[[row]])[0]
            for penalty in smoother.penalties
        ]
        for row in range(len(TARGETS))
    ]
    assert_allclose(smoother.predict(TARGETS), refits, atol=1e-4)


def test_leaf_predictions_are_averages_of_other_rows():
    weights = LeafSmoother(FEATURES, CODES, np.random.default_rng(0)).predict(np.eye(40, dtype=np.float32))
    assert_allclose(weights.sum(axis=1), 1, atol=1e-5)
    assert not weights.diagonal().any()


def test_units_do_not_matter():
    frame = pd.DataFrame(FEATURES.astype(float)).assign(kind=["a", "b"] * 20)
    rescaled = frame.copy()
    rescaled[0] = frame[0] * 1e6 + 5
    assert_allclose(even_features(rescaled), even_features(frame), atol=1e-4)
