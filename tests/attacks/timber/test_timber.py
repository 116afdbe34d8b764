import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from tests.problems import random_problem, refit_errors
from timberguard import ForestClassifier, Threat, TreeClassifier, annotate
from timberguard.attacks import Greedy, Timber
from timberguard.trees.stand_in import closest_forest


@pytest.mark.parametrize("seed", range(30))
def test_timber_flips_what_greedy_flips(seed):
    model, X, y, X_val, y_val = random_problem(seed, most_rows=25)
    threat = Threat(budget=min(4, int((y == 1).sum())), source=1) if seed % 2 else Threat(budget=2)
    validation = (X_val, y_val) if seed % 3 else None
    timber = Timber(n_jobs=1 + seed % 4).run(model, X, y, threat, validation)
    greedy = Greedy().run(model, X, y, threat, validation)
    assert timber.to_frame().equals(greedy.to_frame())
    assert (timber.clean_loss, timber.note) == (greedy.clean_loss, None)


def test_the_attack_follows_a_fitted_model_s_seed_or_generator():
    _, X, y, *_ = random_problem(0)
    fitted = ForestClassifier(2).fit(X, y)
    assert Timber().run(fitted, X, y, Threat(1)).seed == fitted.seed_
    unfitted = ForestClassifier(2, random_state=np.random.RandomState(0))
    assert Timber().run(unfitted, X, y, Threat(1)).seed == unfitted.fit(X, y).seed_


def scores_by_annotation(problem, y, over_trees):
    trees = range(problem.model.n_estimators)
    scores = [annotate(problem.model, problem.X, y, tree=tree, target=0).rows["score"] for tree in trees]
    return getattr(np, over_trees)(scores, axis=0).round(12)


@pytest.mark.parametrize("over_trees", ["mean", "max"])
@pytest.mark.parametrize("seed", range(8))
def test_tes_equals_a_refitting_loop_in_score_order(seed, over_trees):
    problem = random_problem(seed, most_rows=150)
    y, expected = problem.y.copy(), []
    for _ in range(min(4, (y == 1).sum() - 1)):
        rows, loss = np.flatnonzero(y == 1), refit_errors(problem, y)
        in_order = rows[np.argsort(scores_by_annotation(problem, y, over_trees)[rows], kind="stable")]
        row = next((row for row in in_order if refit_errors(problem, y, row, 0) > loss), None)
        expected.append(max(rows, key=lambda row: refit_errors(problem, y, row, 0)) if row is None else row)
        y[expected[-1]] = 0

    tes = Timber(early_stopping=True, score=over_trees, n_jobs=1 + seed % 2)
    threat = Threat(len(expected), source=1, target=0)
    assert tes.run(problem.model, problem.X, problem.y, threat, problem[3:]).rows.tolist() == expected


def test_recorded_scores_are_the_mean_over_the_rounds():
    X, y = load_breast_cancer(return_X_y=True)
    model = TreeClassifier(max_depth=4, random_state=0)
    poisoning = Timber(record_scores=True).run(model, X, y, Threat(3, source=1))
    rounds = [annotate(model, X, poisoning.labels_at(done)).rows["score"] for done in range(3)]
    np.testing.assert_allclose(poisoning.scores, np.mean(rounds, axis=0))


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (RandomForestClassifier(3, class_weight="balanced"), "weights are left out"),
        (HistGradientBoostingClassifier(max_iter=2), "cannot refit HistGradientBoostingClassifier"),
        (make_pipeline(StandardScaler(), ForestClassifier(3)), "fitted once"),
    ],
)
def test_a_stand_in_is_named_with_its_reason(model, reason):
    X, y = load_breast_cancer(return_X_y=True)
    assert reason in Timber(random_state=0).run(model, X, y, Threat(2, source=1)).note


def test_the_closest_forest_keeps_the_shared_settings():
    forest = closest_forest(RandomForestClassifier(7, max_depth=5, bootstrap=False, ccp_alpha=0.1))
    assert forest.get_params() == ForestClassifier(7, max_depth=5, bootstrap=False).get_params()
    assert closest_forest(DecisionTreeClassifier(max_leaf_nodes=8)).max_depth == 4
