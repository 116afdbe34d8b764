import numpy as np
import pytest

from timberguard import TreeClassifier
from timberguard.engine.costs import NO_FLIP, Flip, split_cost
from timberguard.engine.jit import kernel
from timberguard.engine.learner import xlogx_table


def test_figure_3_of_the_timber_paper():
    negative, positive = 0, 1
    left, node = np.array([1, 4]), np.array([5, 6])
    (learner,) = TreeClassifier(criterion="entropy").learners(np.zeros((11, 1)), np.zeros(11, int), 2, seed=0)
    cost = kernel(lambda learner, left, node, flip, on_left: split_cost(learner, left, node, flip, on_left))

    def gain(flip, on_left):
        return round(
            (cost(learner, node, node, flip, True) - cost(learner, left, node, flip, on_left)) / 11, 2
        )

    assert gain(NO_FLIP, True) == 0.16
    flips = Flip(positive, negative, 1), Flip(negative, positive, 1)
    assert [gain(flip, on_left) for on_left in (True, False) for flip in flips] == [0.05, 0.44, 0.31, 0.07]


@pytest.mark.parametrize("largest", [2, 100, 5_000, 250_000, 2**22])
def test_the_entropy_table_is_accurate_and_strictly_convex(largest):
    table, counts = xlogx_table(largest), np.arange(1, largest + 1)
    np.testing.assert_allclose(table[1:], counts * np.log2(counts), rtol=1e-7)
    assert (np.diff(table, 2) > 0).all()


def test_true_entropy_ties_stay_tied():
    table = xlogx_table(1000)

    def cost(one, other):
        return table[one + other] - table[one] - table[other]

    assert cost(3, 6) + cost(7, 14) == cost(10, 20)
