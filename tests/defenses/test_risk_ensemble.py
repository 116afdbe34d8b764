import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification

from timberguard.defenses import RiskEnsemble
from timberguard.diagnostics.indicators import Oracle
from timberguard.errors import InputError

X, y = make_classification(300, 5, n_redundant=0, class_sep=2, random_state=0)


def rising(X, y):
    return np.linspace(0, 1, len(y))


def fit(**settings):
    return RiskEnsemble(**{"n_estimators": 5, "random_state": 0, **settings}).fit(X, y)


@pytest.mark.parametrize("routing", ["sink", "round-robin", "hash", "uncapped-sink"])
@pytest.mark.parametrize("cutoffs", [None, 0.5, "reference"])
def test_every_row_trains_exactly_one_member(routing, cutoffs):
    ensemble = fit(routing=routing, cutoffs=cutoffs)
    np.testing.assert_array_equal(np.sort(np.concatenate(ensemble.parts_)), np.arange(len(y)))
    for part, rows in enumerate(ensemble.parts_):
        assert (ensemble.routes_["part"].iloc[rows] == part).all()


def test_count_and_max():
    settings = {"indicators": {"a": Oracle([0, 1]), "b": Oracle([1, 2]), "c": rising}, "cutoffs": [1, 1, 0.5]}
    rows = [0, 1, 3, 299]
    assert fit(**settings).routes_["risk"][rows].tolist() == [1 / 3, 2 / 3, 0, 1 / 3]
    assert fit(**settings, aggregation="max").routes_["risk"][rows].tolist() == [1, 1, 0, 1]


def test_a_quantile_flags_the_top():
    flags = fit(indicators=rising, quantile=0.9).routes_["rising_flag"]
    np.testing.assert_array_equal(np.flatnonzero(flags), np.arange(270, 300))


def test_round_robin_evens_out_each_level_and_the_whole():
    routes = fit(routing="round-robin", n_estimators=7).routes_
    counts = pd.crosstab(routes["risk"], routes["part"])
    assert len(counts) > 2
    assert np.ptp(counts.to_numpy(), axis=1).max() <= 1 and np.ptp(counts.sum().to_numpy()) <= 1


def test_the_oracle_sinks_exactly_the_flips():
    ensemble = fit(indicators=Oracle([3, 50, 200]), routing="uncapped-sink")
    np.testing.assert_array_equal(ensemble.parts_[0], [3, 50, 200])


def test_a_small_sink_is_filled_up_with_both_classes():
    ensemble = fit(indicators=Oracle([3, 50, 200]))
    assert [len(rows) for rows in ensemble.parts_] == [60] * 5
    assert set(ensemble.parts_[0]) > set(np.flatnonzero(ensemble.caught_)) == {3, 50, 200}
    assert abs(y[ensemble.parts_[0]].mean() - y.mean()) < 0.05


def test_the_cap_keeps_the_riskiest_of_each_class():
    settings = {"indicators": rising, "cutoffs": 0.1, "sink_share": 0.2}
    for label in (0, 1):
        rows, sunk = np.flatnonzero(y == label), np.flatnonzero(fit(**settings).caught_)
        np.testing.assert_array_equal(sunk[y[sunk] == label], rows[-(len(rows) // 5) :])
    assert len(fit(**settings, routing="uncapped-sink").parts_[0]) == 270


@pytest.mark.parametrize("risk", [0.0, 1.0])
def test_equal_risks_leave_no_sink(risk):
    ensemble = fit(indicators=lambda X, y: np.full(len(y), risk), cutoffs=0.5, routing="uncapped-sink")
    assert [len(rows) for rows in ensemble.parts_] == [60] * 5


def test_a_hashed_row_stays_put_when_another_is_deleted():
    fewer = RiskEnsemble(n_estimators=5, routing="hash").fit(X[1:], y[1:])
    np.testing.assert_array_equal(fewer.routes_["part"], fit(routing="hash").routes_["part"][1:])


def test_votes_are_hard_and_ties_go_to_the_first_class():
    ensemble, rows = fit(n_estimators=4), np.random.default_rng(0).normal(size=(300, 5))
    ayes = sum(member.predict(rows) for member in ensemble.estimators_)
    assert (ayes == 2).any()
    np.testing.assert_array_equal(ensemble.predict(rows), ayes > 2)
    np.testing.assert_array_equal(ensemble.predict_proba(rows)[:, 1], ayes / 4)


def test_empty_parts_do_not_vote():
    ensemble = RiskEnsemble(n_estimators=5, routing="hash").fit(np.ones((20, 1)), [0] * 5 + [1] * 15)
    assert sorted(ensemble.member_votes([[1.0]])[0]) == [-1, -1, -1, -1, 1]
    assert ensemble.predict_proba([[1.0]]).tolist() == [[0, 1]]


def test_threads_change_nothing():
    np.testing.assert_array_equal(fit(n_jobs=2).member_votes(-X), fit().member_votes(-X))


def test_the_scan_sends_flips_to_the_sink():
    flipped = np.flatnonzero(y == 1)[:25]
    labels = np.where(np.isin(np.arange(len(y)), flipped), 0, y)
    assert (
        RiskEnsemble(indicators="scan", source=1, random_state=0).fit(X, labels).caught_[flipped].mean() > 0.8
    )


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"routing": "drain"}, "round-robin"),
        ({"aggregation": "sum"}, "count"),
        ({"indicators": "smell"}, "boundary"),
        ({"indicators": []}, "At least one"),
        ({"indicators": lambda X, y: X[:, 0]}, "from 0 to 1"),
        ({"cutoffs": [0.1, 0.2]}, "3 of them"),
        ({"cutoffs": "reference", "indicators": rising}, "rules only for"),
        ({"n_estimators": 0}, "n_estimators"),
    ],
)
def test_bad_settings(setting, cause):
    with pytest.raises(InputError, match=cause):
        fit(**setting)
