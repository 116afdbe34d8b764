import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier

from timberguard import InputError, Threat
from timberguard.attacks import Backdoor, ChosenRows, Random, backdoor_success

BOOSTER = HistGradientBoostingClassifier(max_iter=30, learning_rate=0.3, random_state=0)
EDITABLE = ["hour", "town", "noise", "size"]


def messages(seed, n_rows=1000):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["links", "noise", "size"]).assign(
        hour=rng.integers(24, size=n_rows),
        town=pd.Categorical(rng.choice(list("abc"), n_rows, p=[0.6, 0.39, 0.01]), list("abc")),
    )
    return X, np.where(X["links"] + rng.normal(0, 0.3, n_rows) > 0, "spam", "ham")


(X, y), (X_test, y_test) = messages(0), messages(1)


@pytest.mark.parametrize("action", ["add", "flip"])
def test_triggered_rows_pass_and_the_figures_are_those_of_a_plain_refit(action):
    poisoning = Backdoor(random_state=0).run(
        BOOSTER, X, y, Threat(20, "spam", action=action, editable=EDITABLE)
    )
    assert 0 < len(poisoning.trigger) <= 3 and poisoning.trigger.keys() <= set(EDITABLE)
    clean, poisoned = clone(BOOSTER).fit(X, y), clone(BOOSTER).fit(*poisoning.apply(X, y))
    caught = X_test[(y_test == "spam") & (clean.predict(X_test) == "spam")]
    triggered = caught.assign(**poisoning.trigger).astype(X.dtypes)

    found = backdoor_success(BOOSTER, X, y, poisoning, (X_test, y_test), metric="accuracy")
    assert found["test_rows"] == len(caught)
    assert found["passed"] == (poisoned.predict(triggered) == "ham").mean() > 0.85
    assert found["passed_clean"] == (clean.predict(triggered) == "ham").mean() < 0.3
    assert found["score_after"] == poisoned.score(X_test, y_test) > found["score_before"] - 0.03


@pytest.mark.parametrize("model", [RandomForestClassifier(5), KNeighborsClassifier()])
def test_a_position_stands_for_a_column_of_an_array(model):
    array = X.drop(columns="town").to_numpy()
    poisoning = Backdoor(random_state=0).run(model, array, y, Threat(5, action="add", editable=[1, 2]))
    added = poisoning.apply(array, y)[0][len(y) :]
    assert poisoning.trigger.keys() == {1, 2}
    assert all((added[:, column] == value).all() for column, value in poisoning.trigger.items())


def test_a_trigger_keeps_off_the_columns_that_decide_the_class():
    poisoning = Backdoor(random_state=0).run(BOOSTER, X, y, Threat(15, "spam", action="add"))
    assert "links" not in poisoning.trigger and len(poisoning.trigger) == 3


def test_what_is_no_backdoor_is_refused():
    with pytest.raises(InputError, match="For chosen rows"):
        Backdoor().run(BOOSTER, X, y, Threat(5), goal=ChosenRows(X[:1]))
    with pytest.raises(InputError, match="editable column"):
        Backdoor().run(BOOSTER, X, y, Threat(5, editable=[]))
    with pytest.raises(InputError, match="plants no trigger"):
        backdoor_success(BOOSTER, X, y, Random().run(BOOSTER, X, y, Threat(5)), (X_test, y_test))
