import json

import numpy as np
import pytest
from scipy.stats import randint
from sklearn import config_context
from sklearn.model_selection import RandomizedSearchCV, RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from tests.models.test_zoo import ZOO
from timberguard.defenses import LabelRepair
from timberguard.errors import InputError
from timberguard.models.source import python_source, settings_of

NO_SOURCE = {"polars expressions", "xgboost stopping by callback"}
MODELS = {name: set_up.model for name, set_up in ZOO.items() if name not in NO_SOURCE} | {
    "distributions": RandomizedSearchCV(
        make_pipeline(FunctionTransformer(np.log1p), make_pipeline(DecisionTreeClassifier())),
        {"max_depth": randint(1, 5), "ccp_alpha": np.linspace(0, 1, 90)},
        cv=RepeatedStratifiedKFold(n_splits=2, random_state=1),
    ),
    "two pipelines": make_pipeline(StandardScaler().set_output(transform="pandas"), ZOO["sampler"].model),
}


def pasted(source, **known):
    with config_context(enable_metadata_routing=True):
        exec(source, known)
    return known["defended"]


@pytest.mark.parametrize("name", MODELS)
def test_the_source_builds_the_same_model(name):
    source = python_source(MODELS[name])
    assert json.dumps(settings_of(pasted(source))) == json.dumps(settings_of(MODELS[name]))
    assert python_source(pasted(source)) == source


@pytest.mark.parametrize(
    "label", ["x" * 900, "a" * 340 + "');print('run" + "b" * 700, "two\nlines", np.str_("spam")]
)
def test_a_class_name_stays_a_string(label):
    model = make_pipeline(FunctionTransformer(lambda X: X), DecisionTreeClassifier())
    source = python_source(LabelRepair(model, source=label), known={"model": model})
    defended = pasted(source, model=model)
    assert defended.source == label and defended.estimator is model


def test_the_source_reads_as_a_person_would_write_it():
    model = DecisionTreeClassifier(max_depth=3)
    assert python_source(LabelRepair(model, source=np.int64(1)), known={"model": model}) == (
        "from timberguard.defenses import LabelRepair\n\ndefended = LabelRepair(model, source=1)"
    )
    assert ".set_fit_request(sample_weight=False)" in python_source(
        MODELS["weights routed to the scaler alone"]
    )


def test_what_has_no_source_is_refused_and_still_has_settings():
    model = ZOO["polars expressions"].model
    with pytest.raises(InputError, match="lambda"):
        python_source(model)
    last = settings_of(model)["settings"]["steps"][-1][1]
    assert (last["class"], last["settings"]["max_depth"]) == ("sklearn.tree.DecisionTreeClassifier", 4)
