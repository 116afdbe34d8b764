"""Floors by reporter, against refits after everything that a reporter can do."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from tests.defenses.certificates.test_soundness import scores
from timberguard import InputError, Threat, certify
from timberguard.defenses import CertifiedForest, HashBagging
from timberguard.defenses.certificates import radii
from timberguard.defenses.reporter_parts import reporter_parts

GRID = np.array(list(product(range(3), repeat=2)), dtype=float)


def small_problem(seed, n_reporters=6):
    rng = np.random.default_rng(seed)
    n_classes, n_rows = rng.integers(2, 4), 12 * n_reporters
    X = GRID[rng.integers(len(GRID), size=n_rows + 20)]
    y = np.where(rng.random(len(X)) < 0.8, X[:, 0] % n_classes, rng.integers(n_classes, size=len(X)))
    ids = rng.choice(n_reporters + seed % 4, n_reporters, replace=False)
    return X[:n_rows], y[:n_rows].astype(int), rng.choice(ids, n_rows), X[n_rows:], y[n_rows:].astype(int)


def votes_of_any_takeover(votes, members, classes):
    """For each choice of what these members say, the prediction for every row."""
    for said in product(classes, repeat=len(members)):
        forced = votes.copy()
        forced[:, list(members)] = said
        yield classes[np.argmax([(forced == label).sum(axis=1) for label in classes], axis=0)]


@pytest.mark.parametrize("seed", range(24))
def test_the_floor_is_the_worst_that_any_members_can_vote(seed):
    X, y, who, X_test, y_test = small_problem(seed)
    model = HashBagging(None, 4 + seed % 3).fit(X, y, reporters=who)
    proof = certify(model, X_test, y_test, compromised=[0, 1, 2])
    radius = radii(model, X_test, by_reporter=True)["radius"].to_numpy()
    votes, classes = model.member_votes(X_test), np.append(-5, model.classes_)  # -5 is a new class
    for count in range(3):
        worst, is_safe = [], np.ones(len(y_test), dtype=bool)
        for members in combinations(range(votes.shape[1]), count):
            outcomes = np.array(list(votes_of_any_takeover(votes, members, classes)))
            is_safe &= (outcomes == model.predict(X_test)).all(axis=0)
            # A row that is wrong already counts as lost; any other is lost if some vote loses it.
            worst.append(
                np.where((outcomes == y_test).all(axis=0) & (model.predict(X_test) == y_test), y_test, -9)
            )
        np.testing.assert_array_equal(radius >= count, is_safe)
        for name, values in scores(np.array(worst), y_test).items():
            assert proof[name][count] == pytest.approx(values.min()), name


@pytest.mark.parametrize("seed", range(6))
def test_no_flood_or_withdrawal_breaks_a_floor_on_a_refit(seed):
    X, y, who, X_test, y_test = small_problem(seed)
    model = HashBagging(None, *[(5, None), (4, None), (7, 0.25)][seed % 3]).fit(X, y, reporters=who)
    floors = certify(model, X_test, y_test, compromised=[0, 1, 2])["accuracy"]
    ids, flood, lowest = [*np.unique(who), 1000], np.repeat(X_test, 30, axis=0), 1.0
    for bad in [*combinations(ids, 1), *combinations(ids, 2)]:
        honest = ~np.isin(who, bad)
        for lies in (y_test == 0).astype(int), np.full(len(y_test), -5), None:
            rows, labels, senders = [X[honest]], [y[honest]], [who[honest]]
            for reporter in () if lies is None else bad:
                rows, labels = [flood, *rows], [lies.repeat(30), *labels]
                senders = [np.full(len(flood), reporter), *senders]
            rows, labels, senders = map(np.concatenate, (rows, labels, senders))
            accuracy = clone(model).fit(rows, labels, reporters=senders).score(X_test, y_test)
            assert accuracy >= floors[len(bad)]
            lowest = min(lowest, accuracy)
    assert lowest < floors[0]


def mixed_table(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "count": rng.integers(9, size=n_rows),
            "size": np.where(rng.random(n_rows) < 0.2, np.nan, rng.normal(size=n_rows)),
            "kind": pd.Categorical(rng.choice(list("bdfhjlnp"), n_rows)),
            "note": rng.choice(list("bdfhjl"), n_rows),
        }
    )
    return X, (X["kind"].isin(list("bhp")) ^ (rng.random(n_rows) < 0.3)).map({False: "ham", True: "spam"})


@pytest.mark.filterwarnings("ignore:HashBagging leaves out")
@pytest.mark.parametrize(
    "member",
    [
        DecisionTreeClassifier(max_features=2),
        KNeighborsClassifier(3),
        HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=2),
        LGBMClassifier(n_estimators=3, min_child_samples=2, min_data_per_group=2, verbose=-1, n_jobs=1),
        XGBClassifier(n_estimators=3, enable_categorical=True, n_jobs=1),
    ],
    ids=lambda member: type(member).__name__,
)
def test_nothing_that_a_reporter_sends_reaches_another_member(member):
    (X, y), X_test, who = mixed_table(200, 0), mixed_table(200, 1)[0], np.arange(200) % 8
    model = HashBagging(member, 4).fit(X, y, reporters=who)
    others = [position for position, rows in enumerate(model.parts_) if 3 not in who[rows]]

    def votes(fitted):
        return fitted.classes_[fitted.member_votes(X_test)[:, others]]

    sent = mixed_table(500, 2)[0].assign(size=1e6, kind=np.resize(list("aceg"), 500), note="e")
    for flood in sent, sent.assign(count=None), sent.assign(count="many", size="large"):
        rows = pd.concat([flood, X], ignore_index=True).astype({"kind": "category"})
        labels = [*np.resize(["a new class", "spam"], 500), *y]
        senders = pd.Series([3] * 400 + [None] * 100 + who.tolist())  # the gaps make the ids floats
        np.testing.assert_array_equal(votes(clone(model).fit(rows, labels, reporters=senders)), votes(model))


@pytest.mark.parametrize("name", ["{}", "worker {:03}", "u{}@example.org"])
def test_numbered_reporters_are_spread_evenly(name):
    ids = np.array([name.format(number) for number in range(1, 51)], dtype=object)
    assert set(np.bincount(reporter_parts(ids, 11))) <= {3, 4, 5}


def test_ids_in_steps_of_the_ensembles_size_are_still_spread():
    assert np.bincount(reporter_parts(np.arange(1100) * 11, 11)).min() > 70


def test_a_reporters_part_depends_on_its_id_alone_in_any_type():
    ids = np.arange(5, 300, 7)
    alone = [reporter_parts(np.array([each]), 11)[0] for each in ids]
    for form in ids, ids * 1.0, ids.astype(str), ids.astype(object):
        assert reporter_parts(form, 11).tolist() == alone


def test_rows_without_a_reporter_are_left_out():
    X, y, who, *_ = small_problem(0)
    with pytest.warns(UserWarning, match="the 10 rows that have no reporter"):
        model = HashBagging().fit(X, y, reporters=[None] * 10 + who[10:].tolist())
    assert sorted(np.concatenate(model.parts_)) == list(range(10, len(y)))
    with pytest.raises(InputError, match="No member gets a row"):
        HashBagging().fit(X, y, reporters=[None] * len(y))


def test_a_threat_by_reporter_gives_its_own_floor_even_if_it_adds_rows():
    X, y, who, X_test, y_test = small_problem(1, n_reporters=20)
    model = make_pipeline(Normalizer(), HashBagging()).fit(X, y, hashbagging__reporters=who)
    table = certify(model, X_test, y_test, compromised=[2, 0, 10**20])
    assert table["compromised"].tolist() == [2, 0, 10**20]
    assert table["accuracy"][1] == model.score(X_test, y_test) > table["accuracy"][2] == 0
    threat = Threat(500, action="add", reporters=who, compromised=2)
    pd.testing.assert_series_equal(certify(model, X_test, y_test, threat).iloc[0], table.iloc[0])


def test_what_voids_a_floor_by_reporter_is_refused():
    X, y, who, X_test, y_test = small_problem(0)

    def after(step):
        return make_pipeline(step, HashBagging()).fit(X, y, hashbagging__reporters=who)

    stops_early = HashBagging(XGBClassifier(n_estimators=1), 1)
    cases = [
        (HashBagging().fit(X, y), "fitted with reporters"),
        (CertifiedForest().fit(X, y, reporters=who), "fitted with reporters"),
        (after(StandardScaler()), "StandardScaler may carry one reporter's rows"),
        (after(FunctionTransformer(lambda rows: rows - rows.mean())), "FunctionTransformer may carry"),
        (stops_early.fit(X, y, reporters=who, eval_set=[(X, y)], verbose=False), "argument eval_set"),
    ]
    for model, reason in cases:
        with pytest.raises(InputError, match=reason):
            certify(model, X_test, y_test, compromised=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"compromised": []}, "at least one"),
        ({"compromised": [0.1]}, "compromised"),
        ({"compromised": -1}, "compromised"),
        ({"compromised": 1, "budgets": [1]}, "not both"),
        ({"budgets": Threat(reporters=np.arange(72), compromised=1)}, "not those that HashBagging"),
        ({"budgets": Threat(1), "source": 0}, "in the Threat"),
        ({"budgets": Threat(1, action="add")}, "added rows would void it"),
    ],
)
def test_bad_input(options, message):
    X, y, who, X_test, y_test = small_problem(0)
    with pytest.raises(InputError, match=message):
        certify(HashBagging().fit(X, y, reporters=who), X_test, y_test, **options)
