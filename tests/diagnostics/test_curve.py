import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit

from timberguard.diagnostics.scan.curve import Curve, Tally, fit_curve


def simulate(gained, lost, rows=40_000):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=rows)
    truly = rng.random(rows) < expit(5 * scores - 1)
    trusted = rng.random(rows) < 0.1
    flipped = ~trusted & (rng.random(rows) < np.where(truly, lost, gained))
    return scores, truly ^ flipped, trusted, flipped


@pytest.mark.parametrize(("gained", "lost"), [(0, 0), (0, 0.6), (0.1, 0.2)])
def test_recovers_the_flip_rates(gained, lost):
    curve = fit_curve(Tally.of(*simulate(gained, lost)[:3]))
    assert (curve.gained, curve.lost) == pytest.approx((gained, lost), abs=0.015)


def test_odds_add_up_to_the_number_of_flips():
    scores, labelled, trusted, flipped = simulate(0.1, 0.3)
    odds = fit_curve(Tally.of(scores, labelled, trusted)).flip_odds(scores[~labelled & ~trusted])
    assert (odds / (1 + odds)).sum() == pytest.approx(flipped[~labelled].sum(), rel=0.03)


def test_gradient_matches_finite_differences():
    tally, point = Tally.of(*simulate(0.1, 0.2, rows=500)[:3]), np.array([2, 0.5, 0.05, 0.3])
    numeric = approx_fprime(point, lambda values: Curve(*values).log_likelihoods(tally).sum(), 1e-5)
    assert Curve(*point).gradient(tally) == pytest.approx(numeric, rel=5e-3)
