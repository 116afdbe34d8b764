import json
from importlib.resources import files

import jsonschema
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeClassifier
from timberguard.evaluation.splits import holdout
from timberguard.report.audit_verdict import verdict_blocks

from timberguard import audit
from timberguard.attacks import Random
from timberguard.evaluation.comparison_result import DefenseComparison
from timberguard.report.audit import AuditReport
from timberguard.studies.audit import run
from timberguard.studies.study import Code

SCHEMA = json.loads(files("timberguard.studies.audit").joinpath("result.schema.json").read_text())
RARE = "<script>alert(1)</script>"


def small_problem(classes=2):
    y = np.arange(40 * classes) % classes
    return DecisionTreeClassifier(), np.random.default_rng(0).normal(size=(len(y), 2)) + 9 * y[:, None], y


def test_the_result_follows_its_schema(report):
    jsonschema.validate(report.result, SCHEMA)
    assert report.result["failures"] == {}


def test_the_headline_figure_is_that_of_refitting_the_model_on_the_flips(hostile, report):
    model, X, y = hostile
    train, test = holdout(y, seed=0, X=X)
    poisoned = y.copy()
    poisoned.iloc[report.flips.index] = report.flips["target"].to_numpy()
    line = report.worst.query("share == 0.2").iloc[0]
    scores = []
    for seed in report.result["refit_seeds"]:
        refit = clone(model).set_params(random_state=seed)
        numbers = X.assign(**{X.columns[2]: X.iloc[:, 2].astype("category").cat.codes})
        refit.fit(numbers.iloc[train], poisoned.iloc[train])
        scores.append(f1_score(y.iloc[test], refit.predict(numbers.iloc[test]), pos_label=line["class"]))
    assert set(report.flips.index) <= set(train) and len(report.flips) == line["flips"]
    assert line["f1"] == pytest.approx(np.mean(scores))
    assert f"to {line['f1']:.3f}" in report.verdict


def test_both_directions_run_and_the_worst_is_reported(report):
    assert set(report.damage["source"]) == {RARE, "$y_$"}
    clean = {line["class"]: line["f1"] for line in report.result["damage"] if line["budget"] == 0}
    for worst in report.result["worst"]:
        within = [line for line in report.result["damage"] if 0 < line["budget"] <= worst["budget"]]
        assert worst["damage"] == pytest.approx(max(clean[line["class"]] - line["f1"] for line in within))


def test_a_budget_above_the_class_is_capped_and_shown_so(report):
    last = report.worst.iloc[-1]
    assert (last["source"], last["budget"], last["flips"], last["capped"]) == (RARE, 96, 80, True)
    assert "80 (capped)" in report._repr_html_()


def test_the_gate_judges_only_attacks_within_its_budget(report):
    assert report.passed is False and report.verdict.startswith("Gate missed")
    assert 0 < report.result["gate"]["checks"][0]["lowest"]["flips"] <= 48


def test_the_code_in_the_verdict_runs(monkeypatch):
    monkeypatch.setattr(DefenseComparison, "recommended", "LabelRepair, any direction")
    model, X, y = small_problem()
    found = audit(model, X, y, source=1, time_limit=0.01)
    (block,) = [block for block in verdict_blocks(found.result) if isinstance(block, Code)]
    names = {"model": model, "X": X, "y": y}
    exec(block.code, names)
    assert "Defense to ship: LabelRepair" in found.verdict
    assert type(names["defended"]).__name__ == "LabelRepair" and names["defended"].score(X, y) == 1


def test_suspects_carry_the_users_index_and_the_source_of_test_labels_is_stated(report):
    first = report.result["scan"]["riskiest"][0]
    assert first["row"] < 10 and first["ids"] == {"index": f"<i>{first['row']}"}
    assert len(report.suspects) == 300
    assert "same suspect file" in report.verdict


def test_a_notebook_gets_tables_and_plots(report):
    assert report.plot()._repr_svg_().startswith("<?xml")
    assert report.certificate["budget"].tolist() == [0, 12, 48, 96]
    assert "No defense" in report.defenses["defense"].tolist()
    assert "<table>" in report._repr_html_() and "<script" not in report._repr_html_()


def test_a_pass_is_worded_as_no_attack_found_and_progress_only_rises():
    model, X, y = small_problem(classes=4)
    steps = []
    settings = {"source": 1, "budget": 1, "fail_under": {"f1": 0.1}, "time_limit": 0.01}
    found = audit(
        model, X, y, (X + 0.1, y), **settings, progress=lambda done, total: steps.append(done / total)
    )
    jsonschema.validate(found.result, SCHEMA)
    assert found.passed is True and "no attack found" in found.verdict
    assert "safe" not in found.verdict and "suspect file" not in found.verdict
    assert steps == sorted(steps) and steps[-1] == 1 and len(set(steps)) > 8


def test_defenses_are_compared_on_a_class_that_survives_the_budget():
    model, X, y = small_problem(classes=3)
    kept = (y > 0) | (np.arange(len(y)) < 18)
    found = audit(model, X[kept], y[kept], fail_under="f1:0=0", time_limit=0.01).result
    assert found["plan"]["sources"][0] == 0
    assert (found["defenses"]["source"], found["defenses"]["share"]) == (found["plan"]["sources"][1], 0.1)


def test_a_failing_attack_prevents_a_pass_and_loses_nothing_else(monkeypatch):
    monkeypatch.setattr(Random, "_choose", lambda self, problem: 1 / 0)
    found = audit(*small_problem(), source=1, fail_under="f1=0", time_limit=0.01)
    assert found.passed is False and "did not finish" in found.verdict
    assert "ZeroDivisionError" in found._repr_html_()
    assert set(found.damage["attack"]) == {"Clean", "LeafKernel"} and len(found.defenses)


def test_an_audit_that_runs_out_of_time_says_so_and_cannot_pass(monkeypatch):
    monkeypatch.setattr(run, "_GRACE_SECONDS", -1e6)
    found = audit(*small_problem(), fail_under="f1=0")
    jsonschema.validate(found.result, SCHEMA)
    assert found.passed is False and "No attack finished" in found.verdict
    assert "The time ran out" in found._repr_html_()


def test_a_useless_floor_and_no_useful_defense_are_said_plainly(report):
    floors = [line | {"accuracy": 0.1} for line in report.result["certificate"]]
    defenses = report.result["defenses"] | {"recommended": None, "code": None}
    changed = AuditReport(report.result | {"certificate": floors, "defenses": defenses}, None, None)
    assert "the floor is of no use" in changed.verdict and "none of those tried helps" in changed.verdict
