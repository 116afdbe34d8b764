import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

from timberguard import Threat, TreeClassifier
from timberguard.attacks import Boundary
from timberguard.defenses import RiskEnsemble
from timberguard.defenses.voting import member_seeds
from timberguard.diagnostics.indicators import Oracle
from timberguard.errors import InputError
from timberguard.report.document import Chart
from timberguard.studies.datasets import paper_scores
from timberguard.studies.risk_paper import reproduce_risk
from timberguard.studies.risk_paper.cells import attack_cell

DATA = make_classification(800, 8, class_sep=0.7, random_state=0)


def test_every_pipeline_scores_as_the_public_estimator_does():
    X, X_test, y, y_test = train_test_split(*DATA, test_size=0.25, random_state=3)
    poisoning = Boundary(3).run(TreeClassifier(), X, y, Threat(60, source=1))
    settings = {
        "hash": {"routing": "hash"},
        "oracle, round-robin": {"indicators": Oracle(poisoning.rows), "routing": "round-robin"},
        "oracle, sink": {"indicators": Oracle(poisoning.rows), "routing": "uncapped-sink"},
    }
    for aggregation in ("count", "max"):
        for name, cutoffs, sink in [("defaults", None, "sink"), ("reference", "reference", "uncapped-sink")]:
            common = {"aggregation": aggregation, "cutoffs": cutoffs}
            settings[f"{name}, {aggregation}, round-robin"] = common | {"routing": "round-robin"}
            settings[f"{name}, {aggregation}, sink"] = common | {"routing": sink}
    fits = {
        name: RiskEnsemble(TreeClassifier(), 5, random_state=3, **each).fit(X, poisoning.labels)
        for name, each in settings.items()
    }
    seed, kept = member_seeds(3, 1)[0], poisoning.labels == y
    fits["vanilla"] = TreeClassifier(random_state=seed).fit(X, poisoning.labels)
    fits["filtered"] = TreeClassifier(random_state=seed).fit(X[kept], y[kept])

    lines = attack_cell({"spambase": DATA}, "spambase", "Boundary", 3, budgets=[10], sizes=[5])["scores"]
    found = {line["model"]: line for line in lines}
    for name, fit in fits.items():
        assert paper_scores(y_test, fit.predict(X_test)).items() <= found[name].items(), name


def test_the_quick_form_has_its_tables_and_charts(tmp_path):
    pd.DataFrame(np.column_stack(DATA)).to_csv(tmp_path / "spambase.csv", index=False)
    study = reproduce_risk(tmp_path, quick=True)
    deltas = study.sections[0].blocks[1].frame.set_index("model")
    assert list(deltas.columns) == ["spambase, clean", "spambase, Boundary", "spambase, Clustering"]
    assert len(deltas) == 13
    assert deltas.loc["filtered", "spambase, clean"] == "+0.0 / +0.0 / +0.0"
    charts = [block for section in study.sections for block in section.blocks if isinstance(block, Chart)]
    assert charts[0].draw().axes[0].lines and charts[-1].draw().axes[0].lines


def test_an_unknown_set_is_refused():
    with pytest.raises(InputError, match="musk2"):
        reproduce_risk(sets=["wine"])
