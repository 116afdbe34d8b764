import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import f1_score
from sklearn.model_selection import ParameterGrid
from sklearn.tree import DecisionTreeClassifier

from timberguard.defenses import HashBagging, KNNSanitizer, RiskEnsemble, base
from timberguard.errors import InputError
from timberguard.evaluation.tuning import PAPER_GRIDS, tune_defense

X, y = make_classification(400, 6, flip_y=0.2, random_state=0)
TRAIN, VALIDATION = (X[:250], y[:250]), (X[250:], y[250:])
TREE = DecisionTreeClassifier(random_state=0)


@pytest.mark.parametrize(
    ("defense", "grid"),
    [
        (KNNSanitizer(TREE), None),
        (HashBagging(TREE), {"n_estimators": [5, 10], "max_samples": [0.2, 0.1]}),
        (RiskEnsemble(TREE, 3, random_state=0), {"estimator__max_depth": [1, 4]}),
    ],
)
def test_equals_fitting_each_setting_afresh(defense, grid):
    tuning = tune_defense(defense, *TRAIN, VALIDATION, grid=grid, positive=1)
    settings = ParameterGrid(grid or PAPER_GRIDS[type(defense)])
    fits = [clone(defense).set_params(**setting).fit(*TRAIN) for setting in settings]
    expected = [f1_score(VALIDATION[1], fit.predict(VALIDATION[0])) for fit in fits]
    assert tuning.results["f1"].tolist() == pytest.approx(expected)
    assert f1_score(VALIDATION[1], tuning.best_estimator.predict(VALIDATION[0])) == pytest.approx(
        max(expected)
    )


def test_the_papers_hash_grid_fits_each_member_once(monkeypatch):
    fits, fit_model = [], base.fit_model
    monkeypatch.setattr(
        base, "fit_model", lambda *given, **named: fits.append(1) or fit_model(*given, **named)
    )
    tuning = tune_defense(HashBagging(TREE), *TRAIN, VALIDATION)
    assert len(tuning.results) == 32
    assert len(fits) <= 4 * 40 + tuning.best_params["n_estimators"]


def test_without_validation_rows_the_best_is_refitted_on_all():
    assert len(tune_defense(KNNSanitizer(TREE), X, y).best_estimator.labels_) == len(y)


def test_other_defenses_need_a_grid():
    with pytest.raises(InputError, match="grid"):
        tune_defense(RiskEnsemble(), X, y)
