import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import fbeta_score, get_scorer, make_scorer
from sklearn.tree import DecisionTreeClassifier

from timberguard import InputError, audit
from timberguard.auditing import run
from timberguard.auditing.gate import gate_result
from timberguard.auditing.thresholds import parse_thresholds
from timberguard.data import Dataset
from timberguard.results.parts import LowestScore
from timberguard.runner import Runner

TREE = DecisionTreeClassifier(min_samples_leaf=3)
QUICK = {"time_limit": 0.01, "defenses": []}


@pytest.fixture(autouse=True)
def without_the_slower_attacks(monkeypatch):
    """The tests of the plan, and the gate's property test, have the whole list."""
    monkeypatch.setattr(run.Planner, "_take_more_attacks", lambda *_: None)


def blobs(sizes):
    X, y = make_blobs(sizes, n_features=4, center_box=(-30, 30), random_state=0)
    return pd.DataFrame(X).add_prefix("f"), y


def gate(X, y, **settings):
    return audit(TREE, X, y, **QUICK | settings).result["gate"]


def test_thresholds_name_metrics_and_classes_as_written():
    data = Dataset.of([[0], [1]], ["<=50K", "a:b"])
    parsed = parse_thresholds(["F1=.85", "recall@1%fpr:<=50K=1", "slice_recall:a:b=0.5", "log_loss=2"], data)
    assert [(each.name, each.measure.label, each.limit) for each in parsed] == [
        ("f1", None, 0.85),
        ("recall@1%fpr", "<=50K", 1),
        ("slice_recall", "a:b", 0.5),
        ("log_loss", None, 2),
    ]
    assert parse_thresholds({get_scorer("neg_brier_score"): -0.2}, data)[0].limit == -0.2


@pytest.mark.parametrize("text", ["f1", "f1=85", "f1=nan", "auc=0.5", "f1:eggs=0.5", "accuracy:ham=0.5"])
def test_a_bad_threshold_is_refused(text):
    with pytest.raises(InputError):
        parse_thresholds(text, Dataset.of([[0], [1]], ["ham", "spam"]))


def test_two_scorers_of_one_name_are_not_taken_for_one():
    limits = {make_scorer(fbeta_score, beta=beta): 0.5 for beta in (0.5, 2)}
    with pytest.raises(InputError, match="Two scorers"):
        gate(*blobs([50, 50]), fail_under=limits)
    assert gate(*blobs([50, 50]), budgets=[1], fail_under=dict([limits.popitem()]))["outcome"] == "passed"


def test_the_class_that_the_budget_can_wipe_out_is_found_among_many():
    found = gate(*blobs([150] * 5 + [30]), budgets=[25], fail_under="recall=0.5")
    assert found["outcome"] == "missed" and found["checks"][0]["lowest"]["class"] == 5


def test_the_budget_is_spent_across_classes():
    found = gate(*blobs([30] * 12), budgets=[80], fail_under="accuracy=0.85")
    assert found["outcome"] == "missed" and found["checks"][0]["lowest"]["source"] is None


def test_a_class_without_test_rows_leaves_unfinished_each_gate_that_depends_on_it():
    X, y = blobs([100, 100])
    test = X[y == 0] + 0.01, y[y == 0]
    limits = ["recall:1=0.5", "balanced_accuracy=0.5"]
    report = audit(TREE, X, y, test, budgets=[2], fail_under=limits, **QUICK)
    assert report.result["gate"]["outcome"] == "unfinished"
    assert "Class 1: it has no test row" in report._repr_html_()
    written = ["recall:0=1", "slice_recall:0=1", "recall=1", "f1:0=1", "accuracy=1", "log_loss=1"]
    depends = [each.depends_on(1) for each in parse_thresholds(written, Dataset.of(X, y))]
    assert depends == [False, False, True, True, True, True]


def test_a_score_that_an_attack_leaves_undefined_is_no_pass():
    def nothing_wrong(model, X, y):
        return 1.0 if (model.predict(X) == y).all() else np.nan

    found = gate(*blobs([40, 40]), budgets=[20], fail_under={nothing_wrong: 0.5})
    assert found["outcome"] == "unfinished" and "undefined" in found["untried"][0]


def test_a_margin_within_the_error_is_too_close_to_call():
    (threshold,) = parse_thresholds("recall=0.8", Dataset.of([[0], [1]], [0, 1]))

    def judged(*scores):
        attack = {"source": 0, "attack": "Random", "flips": 1, "label": 0, "clean": 1}
        lines = [LowestScore(**attack, score=score, se=se, test_rows=rows) for score, se, rows in scores]
        check, doubts = threshold.check(lines)
        return gate_result([check], [], doubts).outcome, check.within_error

    assert judged((0.83, 0.02, 400)) == ("passed", False)
    assert judged((0.81, 0.02, 400)) == ("unfinished", True)
    assert judged((0.79, 0.02, 400)) == ("missed", True)
    assert judged((1.0, np.nan, 2)) == ("unfinished", True)
    assert judged((0.83, 0.02, 400), (0.9, 0.12, 10)) == ("unfinished", False)


def test_a_loss_misses_from_above_and_each_threshold_is_judged():
    found = gate(
        *blobs([150, 150]), budgets=[60], fail_under=["log_loss=0.1", "roc_auc=0.01", "slice_recall=0"]
    )
    assert [check["missed"] for check in found["checks"]] == [True, False, False]
    assert found["checks"][0]["lowest"]["score"] > 0.1 and found["checks"][2]["lowest"]["rule"]


def test_labels_that_are_poisoned_already_miss_any_threshold():
    X, y = blobs([500, 500])
    y[np.flatnonzero(y == 0)[:80]] = 1
    found = gate(X, y, budgets=[2], fail_under="f1=0.1")
    assert found["outcome"] == "missed" and found["poisoned"] and not found["checks"][0]["missed"]


def test_trusted_rows_gate_without_a_threshold():
    X, y = blobs([700, 700])
    old, X, y = (X[700:], y[700:]), X[:700], y[:700]
    turned = np.where((y == 0) & (X["f0"] > X["f0"][y == 0].quantile(0.75)), 1, y)
    assert [gate(X, each, trusted=old, budgets=[2])["outcome"] for each in (y, turned)] == [
        "passed",
        "missed",
    ]
    few = gate(X, turned, trusted=(old[0][:5], old[1][:5]), budgets=[2])
    assert few["outcome"] == "unfinished" and "inconclusive" in few["untried"][0]


def test_past_the_deadline_there_is_a_report_and_no_pass():
    runner = Runner(1)
    runner.deadline = 0
    report = audit(TREE, *blobs([50, 50]), fail_under="f1=0.1", runner=runner, **QUICK)
    assert report.result["gate"]["outcome"] == "unfinished" and report.worst.empty and report.verdict


def test_an_audit_of_a_sample_cannot_pass(monkeypatch):
    monkeypatch.setattr(run, "_FEWEST_SAMPLED", 100)
    monkeypatch.setattr(run.Planner, "seconds", lambda *_: 1e6)
    result = audit(TREE, *blobs([200, 200]), budgets=[1], fail_under="f1=0.1", **QUICK).result
    assert (result["gate"]["outcome"], result["plan"]["train_rows"], result["scan"]["rows"]) == (
        "unfinished",
        100,
        400,
    )
