import numpy as np
import pytest
from scipy.special import expit, logit

from timberguard.labels.answers.process import fit_process


@pytest.mark.parametrize("error_rate", [1e-9, 0.1])
def test_the_process_matches_sampling(error_rate):
    covariance = np.array([[20.0, 12, 2], [12, 20, 5], [2, 5, 20]])
    means, signs = np.array([-3.0, -1, 1]), np.array([1, 1, -1])
    samples = np.random.default_rng(0).multivariate_normal(means, covariance, 100_000)
    likelihoods = error_rate + (1 - 2 * error_rate) * expit(signs * samples)
    weights, without_first = likelihoods.prod(axis=1), likelihoods[:, 1:].prod(axis=1)
    fit = fit_process(covariance, means, -signs * logit(error_rate))
    assert means + covariance @ fit.weights == pytest.approx(weights @ samples / weights.sum(), abs=0.2)
    variances = np.diag(covariance) - np.square(covariance @ fit.whitening).sum(axis=1)
    assert variances == pytest.approx(np.cov(samples.T, aweights=weights).diagonal(), rel=0.15)
    chance = np.average(expit(samples[:, 0]), weights=without_first)
    assert expit(fit.left_out[0]) == pytest.approx(chance, abs=0.02)
