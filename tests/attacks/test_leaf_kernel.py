import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, make_blobs
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from timberguard.evaluation.scores import refit_scores, summarize

from timberguard import InputError, Threat
from timberguard.attacks import ChosenRows, ClassRecall, LeafKernel, Random
from timberguard.attacks.kernel import Grower, Kernel
from timberguard.attacks.kernel_search import slope
from timberguard.attacks.problem import pose
from timberguard.data import Dataset

FOREST = RandomForestClassifier(10, max_depth=7, bootstrap=False, random_state=0)
X, X_TEST, y, Y_TEST = train_test_split(*load_breast_cancer(return_X_y=True), test_size=0.4, random_state=0)


def accuracy_after(poisoning):
    return summarize(refit_scores(FOREST, X, poisoning.labels, (X_TEST, Y_TEST), seeds=[1, 2, 3]))["accuracy"]


@pytest.mark.parametrize("source", [0, 1, None])
def test_does_far_more_damage_than_random_flips_under_unseen_seeds(source):
    ours, random = (
        kind(random_state=0).run(FOREST, X, y, Threat(0.1, source)) for kind in (LeafKernel, Random)
    )
    assert accuracy_after(ours) < accuracy_after(random) - 0.03


def test_threads_give_the_same_flips():
    one, two = (LeafKernel(n_steps=6, n_jobs=n, random_state=0).run(FOREST, X, y, Threat(20)) for n in (1, 2))
    assert one.rows.tolist() == two.rows.tolist()


def test_a_recall_goal_picks_that_class_among_several():
    points, labels = make_blobs(150, centers=3, random_state=0)
    poisoning = LeafKernel(n_steps=20, random_state=0).run(
        FOREST, points, labels, Threat(10), goal=ClassRecall(2)
    )
    assert set(poisoning.sources) == {2}


def test_looks_at_what_a_pipeline_passes_on():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((200, 30))).add_prefix("noise").assign(x=np.arange(200.0))
    model = make_pipeline(
        make_column_transformer(("passthrough", ["x"])), DecisionTreeClassifier(random_state=0)
    )
    goal = ChosenRows(frame.iloc[[150]].assign(x=150.2))
    poisoning = LeafKernel(random_state=0).run(model, frame, frame["x"] > 99, Threat(40, True), goal=goal)
    assert poisoning.success and poisoning.rows.tolist() == [150]


def test_chosen_rows_hold_under_several_seeds_and_need_no_flip_if_already_won():
    goal = ChosenRows(X_TEST[Y_TEST == 1][:2], refits=3)
    poisoning = LeafKernel(random_state=0).run(FOREST, X, y, Threat(60, source=1), goal=goal)
    assert poisoning.success and 0 < len(poisoning.rows) < 60
    assert refit_scores(FOREST, X, poisoning.labels, (goal.X, [0, 0]), seeds=[None])[0]["accuracy"] == 1
    again = LeafKernel(random_state=0).run(FOREST, X, poisoning.labels, Threat(60, source=1), goal=goal)
    assert again.success and len(again.rows) == 0


def test_ctrl_c_returns_the_flips_so_far():
    def interrupt(done, total):
        if done == 3:
            raise KeyboardInterrupt

    cut = LeafKernel(random_state=0).run(FOREST, X, y, Threat(30, 1), progress=interrupt)
    assert cut.interrupted and not cut.complete and 0 < len(cut.rows) < 30


def test_bad_settings_are_refused():
    with pytest.raises(InputError, match="n_steps"):
        LeafKernel(n_steps=0).run(FOREST, X, y, Threat(1))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_votes_are_out_of_bag_leaf_means_and_the_gradient_is_their_transpose(n_classes):
    points, codes = make_blobs(40, centers=n_classes, cluster_std=4, random_state=0)
    problem = pose(DecisionTreeClassifier(max_depth=2), Dataset.of(points, codes), Threat(1), seed=0)
    kernel = Kernel(1, n_classes)
    kernel.add(batch := Grower(problem, [], 0, map).grow(codes, 30, 0.5))
    votes = kernel.votes(codes)

    mates, readers = batch.mates.toarray() > 0, batch.readers.toarray() > 0
    assert not (readers & mates.T).any()
    for row in range(len(codes)):
        means = [np.eye(n_classes)[codes[mates[leaf]]].mean(axis=0) for leaf in np.flatnonzero(readers[row])]
        np.testing.assert_allclose(votes[:, row], np.mean(means, axis=0), atol=1e-5)

    direction = np.random.default_rng(0).normal(size=votes.shape)
    gradient = kernel.gradient(direction) * kernel.trees_per_mate
    for row, old in enumerate(codes):
        new = (old + 1) % n_classes
        change = (direction * (kernel.votes(problem.coding.flipped([row], [new])) - votes)).sum()
        assert gradient[new, row] - gradient[old, row] == pytest.approx(change, abs=1e-4)


def test_the_slope_is_that_of_the_smooth_loss():
    votes, cost, width = np.array([[0.5], [0.3], [0.2]]), np.array([[0.0], [3.0], [2.0]]), 0.25

    def loss(votes):
        return np.average(cost, weights=np.exp(votes / width))

    numeric = [(loss(votes + 1e-6 * step[:, None]) - loss(votes)) / 1e-6 for step in np.eye(3)]
    np.testing.assert_allclose(slope(votes, cost, width, margin=0).ravel() / width, numeric, rtol=1e-4)
