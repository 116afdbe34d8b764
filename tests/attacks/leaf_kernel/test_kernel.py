import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import make_blobs
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from timberguard import Threat
from timberguard.attacks.leaf_kernel.loss import ExpectedCost, LogLoss, RankLoss
from timberguard.attacks.leaf_kernel.trees import FeatureView, TreeGrower
from timberguard.attacks.problem import pose
from timberguard.data import Dataset
from timberguard.geometry.shared_leaves import ForestKernel


def kernel_of(model, X, y, others, n_trees, share):
    problem = pose(model, Dataset.of(X, y), Threat(1), seed=0)
    view, kernel = FeatureView(problem), ForestKernel(1, problem.n_classes)
    grower = TreeGrower(problem, view.training, [view(each) for each in others], 0, map)
    kernel.add(grower.grow(problem.codes, n_trees, share))
    return kernel, problem


@pytest.mark.parametrize(
    ("class_weight", "spam_share"), [(None, 0.25), ("balanced", 0.5), ({"spam": 9}, 0.75), ({"spam": 0}, 0)]
)
def test_class_weights_enter_a_leaf_s_vote(class_weight, spam_share):
    X, y = np.zeros((8, 1)), ["ham"] * 6 + ["spam"] * 2
    kernel, problem = kernel_of(RandomForestClassifier(class_weight=class_weight), X, y, [X[:1]], 1, share=1)
    assert kernel.votes(problem.codes)[1, -1] == pytest.approx(spam_share, abs=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_no_row_votes_on_itself_and_the_gradient_is_the_transpose_of_the_votes(n_classes):
    points, codes = make_blobs(40, centers=n_classes, cluster_std=4, random_state=0)
    kernel, problem = kernel_of(DecisionTreeClassifier(max_depth=2), points, codes, [], 30, share=0.5)
    votes = kernel.votes(codes)
    direction = np.random.default_rng(0).normal(size=votes.shape)
    gradient = kernel.gradient(direction) * kernel.trees_per_mate
    for row, old in enumerate(codes):
        new = (old + 1) % n_classes
        change = kernel.votes(problem.coding.flipped([row], [new])) - votes
        assert change.any() and not change[:, row].any()
        assert gradient[new, row] - gradient[old, row] == pytest.approx((direction * change).sum(), abs=1e-4)


def numeric_slope(loss, votes, step=1e-6):
    steps = step * np.eye(votes.size).reshape(-1, *votes.shape)
    return np.array([(loss(votes + each) - loss(votes)) / step for each in steps]).reshape(votes.shape)


def test_slopes_are_those_of_the_smooth_losses():
    votes, cost = np.array([[0.5], [0.3], [0.2]]), np.array([[0.0], [3.0], [2.0]])
    for loss, factor in [(ExpectedCost(cost), 0.25), (LogLoss(cost == 0), 1)]:
        numeric = numeric_slope(lambda votes, loss=loss: loss.by_row(votes, 0.25).sum(), votes)
        np.testing.assert_allclose(loss.slope(votes, 0.25, margin=0), factor * numeric, rtol=1e-4)


def ranked_rows():
    rng = np.random.default_rng(0)
    is_positive = rng.random(400) < 0.3
    shares = np.rint(64 * expit(rng.normal(size=400) + is_positive)) / 64
    return np.array([~is_positive, is_positive]), np.array([1 - shares, shares])


@pytest.mark.parametrize(("at_top", "metric"), [(False, roc_auc_score), (True, average_precision_score)])
def test_a_sharp_rank_loss_is_one_less_the_metric(at_top, metric):
    is_true, votes = ranked_rows()
    lost = RankLoss(is_true, [1], at_top).by_row(votes, width=0.005).sum()
    assert lost == pytest.approx(1 - metric(is_true[1], votes[1]), abs=0.01)


def test_the_rank_slope_is_that_of_the_smooth_count_of_pairs():
    is_true, votes = ranked_rows()

    def pairs(shares):
        return expit((shares[is_true[0]] - shares[is_true[1], None]) / 0.1).mean()

    slope = RankLoss(is_true, [1], at_top=False).slope(votes, width=0.2, margin=0)[1]
    np.testing.assert_allclose(slope / len(slope) / 0.1, numeric_slope(pairs, votes[1]), rtol=1e-3)
