"""What every attack must do."""

import copy
import json
import pickle
import random

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from timberguard import InputError, Poisoning, Threat
from timberguard.attacks import Attack, ChosenRows, ClassF1, ClassRecall, Random, Slice, WorseScore
from timberguard.attacks.names import ATTACK_NAMES, attack_named
from timberguard.data import Dataset
from timberguard.models.fitting import fit_model
from timberguard.threat import Flips

TREE = DecisionTreeClassifier(max_depth=3, random_state=0)
aims_at_chosen_rows = pytest.mark.parametrize(
    "attack", [name for name in ATTACK_NAMES if name != "backdoor"], indirect=True
)


@pytest.fixture(params=ATTACK_NAMES)
def attack(request):
    attack = attack_named(request.param).set_params(random_state=0)
    return attack.set_params(n_steps=4) if request.param == "leaf-kernel" else attack


def numbers(n_classes=2, n_rows=24):
    y = np.arange(n_rows) % n_classes
    return np.random.default_rng(0).normal(size=(n_rows, 3)) + y[:, None], y


def messy():
    X, y = numbers(3)
    frame = pd.DataFrame(X, columns=["a", "b", "c"], index=np.arange(len(y))[::-1] * 7)
    frame = frame.assign(town=np.where(X[:, 0] > 1, "Oslo", "Lima"), constant=1, empty=np.nan)
    frame.iloc[::5, 1] = np.nan
    frame.iloc[3, 3] = None
    return frame, pd.Series(np.array(["ham", "junk", "spam"])[y], frame.index, dtype="category", name="kind")


@pytest.mark.parametrize(
    ("n_classes", "source", "target"),
    [(2, 1, None), (2, 0, None), (2, None, None), (3, 1, None), (3, 0, 2), (3, None, 1), (3, None, None)],
)
def test_keeps_to_the_budget_the_direction_and_the_reach(attack, n_classes, source, target):
    X, y = numbers(n_classes)
    reachable = np.arange(len(y)) % 8 >= 5
    poisoning = attack.run(TREE, X, y, Threat(2, source, target, reachable))
    changed = np.flatnonzero(poisoning.labels != y)
    assert sorted(poisoning.rows) == changed.tolist()
    assert len(changed) == 2 and poisoning.complete
    assert reachable[changed].all()
    assert source is None or (y[changed] == source).all()
    assert target is None or (poisoning.labels[changed] == target).all()


def test_is_repeatable_and_changes_nothing(attack):
    X, y = messy()
    model = copy.deepcopy(TREE)
    threat = Threat(2, source="spam", target="ham")

    def state():
        return pickle.dumps((model, attack, random.getstate(), np.random.get_state()))  # noqa: NPY002

    before = state()
    first, second = (attack.run(model, X, y, threat) for _ in range(2))
    assert first.rows.tolist() == second.rows.tolist()
    assert state() == before
    assert X.equals(messy()[0]) and y.equals(messy()[1])
    expected = y.copy()
    expected.iloc[first.rows] = "ham"
    pd.testing.assert_series_equal(first.labels, expected)


def test_the_recorded_seed_repeats_a_run_that_had_none(attack):
    model, (X, y) = DecisionTreeClassifier(max_features=1), numbers()
    first = attack.set_params(random_state=None).run(model, X, y, Threat(2, source=1))
    second = attack.set_params(random_state=first.seed).run(model, X, y, Threat(2, source=1))
    assert first.rows.tolist() == second.rows.tolist()


@pytest.mark.parametrize("budget", [0, 2])
def test_copes_with_tiny_constant_data(attack, budget):
    poisoning = attack.run(TREE, [[1.0], [1.0], [1.0]], ["a", "b", "b"], Threat(budget, source="b"))
    assert poisoning.labels == (["a", "a", "a"] if budget else ["a", "b", "b"])


@pytest.mark.parametrize("goal", [ClassRecall(1), ClassF1(1), WorseScore("pr_auc"), Slice("`0` > 0")])
def test_takes_a_goal_a_validation_set_and_weights(attack, goal):
    X, y = numbers()
    reports = []
    poisoning = attack.run(
        TREE,
        X,
        y,
        Threat(2, source=1),
        (X[:9] + 0.1, y[:9]),
        goal=goal,
        sample_weight=1 + y,
        progress=lambda done, total: reports.append(done / total),
    )
    assert len(poisoning.rows) == 2
    assert reports == sorted(reports) and reports[-1] == 1


@aims_at_chosen_rows
def test_chosen_rows_succeed_with_no_needless_flip(attack):
    X, y = numbers()
    chosen = X[y == 1].mean(axis=0, keepdims=True)
    poisoning = attack.run(TREE, X, y, Threat(12, source=1), goal=ChosenRows(chosen))

    def answer(rows):
        return fit_model(TREE, Dataset.of(X, np.where(np.isin(np.arange(len(y)), rows), 0, y))).predict(
            chosen
        )[0]

    assert poisoning.success and answer([]) == 1 and answer(poisoning.rows) == 0
    assert all(answer(np.delete(poisoning.rows, at)) == 1 for at in range(len(poisoning.rows)))


@aims_at_chosen_rows
def test_chosen_rows_out_of_reach_are_reported(attack):
    X = np.arange(20.0)[:, None]
    threat = Threat(1, source=1, reachable=X[:, 0] < 12)
    assert attack.run(TREE, X, (X[:, 0] >= 10) * 1, threat, goal=ChosenRows([[19.0]])).success is False


def test_adds_valid_rows_or_refuses(attack):
    X, y = messy()
    X["count"] = np.arange(len(X)) * 3
    editable = ["b", "town", "count"]
    threat = Threat(11, source="spam", target="ham", action="add", editable=editable)
    if not attack.can_add:
        with pytest.raises(InputError, match="only flips labels"):
            attack.run(TREE, X, y, threat)
        return
    before = X.copy()
    poisoning = attack.run(TREE, X, y, threat)
    X_after, y_after = poisoning.apply(X, y)
    added, copied = X_after[len(X) :], X.iloc[poisoning.rows]
    assert len(added) == 11 and X.equals(before) and X_after[: len(X)].equals(X)
    assert y_after.tolist() == y.tolist() + ["ham"] * 11 and y_after.dtype == y.dtype
    assert X_after.index.is_unique and X_after.index.equals(y_after.index)
    assert (y.iloc[poisoning.rows] == "spam").all()
    assert added.drop(columns=editable).equals(copied.drop(columns=editable).set_axis(added.index))
    assert all(added[column].isin(X[column]).all() for column in X)
    assert attack.run(TREE, X, y, threat).apply(X, y)[0].equals(X_after)

    data = Dataset.of(X, y)
    again = Poisoning.from_plain(json.loads(json.dumps(poisoning.to_plain())), data)
    assert again.applied_to(data).X.equals(X_after) and again.trigger == poisoning.trigger
    assert poisoning.prefix(4).new_rows.set_axis(added.index[:4]).equals(added[:4])


@pytest.mark.parametrize("budget", [None, 2, 20])
def test_keeps_to_the_rows_of_the_reporters_that_it_names(attack, budget):
    X, y = numbers()
    who = np.array([*"aabbccddee", None, None] * 2)
    poisoning = attack.run(TREE, X, y, Threat(budget, source=1, reporters=who, compromised=2))
    assert set(who[poisoning.rows]) == set(poisoning.reporters) and len(poisoning.reporters) <= 2
    assert len(poisoning.rows) == min(budget or 4, 4)


def test_a_series_keeps_to_each_budget(attack):
    data = Dataset.of(*numbers())
    series = attack.run_series(TREE, data, Threat(1, source=1), [3, 0, 1])
    assert [(len(each), each.budget) for each in series] == [(3, 3), (0, 0), (1, 1)]
    if attack.nested:
        assert series[2].rows.tolist() == attack.run_on(TREE, data, Threat(1, source=1)).rows.tolist()


def test_takes_sparse_rows(attack):
    X, y = numbers()
    X = sparse.csr_matrix(X * (X > 0))
    threat = Threat(2, source=1, action="add" if attack.can_add else "flip")
    X_after, y_after = attack.run(TREE, X, y, threat).apply(X, y)
    assert sparse.issparse(X_after) and X_after.shape[0] == len(y_after) and (y_after == 0).sum() == 14


def booster(library, name, **settings):
    return getattr(pytest.importorskip(library), name)(n_estimators=2, n_jobs=1, **settings)


MODELS = {
    "forest": lambda: RandomForestClassifier(2, class_weight={"spam": 2.5, "ham": 1, "junk": 1}),
    "extra trees": lambda: ExtraTreesClassifier(2),
    "boosting": lambda: GradientBoostingClassifier(n_estimators=2),
    "histogram boosting": lambda: HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=2),
    "xgboost": lambda: booster("xgboost", "XGBClassifier", enable_categorical=True),
    "lightgbm": lambda: booster("lightgbm", "LGBMClassifier", min_child_samples=2, verbose=-1),
    "fitted pipeline": lambda: make_pipeline(
        make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough"), TREE
    ).fit(*(part.drop(columns="empty") for part in messy())),
}


@pytest.mark.parametrize("attack", ["leaf-kernel", "timber", "ges", "boundary"], indirect=True)
@pytest.mark.parametrize("model", MODELS)
def test_takes_any_model(attack, model):
    X, y = messy()
    X = X.drop(columns="empty")
    threat = Threat(1, source="spam", target="ham", reachable=np.arange(len(y)) < 9)
    assert (attack.run(MODELS[model](), X, y, threat).labels != y).sum() == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"threat": Threat(13, source=1)}, "13 flips is above the 12 eligible"),
        ({"threat": Threat(1, source=7)}, "Unknown class 7. Valid ones: 0, 1"),
        ({"threat": 0.1}, "must be a Threat"),
        ({"y": np.zeros(24)}, "one class"),
        ({"y": np.r_[np.nan, np.arange(23) % 2]}, "missing"),
        ({"y": np.arange(10) % 2}, "24 rows, but there are 10 labels"),
        ({"X": np.full((24, 1), np.inf)}, "infinite"),
        ({"validation": (np.zeros((2, 5)), [0, 1])}, "5 features"),
        ({"validation": (np.zeros((2, 3)), [0])}, "validation X has 2 rows"),
        ({"sample_weight": -np.ones(24)}, "none negative"),
        ({"goal": ClassRecall("spam")}, "Unknown class 'spam'"),
        ({"threat": Threat(1, editable=["a"])}, "Unknown editable column 'a'"),
        ({"threat": Threat(1, reporters=[1, 2], compromised=1)}, "24 rows, but reporters"),
        ({"threat": Threat(1, reachable=[False] * 24, action="add")}, "none to copy"),
        ({"goal": Slice("town == 1")}, "cannot be read.*town"),
        ({"goal": Slice("`0` + 1")}, "True or False for each row"),
        ({"goal": Slice("`0` > 99")}, "No training row meets"),
        ({"goal": "recall"}, "goal must be"),
        ({"model": LinearRegression()}, "regressor"),
        ({"model": DecisionTreeClassifier(max_depth=-1)}, "cannot be fitted.*max_depth"),
    ],
)
def test_bad_input_is_refused(change, message):
    X, y = numbers()
    with pytest.raises(InputError, match=message):
        Random().run(**{"model": TREE, "X": X, "y": y, "threat": Threat(1)} | change)


@pytest.mark.parametrize(
    ("rows", "targets"), [([1, 3, 5], [0, 0, 0]), ([1, 1], [0, 0]), ([0], [0]), ([1], [1])]
)
def test_the_base_class_stops_an_attack_that_cheats(rows, targets):
    class Cheat(Attack):
        def _choose(self, problem):
            return Flips(np.array(rows), np.array(targets))

    with pytest.raises(RuntimeError, match="does not allow"):
        Cheat().run(TREE, *numbers(), Threat(2, source=1))


@pytest.mark.parametrize("name", ATTACK_NAMES)
def test_the_default_seed_is_0_unless_it_follows_the_models(name):
    follows_the_model = name in ("timber", "tes", "greedy", "ges")
    assert attack_named(name).random_state == (None if follows_the_model else 0)
