import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, make_blobs
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from timberguard import InputError, Threat
from timberguard.attacks import ChosenRows, ClassRecall, LeafKernel, Random
from timberguard.attacks.goals import WorseScore
from timberguard.attacks.leaf_kernel import sample as kernel_sample
from timberguard.attacks.leaf_kernel import trees as kernel
from timberguard.attacks.leaf_kernel.selection import Selection
from timberguard.attacks.problem import pose
from timberguard.data import Dataset
from timberguard.threat import Flips
from timberguard.trees.forest import ForestClassifier

FOREST = RandomForestClassifier(10, max_depth=7, bootstrap=False, random_state=0)
X, X_TEST, y, Y_TEST = train_test_split(*load_breast_cancer(return_X_y=True), test_size=0.4, random_state=0)


def refit(rows, labels, seed):
    return ForestClassifier(20, max_depth=7, bootstrap=False, random_state=seed).fit(rows, labels)


def accuracy_after(poisoning):
    return np.mean([refit(*poisoning.apply(X, y), seed).score(X_TEST, Y_TEST) for seed in (1, 2, 3)])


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
    assert clone(FOREST).fit(X, poisoning.labels).predict(goal.X).tolist() == [0, 0]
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
    with pytest.raises(InputError, match="refits"):
        LeafKernel(refits=-1).run(FOREST, X, y, Threat(1))


def test_a_series_spends_each_budget_and_without_refits_never_fits_the_victim(monkeypatch):
    monkeypatch.setattr(RandomForestClassifier, "fit", None)
    attack, data = LeafKernel(refits=0, random_state=0), Dataset.of(X, y)
    series = attack.run_series(FOREST, data, Threat(1, source=1), [50, 5, 0, 25])
    assert [len(each) for each in series] == [50, 5, 0, 25]
    assert accuracy_after(series[0]) < accuracy_after(series[3]) < accuracy_after(series[2]) - 0.03
    assert accuracy_after(series[0]) < accuracy_after(attack.run_on(FOREST, data, Threat(50, 1))) + 0.03


@pytest.mark.parametrize("validation", [None, Dataset.of(X_TEST, Y_TEST)])
def test_refits_choose_the_flips_that_harm_the_victim(validation):
    problem = pose(FOREST, Dataset.of(X, y), Threat(60, source=1), seed=0, validation=validation)
    by_size = problem.eligible[np.argsort(X[problem.eligible, 20])]
    weak, strong = (Flips(rows, np.zeros(len(rows), int)) for rows in (by_size[::40], by_size[-60:]))
    selection = Selection(problem, 3)
    assert selection.select([weak, weak.first(2), strong], [weak.first(1)]) is strong
    assert selection.select([weak], [weak.first(1), strong]) is strong


def test_added_rows_do_far_more_damage_than_random_ones():
    threat = Threat(100, source=1, action="add")
    ours, random = (kind(random_state=0).run(FOREST, X, y, threat) for kind in (LeafKernel, Random))
    assert len(ours.apply(X, y)[1]) == len(y) + 100
    assert accuracy_after(ours) < accuracy_after(random) - 0.03


@pytest.mark.parametrize("name", ["pr_auc", "log_loss"])
def test_aims_at_metrics_of_probabilities(name):
    def harm(kind):
        poisoning = kind(random_state=0).run(FOREST, X, y, Threat(0.1, 0), goal=WorseScore(name, 0))
        chances = refit(X, poisoning.labels, 1).predict_proba(X_TEST).clip(0.01, 0.99)
        if name == "log_loss":
            return log_loss(Y_TEST, chances)
        return -average_precision_score(Y_TEST == 0, chances[:, 0])

    assert harm(LeafKernel) > harm(Random) + 0.02


@pytest.mark.parametrize("action", ["flip", "add"])
def test_flips_found_in_a_sample_extend_to_all_rows(monkeypatch, action):
    monkeypatch.setattr(kernel_sample, "USUAL_ROWS", 600)
    monkeypatch.setattr(kernel_sample, "_FEWEST_OF_A_KIND", 50)
    points = np.random.default_rng(0).random((7000, 2))
    labels, victim = (points[:, 0] > 0.5) * 1, ForestClassifier(10, min_samples_leaf=10, random_state=0)
    threat = Threat(500, source=1, reachable=np.arange(5000) % 10 > 0, action=action)
    poisoning = LeafKernel(random_state=0).run(victim, points[:5000], labels[:5000], threat)
    victim.fit(*poisoning.apply(points[:5000], labels[:5000]))
    assert len(poisoning) == 500
    assert 1 - victim.score(points[5000:], labels[5000:]) > (0.08 if action == "flip" else 0.04)


def test_flips_to_a_heavily_weighted_class_are_spread_over_a_large_table(monkeypatch):
    monkeypatch.setattr(kernel_sample, "USUAL_ROWS", 500)
    monkeypatch.setattr(kernel_sample, "_FEWEST_OF_A_KIND", 50)
    points = np.random.default_rng(0).random((10_000, 2))
    labels, errors = (points[:, 0] > 0.8) * 1, []
    victim = DecisionTreeClassifier(min_samples_leaf=100, class_weight={1: 50}, random_state=0)
    for attack in LeafKernel(refits=0, random_state=0), Random(0):
        poisoning = attack.run(victim, points, labels, Threat(300, source=0))
        errors.append(1 - victim.fit(points, poisoning.labels).score(points, labels))
    assert errors[0] > 0.8 * errors[1] > 0.3


def test_sparse_rows_are_attacked_through_their_telling_columns():
    noise = sparse.random_array((len(X) + len(X_TEST), 200_000), density=1e-4, rng=0)
    rows = sparse.hstack([noise, sparse.csr_array(np.r_[X, X_TEST] > np.median(X, axis=0))], format="csr")
    view = kernel.FeatureView(pose(FOREST, Dataset.of(rows[: len(X)], y), Threat(1), seed=0))
    assert len(view.columns) <= kernel.MOST_SPARSE_COLUMNS and (view.columns >= 200_000).sum() == 30
    tree, errors = DecisionTreeClassifier(max_depth=3, random_state=0), []
    for kind in LeafKernel, Random:
        poisoning = kind(random_state=0).run(tree, rows[: len(X)], y, Threat(50, source=1))
        errors.append(1 - tree.fit(rows[: len(X)], poisoning.labels).score(rows[len(X) :], Y_TEST))
    assert errors[0] > errors[1] + 0.03
