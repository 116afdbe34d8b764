import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier

from timberguard import InputError, Threat
from timberguard.auditing.plan import Planner
from timberguard.auditing.request import Request
from timberguard.auditing.run import Audit
from timberguard.data import Dataset
from timberguard.evaluation.experiment import Experiment


def experiment(positives=0.5, rows=5_000):
    X = np.random.default_rng(0).normal(size=(rows, 10))
    y = np.arange(rows) < positives * rows
    return Experiment.of(RandomForestClassifier(), Dataset.of(X, y), Threat(0), (X, y))


def planner_for(experiment, request):
    return Planner(experiment, request.settle(experiment))


def test_default_budgets_add_shares_of_a_rare_class_and_judge_one_that_it_can_bear():
    assert Request().budgets_in_rows(experiment()) == (500, (50, 100, 250, 500))
    assert Request().budgets_in_rows(experiment(0.02)) == (50, (10, 25, 50, 100, 250, 500))
    assert Request(fail_under="f1=0.5").budgets_in_rows(experiment(0.02))[0] == 500
    assert Request([7, 0.01], budget=20).budgets_in_rows(experiment(0.02)) == (20, (7, 20, 50))


@pytest.mark.parametrize("limit", [1, 40, 600])
def test_the_plan_keeps_to_the_limit_or_is_the_least(limit):
    planner = planner_for(experiment(), Request(time_limit=limit))
    plan = planner.make()
    assert planner.seconds(plan) <= max(0.8 * limit, planner.seconds(planner.least))
    assert {point.source for point in plan.measured if point.budget == 500} >= {False, True}
    assert plan.left_out if limit < 600 else len(plan.budgets) == 4


def test_a_gate_tries_the_baselines_unless_they_would_make_a_sparse_table_dense():
    dense, request = experiment(), Request(fail_under="f1=0.5")
    thin = Experiment.of(dense.model, Dataset.of(sparse.csr_matrix(dense.data.X), dense.data.y), Threat(0))
    planned, kept = (
        {series.name for series in planner_for(each, request).make().series} for each in (dense, thin)
    )
    assert planned - kept - {"Timber", "TES"} == {"Boundary", "Clustering", "KMedoids", "Entropy"}


def test_a_gate_tries_the_same_attacks_on_every_class_whatever_the_time_limit():
    X = np.random.default_rng(0).normal(size=(1000, 4))
    five = Experiment.of(RandomForestClassifier(), Dataset.of(X, np.arange(1000) % 5), Threat(0))
    hurried, patient = (
        planner_for(five, Request([10], fail_under="f1=0.5", attacks=["timber"], time_limit=limit)).make()
        for limit in (0.01, 1e6)
    )
    assert hurried.measured == patient.measured
    tried = [{point.attack for point in hurried.measured if point.source == label} for label in range(5)]
    assert all(names == tried[0] >= {"LeafKernel", "Pockets", "Entropy", "Timber"} for names in tried)


def test_timber_runs_when_asked_for_in_the_fullest_form_that_fits():
    def timber(limit):
        plan = planner_for(experiment(), Request(attacks=["timber"], time_limit=limit)).make()
        return [point.budget for point in plan.measured if point.attack in ("Timber", "TES")]

    whole, *cheaper = map(timber, 2.0 ** np.arange(20, 0, -1))
    assert len(whole) == 8 and [50] in cheaper and cheaper[-1] == []


def test_an_audit_that_cannot_fit_in_memory_is_refused_with_its_size(monkeypatch):
    large = experiment(rows=150_000)
    monkeypatch.setattr("timberguard.encoding.memory.free_bytes", lambda: 50_000_000)
    with pytest.raises(InputError, match=r"An audit would need 0\.1 GB"):
        Audit(large, Request(time_limit=1e6))
