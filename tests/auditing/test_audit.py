"""Real audits, from the call to the page."""

import json
from importlib.resources import files

import jsonschema
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeClassifier

from timberguard import InputError, Threat, audit
from timberguard.attacks import Random
from timberguard.auditing import run
from timberguard.evaluation.comparison_result import DefenseComparison
from timberguard.report.verdict import answers
from timberguard.results.audit import AuditResult

SCHEMA = json.loads(files("timberguard.results").joinpath("result.schema.json").read_text())
RARE = "<script>alert(1)</script>"
QUICK = {"time_limit": 0.01, "defenses": ["knn"]}


def small_problem(classes=2):
    y = np.arange(40 * classes) % classes
    return DecisionTreeClassifier(), np.random.default_rng(0).normal(size=(len(y), 2)) + 9 * y[:, None], y


def next_code(report):
    return answers(AuditResult.from_plain(report.result))[-1].code


def test_the_result_follows_its_schema(report):
    jsonschema.validate(report.result, SCHEMA)
    assert report.result["failures"] == {}


def test_the_verdicts_score_is_that_of_refitting_the_model_on_the_flips(hostile, report):
    X, y, line = hostile["X"], hostile["y"], report.worst.query("budget == 48").iloc[0]
    is_train = hostile["times"] < 480
    poisoned = y.copy()
    poisoned.iloc[report.flips.index] = report.flips["target"].to_numpy()
    numbers = X.assign(**{X.columns[2]: X.iloc[:, 2].astype("category").cat.codes})
    scores = []
    for seed in report.result["refit_seeds"][: line["seeds"]]:
        refit = (
            clone(hostile["model"]).set_params(random_state=seed).fit(numbers[is_train], poisoned[is_train])
        )
        scores.append(f1_score(y[~is_train], refit.predict(numbers[~is_train]), pos_label=RARE))
    assert line["f1"] == pytest.approx(np.mean(scores))
    assert f"to {np.mean(scores):.3f}" in report.verdict


def test_the_tables_are_of_the_verdicts_class(report):
    assert set(report.damage["class"]) == set(report.worst["class"]) == {RARE}
    for line in report.worst.itertuples():
        assert line.f1 == report.damage.query(f"0 < budget <= {line.budget}")["f1"].min()


def test_a_lying_reporter_comes_first_and_the_next_step_runs(hostile, report):
    assert report.verdict.startswith("Are my labels poisoned now? Yes") and report.passed is False
    assert "<u>0" in report.verdict.splitlines()[1]
    names = dict(hostile)
    exec(next_code(report), names)
    assert len(names["rows"]) == 10


def test_the_code_for_a_defense_runs(monkeypatch):
    monkeypatch.setattr(DefenseComparison, "recommended", "KNNSanitizer")
    model, X, y = small_problem()
    found = audit(model, X, y, source=1, **QUICK)
    found.result["defenses"]["table"][1]["benefit"] = 0.1
    names = {"model": model, "X": X, "y": y}
    exec(next_code(found), names)
    assert "Train with KNNSanitizer" in found.verdict and names["defended"].score(X, y) == 1


def test_suspects_carry_the_users_index_and_values_and_are_saved(hostile, report, tmp_path):
    first = report.result["scan"]["riskiest"][0]
    assert first["ids"] == {"index": f"<i>{first['row']}"}
    assert first["values"] == hostile["X"].iloc[first["row"], :2].to_dict()
    report.save(tmp_path)
    saved = pd.read_csv(tmp_path / "suspects.csv")
    assert len(saved) == 600 and saved["risk"].idxmax() == first["row"]


def test_a_notebook_gets_tables_and_plots_that_share_an_axis(report):
    panels = report.plot().axes
    assert len(panels) > 2 and len({axes.get_ylim() for axes in panels}) == 1
    assert all([0.75, 0.75] in [list(line.get_ydata()) for line in axes.lines] for axes in panels)
    assert report.certificate["budget"].tolist() == [0, 10, 48, 192]
    assert "No defense" in report.defenses["defense"].tolist() and "rule" in report.slices
    page = report._repr_html_()
    assert "<table" in page and "<script" not in page and "suspects.csv" not in page


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"metric": "log_loss", "fail_under": "log_loss=0.001"}, "It must be at most 0.001"),
        ({"action": "add", "source": 1}, "added rows"),
        ({"compromised": 2, "reporters": np.arange(120) % 11}, "controls the 2 reporters"),
    ],
)
def test_other_metrics_and_threats_are_worded_as_such(settings, words):
    found = audit(*small_problem(classes=3), **settings, **QUICK)
    jsonschema.validate(found.result, SCHEMA)
    assert words in found.verdict and words in found._repr_html_()


def test_a_threat_stands_for_its_keywords_and_its_budget_is_judged():
    who = np.arange(80) % 7
    limits = {"source": 1, "reporters": who, "compromised": 2}
    by_keywords = audit(*small_problem(), **limits, budget=3, **QUICK).result
    assert audit(*small_problem(), threat=Threat(3, **limits), source=1, **QUICK).result == by_keywords
    assert audit(*small_problem(), threat=Threat(9, **limits), budget=3, **QUICK).result == by_keywords
    assert by_keywords["plan"]["budget_rows"] == 3


@pytest.mark.parametrize(
    "keyword", [{"source": 0}, {"target": 0}, {"action": "flip"}, {"reporters": np.arange(80) % 5}]
)
def test_a_keyword_that_contradicts_the_threat_is_refused(keyword):
    threat = Threat(3, source=1, action="add", reporters=np.arange(80) % 7, compromised=1)
    with pytest.raises(InputError, match=f"{next(iter(keyword))}= differs"):
        audit(*small_problem(), threat=threat, **keyword)


def test_a_pass_is_worded_as_no_attack_found_and_progress_only_rises():
    model, X, y = small_problem(classes=4)
    steps = []
    settings = {"source": 1, "budget": 1, "fail_under": {"f1": 0.1}, **QUICK}
    found = audit(
        model, X, y, (X + 0.1, y), **settings, progress=lambda done, total: steps.append(done / total)
    )
    assert found.passed is True and "no attack found" in found.verdict
    assert "safe" not in found.verdict and "test labels come from" not in found.verdict
    assert steps == sorted(steps) and steps[-1] == 1 and len(set(steps)) > 8


def test_a_failing_attack_prevents_a_pass_and_loses_nothing_else(monkeypatch):
    monkeypatch.setattr(Random, "_choose", lambda self, problem: 1 / 0)
    found = audit(*small_problem(), source=1, fail_under="f1=0", **QUICK)
    assert found.passed is False and "it is unfinished" in found.verdict
    assert "ZeroDivisionError" in found._repr_html_()
    assert "Random" not in set(found.damage["attack"]) and len(found.defenses)


def test_an_audit_that_runs_out_of_time_reassures_of_nothing(monkeypatch):
    monkeypatch.setattr(run, "_GRACE_SECONDS", -1e6)
    found = audit(*small_problem(), fail_under="f1=0")
    jsonschema.validate(found.result, SCHEMA)
    assert [answer.tone for answer in answers(AuditResult.from_plain(found.result))[:3]] == ["warning"] * 3
    assert found.passed is False and "The time ran out" in found._repr_html_()
