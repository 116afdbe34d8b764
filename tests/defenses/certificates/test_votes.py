from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import OptimizeResult

from timberguard.defenses.certificates import collective
from timberguard.defenses.certificates.votes import VoteProver


def random_vote(seed, n_rows=30, n_members=8):
    rng = np.random.default_rng(seed)
    n_classes = 2 + seed % 3
    truth = rng.integers(0, n_classes, n_rows)
    noise = rng.integers(0, n_classes, (n_rows, n_members))
    votes = np.where(rng.random(noise.shape) < 0.6, truth[:, None], noise)
    functions = np.arange(n_members) // rng.choice([n_members, n_members // 2 + 1])
    return VoteProver(votes, functions, rng.random(n_members) < 0.85, n_classes, most=100), truth


def survivors(prover, budget):
    """For each choice of corrupted members: the rows whose winner stays, however those members vote."""
    classes = np.arange(prover.n_classes)
    winner = (prover.votes[:, :, None] == classes).sum(axis=1).argmax(axis=1)
    pools = [np.flatnonzero(prover.reached & (prover.functions == each)) for each in set(prover.functions)]
    for choice in product(*(combinations(pool, min(budget, len(pool))) for pool in pools)):
        stays = np.ones(len(winner), dtype=bool)
        for rival in classes:
            votes = prover.votes.copy()
            votes[:, list(sum(choice, ()))] = rival
            stays &= (votes[:, :, None] == classes).sum(axis=1).argmax(axis=1) == winner
        yield stays, winner


@pytest.mark.parametrize("most_choices", [0, 10_000], ids=["integer program", "enumeration"])
@pytest.mark.parametrize("seed", range(18))
def test_bounds_equal_the_worst_choice_of_members(monkeypatch, seed, most_choices):
    monkeypatch.setattr(collective, "_MOST_CHOICES", most_choices)
    prover, truth = random_vote(seed)
    floors = prover.floors(truth, np.ones(prover.n_classes), [0, 1, 2, 3], seconds=60)
    for budget, floor in enumerate(floors):
        stays, winners = map(np.array, zip(*survivors(prover, budget), strict=True))
        assert floor.value == (stays & (winners == truth)).sum(axis=1).min()
        np.testing.assert_array_equal(prover.radii >= budget, stays.all(axis=0))


@pytest.mark.parametrize(("dual_bound", "lost"), [(-7.4, 7), (None, None), (-np.inf, None)])
def test_a_time_out_uses_the_dual_bound_and_not_the_best_attack(monkeypatch, dual_bound, lost):
    prover, truth = random_vote(0, n_rows=100)
    monkeypatch.setattr(collective, "_MOST_CHOICES", 0)
    stopped = OptimizeResult(status=1, fun=-1.0, mip_dual_bound=dual_bound)
    monkeypatch.setattr(collective, "milp", lambda *_, **__: stopped)
    clean, attacked = prover.floors(truth, np.ones(2), [0, 2], seconds=1)
    row_by_row = prover.floors(truth, np.ones(2), [2], seconds=0)[0]
    assert row_by_row.method == "row by row"
    assert attacked.value == (row_by_row.value if lost is None else clean.value - lost)


def test_a_real_time_out_stays_below_the_optimum(monkeypatch):
    prover, truth = random_vote(0, n_rows=400, n_members=14)
    (optimum,) = prover.floors(truth, np.ones(2), [2], seconds=0)
    monkeypatch.setattr(collective, "_MOST_CHOICES", 0)
    for seconds in (1e-4, 0.01, 0.1):
        assert prover.floors(truth, np.ones(2), [2], seconds)[0].value <= optimum.value
