import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from timberguard.defenses import HashBagging, LabelRepair
from timberguard.evaluation.comparison_result import _snippet

MODEL = make_pipeline(FunctionTransformer(lambda X: X), DecisionTreeClassifier())


def pasted(source, **known):
    exec(source, known)
    return known["defended"]


@pytest.mark.parametrize("label", ["a');print('run", "two\nlines", np.str_("spam"), np.int64(1)])
def test_the_snippet_names_the_users_model_and_keeps_a_class_name_a_value(label):
    defended = pasted(_snippet("LabelRepair", LabelRepair(MODEL, source=label), MODEL), model=MODEL)
    assert defended.source == label and defended.estimator is MODEL


def test_a_defense_around_another_model_goes_by_the_name_that_the_user_gave_it():
    own = HashBagging(DecisionTreeClassifier(max_depth=2))
    assert pasted(_snippet("mine", own, MODEL), defenses={"mine": own}) is own
