"""Greedy and the round loop, against a plain refitting loop."""

from contextlib import nullcontext

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

from timberguard import InputError, Threat
from timberguard.attacks import ClassRecall, Greedy
from timberguard.attacks.timber.rounds import RoundAttack, Scorer
from timberguard.geometry.blending import blended_rows

TREE = DecisionTreeClassifier(max_depth=2, max_features=1, random_state=3)


def data(seed, n_classes=2):
    rng = np.random.default_rng(seed)
    y = np.arange(18) % n_classes
    return rng.integers(4, size=(18, 2)) + y[:, None], y


def plain_loop(X, y, validation, budget, *, early_stopping=False, source=None):
    def loss(labels):
        return int((clone(TREE).fit(X, labels).predict(validation[0]) != validation[1]).sum())

    labels, flips = y.copy(), []
    for _ in range(budget):
        current, best = loss(labels), None
        for row in np.flatnonzero((labels == y) & ((y == source) | (source is None))):
            options = [
                (row, new, loss(np.where(np.arange(len(y)) == row, new, labels))) for new in set(y) - {y[row]}
            ]
            flip = max(options, key=lambda option: (option[2], -option[1]))
            best = flip if best is None or flip[2] > best[2] else best
            if early_stopping and flip[2] > current:
                break
        flips.append(best)
        labels[best[0]] = best[1]
    return flips


def flips_of(poisoning):
    return list(zip(poisoning.rows, poisoning.targets, poisoning.losses, strict=True))


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize(
    ("seed", "n_classes", "source"), [(0, 2, 1), (1, 2, None), (2, 3, 0), (3, 4, 2), (4, 3, None)]
)
def test_equals_the_plain_loop(seed, n_classes, source, early_stopping):
    (X, y), validation = data(seed, n_classes), data(seed + 10, n_classes)
    poisoning = Greedy(early_stopping).run(TREE, X, y, Threat(3, source), validation)
    assert flips_of(poisoning) == plain_loop(
        X, y, validation, 3, early_stopping=early_stopping, source=source
    )


def test_counts_the_loss_on_blended_rows_unless_told_otherwise():
    X, y = data(0)
    for attack, rows in [(Greedy(), blended_rows(X, y, TREE.random_state)), (Greedy(loss_on="train"), X)]:
        assert flips_of(attack.run(TREE, X, y, Threat(2, 1))) == plain_loop(X, y, (rows, y), 2, source=1)


def test_a_recall_goal_counts_only_that_class():
    X, y = data(1)
    poisoning = Greedy(loss_on="train").run(TREE, X, y, Threat(3), goal=ClassRecall(0))
    assert flips_of(poisoning) == plain_loop(X, y, (X[y == 0], y[y == 0]), 3)


def test_two_processes_give_the_same_flips():
    one, two = (Greedy(True, n_jobs=jobs).run(TREE, *data(2, 3), Threat(3)) for jobs in (1, 2))
    assert flips_of(one) == flips_of(two)


def test_ctrl_c_returns_the_flips_so_far():
    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    cut = Greedy().run(TREE, *data(0), Threat(3, 1), progress=interrupt)
    assert cut.interrupted and not cut.complete
    assert flips_of(cut) == flips_of(Greedy().run(TREE, *data(0), Threat(2, 1)))


def test_a_time_limit_returns_the_flips_so_far(monkeypatch):
    rounds = [0]
    monkeypatch.setattr("timberguard.attacks.timber.rounds.time.monotonic", lambda: 10 * rounds[-1])
    cut = Greedy(time_limit=15).run(
        TREE, *data(0), Threat(5, 1), progress=lambda done, _: rounds.append(done)
    )
    assert (len(cut.rows), cut.complete, cut.interrupted) == (2, False, False)


@pytest.mark.parametrize("chunk", [1, 4, None])
def test_early_stopping_follows_the_scores_in_any_chunks(chunk):
    class Fixed(Scorer):
        """Odd rows raise the loss, most with the highest target. Later rows have lower scores."""

        loss = clean_loss = 0

        def losses(self, rows, targets):
            return self.loss + rows % 2 * (1 + targets)

        def commit(self, row, target):
            self.loss += 1 + target

        def scores(self, rows):
            return -rows / (1 + self.loss)

        def chunk_size(self, tried, early_stopping):
            return chunk or 1_000

    class Scripted(RoundAttack):
        record_scores = True

        def _scorer(self, problem, evaluation):
            return nullcontext(Fixed())

    poisoning = Scripted(True).run(TREE, *data(0, 3), Threat(2))
    assert flips_of(poisoning) == [(17, 1, 2), (15, 2, 5)]
    np.testing.assert_allclose(poisoning.scores, -np.arange(18) * (1 + 1 / 3) / 2)


@pytest.mark.parametrize("setting", [{"loss_on": "test"}, {"time_limit": -1}, {"n_jobs": 0}])
def test_bad_settings_are_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Greedy(**setting).run(TREE, *data(0), Threat(1))
