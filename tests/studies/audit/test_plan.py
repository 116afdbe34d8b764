import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from timberguard.errors import InputError
from timberguard.evaluation.planning import Size
from timberguard.studies.audit.plan import Planner
from timberguard.studies.audit.request import Request
from timberguard.studies.audit.run import Audit
from timberguard.threat import Threat


def planned(rows, time_limit):
    shares = {"a": 0.3, "b": 0.7}
    planner = Planner(RandomForestClassifier(), Size(rows, 20), rows, shares, Threat(0), time_limit)
    plan = planner.plan(["a", "b"], [], 0.1, [0.01, 0.05, 0.1])
    return plan, planner.seconds(plan)


def blobs(sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(0).normal(size=(len(y), 2)) + 8 * y[:, None], y


def prepared(X, y, test=None, **settings):
    return Audit(DecisionTreeClassifier(), X, y, test, Request(**settings))


@pytest.mark.parametrize("rows", [500, 20_000, 5_000_000])
@pytest.mark.parametrize("time_limit", [120, 600, 7200])
def test_a_plan_fits_its_limit_and_lists_all_that_it_leaves_out(rows, time_limit):
    plan, seconds = planned(rows, time_limit)
    assert seconds <= time_limit
    assert {"leaf-kernel", "random"} <= set(plan.attacks) and 0.1 in plan.budgets and plan.defenses
    left_out = " ".join(plan.left_out)
    assert ("timber" in plan.attacks) != ("Timber" in left_out)
    assert ("hash-bagging" in plan.defenses) != ("HashBagging" in left_out)
    assert (0.05 in plan.budgets) != ("5%" in left_out)
    assert (plan.train_rows == rows) != ("training rows" in left_out)


def test_ample_time_leaves_nothing_out_and_none_still_attacks_both_classes():
    assert planned(500, 1e6)[0].left_out == ()
    assert planned(500, 0.001)[0].sources == ("a", "b")


def test_the_most_exposed_classes_are_the_small_ones_that_can_be_measured():
    X, y = blobs([900, 8, 150, 600, 200, 300])
    assert prepared(X, y).plan.sources == (2, 4, 5)
    assert prepared(X, y, target=2, fail_under="f1:0=0.5", time_limit=0.001).plan.sources == (0, 4, 5)


def test_duplicate_rows_stay_on_one_side():
    X, y = blobs([40, 40])
    scene = prepared(np.tile(X, (3, 1)), np.tile(y, 3)).subject.scene
    assert not set(scene.X[:, 0]) & set(scene.test[0][:, 0])


def test_a_sample_keeps_every_class_and_its_place_in_the_data():
    X, y = blobs([6000, 3000, 3])
    audit = prepared(X, y, time_limit=0.001)
    assert audit.describe()["split"]["sampled"] and len(audit.subject.scene.y) < 2100
    assert np.array_equal(X[audit.subject.train_rows], audit.subject.scene.X)
    assert set(audit.subject.scene.y) == {0, 1, 2}


def test_the_judged_budget_joins_the_curve_and_those_of_no_row_leave_it():
    plan = prepared(*blobs([50, 50]), budget=3).plan
    assert [plan.in_rows(share) for share in plan.budgets] == [1, 3, 4, 8]
    assert plan.in_rows(plan.budget) == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"time_limit": 0}, "time limit"),
        ({"budget": 0.001}, "allows no flip"),
        ({"budgets": []}, "allows no flip"),
        ({"source": 7}, "Unknown class"),
        ({"source": 1, "test": blobs([5])}, "No test row"),
        ({"fail_under": "f1=0.1", "test": blobs([5])}, "cannot judge every class"),
        ({"test": blobs([5, 5, 5])}, "Unknown class"),
    ],
)
def test_bad_settings_are_refused_before_any_work(settings, message):
    with pytest.raises(InputError, match=message):
        prepared(*blobs([50, 50]), **settings)


def test_a_regression_target_is_refused():
    with pytest.raises(InputError, match="regression target"):
        prepared(*blobs([1] * 300))
