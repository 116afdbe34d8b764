from collections import Counter

import numpy as np
import pytest

from tests.problems import random_problem, refit_errors
from timberguard import ForestClassifier, InputError
from timberguard.engine import stores
from timberguard.engine.flips import Evaluated, FlipEngine


def open_engine(problem, **options):
    classes = np.arange(problem.y.max() + 1)
    learners = problem.model.learners(problem.X, problem.y, len(classes), problem.model.random_state)
    evaluated = Evaluated(problem.X_val, problem.y_val[:, None] != classes)
    return FlipEngine(learners, evaluated, problem.y[:, None] != classes, stores.Resources(**options))


def play_against_refits(problem, engine, *, n_rounds, n_checked):
    """Commit random flips, and in every round compare some candidates, or all, with fresh fits."""
    random, y = np.random.default_rng(0), problem.y.copy()
    rows, targets = np.nonzero(y[:, None] != np.arange(y.max() + 1))
    for _ in range(min(n_rounds, len(y))):
        early = random.permutation(len(rows))[: len(rows) // 3]
        early_losses = engine.losses(rows[early], targets[early])
        losses = engine.losses(rows, targets)
        assert losses[early].tolist() == early_losses.tolist()
        assert engine.loss() == refit_errors(problem, y)
        for place in random.permutation(len(rows))[:n_checked]:
            assert losses[place] == refit_errors(problem, y, rows[place], targets[place])

        place = random.integers(len(rows))
        engine.commit(rows[place], targets[place])
        y[rows[place]] = targets[place]
        rows, targets = rows[rows != rows[place]], targets[rows != rows[place]]


@pytest.mark.parametrize("seed", range(120))
def test_every_flip_equals_a_refit(seed):
    problem = random_problem(seed, most_rows=30)
    with open_engine(problem, n_threads=1 + seed % 3) as engine:
        play_against_refits(problem, engine, n_rounds=3, n_checked=None)


@pytest.mark.parametrize("seed", range(200, 230))
def test_large_nodes_stay_exact_through_many_flips(seed):
    problem = random_problem(seed, most_rows=600)
    with open_engine(problem) as engine:
        play_against_refits(problem, engine, n_rounds=30, n_checked=4)


def test_a_tight_memory_limit_changes_nothing(monkeypatch):
    emptied = Counter()
    for name in "empty_graph", "empty_ledger":
        original = getattr(stores.Stores, name)

        def counting(*arguments, name=name, original=original):
            emptied[name] += 1
            original(*arguments)

        monkeypatch.setattr(stores.Stores, name, counting)

    for seed in range(300, 325):
        problem = random_problem(seed, most_rows=500)
        for limit in 2 ** np.arange(17, 24, 0.5):
            try:
                tight = open_engine(problem, memory_limit=int(limit), n_threads=2)
                break
            except InputError:
                continue
        y = problem.y
        rows, targets = np.nonzero(y[:, None] != np.arange(y.max() + 1))
        with tight, open_engine(problem) as roomy:
            for _ in range(min(6, len(y))):
                assert tight.losses(rows, targets).tolist() == roomy.losses(rows, targets).tolist()
                assert tight.scores(rows, targets).tolist() == roomy.scores(rows, targets).tolist()
                tight.commit(rows[-1], targets[-1])
                roomy.commit(rows[-1], targets[-1])
                rows, targets = rows[rows != rows[-1]], targets[rows != rows[-1]]
    assert emptied["empty_graph"] > 100
    assert emptied["empty_ledger"] > 100


def test_a_tree_a_thousand_levels_deep():
    X, y = np.arange(1000.0)[:, None], np.arange(1000) % 2
    problem = random_problem(0)._replace(
        model=ForestClassifier(1, bootstrap=False, random_state=0), X=X, y=y, X_val=X[::7] + 0.2, y_val=y[::7]
    )
    with open_engine(problem) as engine:
        rows = np.array([0, 7, 500, 994])
        assert engine.losses(rows, 1 - y[rows]).tolist() == [
            refit_errors(problem, y, row, 1 - y[row]) for row in rows
        ]


def test_a_limit_below_the_real_trees_is_refused_at_once():
    with pytest.raises(InputError, match="memory limit of at least"):
        open_engine(random_problem(0), memory_limit=10_000)
