import pickle
import sys

import pytest
import skops.io
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from timberguard.cli.models import NAMED_MODELS, fit_arguments, load_model
from timberguard.cli.options import ModelOptions
from timberguard.errors import InputError

X, Y = [[row] for row in range(50)], [0] * 25 + [1] * 25


def load(name="sklearn-forest", *param, seed=0, **options):
    return load_model(ModelOptions(str(name), list(param), **options), seed)


def test_the_default_is_a_seeded_default_forest():
    assert load_model(ModelOptions(), 0).get_params() == RandomForestClassifier(random_state=0).get_params()


@pytest.mark.parametrize("name", NAMED_MODELS)
def test_every_named_model_takes_settings_and_the_seed(name):
    settings = load(name, "max_depth=3", seed=7).get_params()
    assert (settings["max_depth"], settings.get("random_state") or settings["random_seed"]) == (3, 7)


def test_settings_get_their_types():
    texts = ["bootstrap=false", "max_depth=None", "max_features=0.5", "criterion=entropy", "random_state=3"]
    model = load("sklearn-forest", *texts, "class_weight={0: 1, 1: 5}")
    assert (model.bootstrap, model.max_depth, model.max_features) == (False, None, 0.5)
    assert (model.criterion, model.random_state, model.class_weight) == ("entropy", 3, {0: 1, 1: 5})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["forrest"], "Valid ones: tree, forest"),
        (["sklearn-tree", "depth=3"], "Unknown parameter 'depth'.*max_depth"),
        (["sklearn-tree", "max_depth"], "NAME=VALUE"),
        (["absent.skops"], "Cannot load"),
        (["absent_module:make"], "No module named"),
        (["collections:OrderedDict"], "not a scikit-learn classifier"),
        (["sklearn.tree:DecisionTreeRegressor"], "not a scikit-learn classifier"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        load(*arguments)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(InputError, match=r"pip install .*\[xgboost\]"):
        load("xgboost")


def test_a_factory_in_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "my_models.py").write_text(
        "from sklearn import pipeline, tree\n"
        "def make():\n    return pipeline.Pipeline([('last', tree.DecisionTreeClassifier())])\n"
    )
    last = load("my_models:make", "last__max_depth=2", seed=5)["last"]
    assert (last.max_depth, last.random_state) == (2, 5)


@pytest.mark.parametrize(
    "model", [RandomForestClassifier(3, max_depth=4), HistGradientBoostingClassifier(max_iter=2, max_depth=4)]
)
def test_a_fitted_model_from_skops(model, tmp_path):
    skops.io.dump(model.fit(X, Y), tmp_path / "model.skops")
    assert load(tmp_path / "model.skops").max_depth == 4


def test_skops_loads_other_types_only_when_trusted(tmp_path):
    skops.io.dump(make_pipeline(FunctionTransformer(abs), DecisionTreeClassifier()), tmp_path / "model.skops")
    with pytest.raises(InputError, match=r"--trust builtins\.abs"):
        load(tmp_path / "model.skops")
    assert load(tmp_path / "model.skops", trust=["builtins.abs"])[0].func is abs


def test_a_pickle_needs_its_flag(tmp_path):
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(DecisionTreeClassifier(max_depth=4)))
    with pytest.raises(InputError, match="--allow-pickle"):
        load(tmp_path / "model.pkl")
    assert load(tmp_path / "model.pkl", allow_pickle=True).max_depth == 4


def test_a_skops_file_cannot_name_a_folder_of_pickles(tmp_path):
    cache = str(tmp_path / "cache")
    steps = make_pipeline(FunctionTransformer(), DecisionTreeClassifier(), memory=cache)
    grid = [{"memory": [cache]}, {"decisiontreeclassifier": [steps]}]
    skops.io.dump(GridSearchCV(steps, grid, cv=2), tmp_path / "model.skops")
    load(tmp_path / "model.skops").fit(X, Y)
    assert [path.name for path in tmp_path.iterdir()] == ["model.skops"]


def test_a_fitted_tree_in_a_grid_is_not_let_through(tmp_path):
    frozen = FrozenEstimator(DecisionTreeClassifier().fit(X, Y))
    search = GridSearchCV(make_pipeline(DecisionTreeClassifier()), {"decisiontreeclassifier": [frozen]})
    skops.io.dump(search, tmp_path / "model.skops")
    with pytest.raises(InputError, match=r"frozen model\. If you trust it"):
        load(tmp_path / "model.skops")


def test_fit_arguments_are_values_or_come_from_a_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "my_fit.py").write_text("def arguments():\n    return {'callbacks': [print]}\n")
    given = fit_arguments(["eval_metric=auc", "cat_features=[0, 2]", "my_fit:arguments"])
    assert given == {"eval_metric": "auc", "cat_features": [0, 2], "callbacks": [print]}
    with pytest.raises(InputError, match="not a dict"):
        fit_arguments(["builtins:list"])
