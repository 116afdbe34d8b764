import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

from tests import naive
from tests.problems import random_problem, refit_errors
from timberguard import InputError, TreeClassifier, annotate, flip_effects


@pytest.mark.parametrize("seed", range(12))
def test_effects_equal_refits_with_the_worst_target(seed):
    problem = random_problem(seed)
    y, loss = problem.y, refit_errors(problem, problem.y)
    effects = flip_effects(problem.model, problem.X, y, validation=(problem.X_val, problem.y_val))
    for row, effect in effects.iterrows():
        changes = {
            target: refit_errors(problem, y, row, target) - loss for target in sorted(set(y) - {y[row]})
        }
        assert (effect["loss_change"], effect["target"]) == (
            max(changes.values()),
            max(changes, key=changes.get),
        )


def test_effects_keep_the_index_and_the_labels():
    X = pd.DataFrame({"size": [1, 2, 3, 4]}, index=list("wxyz"))
    y = ["ham", "ham", "spam", "spam"]
    effects = flip_effects(TreeClassifier(), X, y, validation=(X, y))
    assert effects["target"].to_dict() == {"w": "spam", "x": "spam", "y": "ham", "z": "ham"}
    assert effects["loss_change"].tolist() == [1, 1, 1, 1]


def test_a_stand_in_is_never_silent():
    _, X, y, *_ = random_problem(1)
    with pytest.warns(UserWarning, match="stand-in"):
        assert "RandomForestClassifier" in flip_effects(RandomForestClassifier(2), X, y).attrs["note"]


@pytest.mark.parametrize("seed", range(25))
def test_stable_rows_are_those_whose_flip_keeps_the_split(seed):
    model, X, y, *_ = random_problem(seed)
    options = model.set_params(n_estimators=1, bootstrap=False, max_samples=None).get_params()
    annotation = annotate(model, X, y, target=0)
    keys = {0: int(np.random.default_rng([seed, 0]).integers(2**64, dtype=np.uint64))}
    first_unstable = {}
    for number, node in annotation.nodes.iterrows():
        stable = list(node["rows"])
        if node["left"] != -1:
            keys[node["left"]], keys[node["right"]] = (naive.splitmix(keys[number], side) for side in (0, 1))

            def split_after(flipped, node=node, key=keys[number]):
                rows = [(X[row].tolist(), 0 if row == flipped else y[row], 1) for row in node["rows"]]
                return naive.best_split(rows, key, options) if len(naive.class_weights(rows)) > 1 else None

            stable = [row for row in stable if split_after(row) == split_after(None)]
        assert list(node["stable"]) == stable
        for row in set(node["rows"]) - set(stable if node["left"] != -1 else []):
            first_unstable.setdefault(row, (number, len(node["rows"]) / len(y)))
    assert list(annotation.rows.itertuples(index=False)) == [first_unstable[row] for row in range(len(y))]


def test_annotating_three_classes_needs_a_target():
    with pytest.raises(InputError, match="name the target"):
        annotate(TreeClassifier(), [[0], [1], [2]], [0, 1, 2])
