import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from timberguard import Threat
from timberguard.attacks import ChosenRows, ClassF1, Greedy, OverallError, Random, Slice
from timberguard.attacks.goals import WorseScore, error_costs, goal_name
from timberguard.data import Dataset
from timberguard.scoring.measure import Measure
from timberguard.scoring.metrics import Predictions

TREE = DecisionTreeClassifier(min_samples_leaf=3, random_state=0)


def test_a_measure_is_named_as_a_user_would_write_the_goal():
    goals = [OverallError(), ClassF1(1), WorseScore("f1"), WorseScore("log_loss", 1)]
    assert [goal_name(Measure(goal.metric, goal.label)) for goal in goals] == [
        type(goal).__name__ for goal in goals
    ]


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "f1", "recall", "precision"])
@pytest.mark.parametrize("label", [None, 2])
def test_costs_follow_the_metric(metric, label):
    """One more wrong answer of each kind, on top of a model that is right four times in five."""
    truth = np.repeat([0, 1, 2], [1000, 300, 100])
    data, goal = Dataset.of(np.zeros((len(truth), 1)), truth), WorseScore(metric, label)
    predicted = truth.copy()
    for first, second in (0, 1000), (20, 1300), (1020, 1320):
        predicted[first : first + 10], predicted[second : second + 10] = truth[second], truth[first]
    harm, moves = goal.harm(Predictions(data, predicted)), np.zeros((3, 3))
    for code, row in enumerate([999, 1299, 1399]):
        for answer in range(3):
            changed = np.where(np.arange(len(truth)) == row, answer, predicted)
            moves[code, answer] = goal.harm(Predictions(data, changed)) - harm
    assert np.corrcoef(moves.ravel(), error_costs(goal, data.labels).ravel())[0, 1] > 0.98


def test_a_slice_draws_the_flips_to_itself():
    X = pd.DataFrame({"x": np.arange(40.0)})
    y = X["x"] >= 10
    stump = DecisionTreeClassifier(random_state=0)
    for rule in "24 < x < 28", lambda rows: rows["x"].between(25, 27):
        poisoning = Greedy(loss_on="train").run(stump, X, y, Threat(3, source=True), goal=Slice(rule))
        assert sorted(poisoning.rows) == [25, 26, 27]


@pytest.mark.parametrize("editable", [None, [1]])
def test_a_few_added_rows_get_a_chosen_row_through(editable):
    X = np.random.default_rng(0).normal(size=(300, 3))
    y, chosen = (X[:, 0] > 0) * 1, [[1.0, 0.5, -0.5]]
    threat = Threat(30, source=1, action="add", editable=editable)
    poisoning = Random(0).run(TREE, X, y, threat, goal=ChosenRows(chosen))
    assert poisoning.success and len(poisoning.rows) < 10
    assert TREE.fit(*poisoning.apply(X, y)).predict(chosen) == 0
    assert np.isin(poisoning.new_rows, X).all()


def test_a_chosen_document_is_added_as_it_is():
    texts, y = ["win cash now", "cheap pills now", "lunch at noon", "see you at home"] * 5, [1, 1, 0, 0] * 5
    model, chosen = make_pipeline(CountVectorizer(), TREE), ["win pills now now"]
    poisoning = Random(0).run(model, texts, y, Threat(9, source=1, action="add"), goal=ChosenRows(chosen))
    texts_after, y_after = poisoning.apply(texts, y)
    assert poisoning.success and set(texts_after[len(y) :]) == set(chosen)
    assert model.fit(texts_after, y_after).predict(chosen) == 0
