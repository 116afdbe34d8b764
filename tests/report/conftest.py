import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from timberguard import audit


@pytest.fixture(scope="package")
def hostile():
    """What `audit` is given. Names and labels would be code in a page or a plot, and one reporter lies."""
    rng = np.random.default_rng(0)
    is_rare = np.arange(600) % 10 < 3
    X = pd.DataFrame(rng.normal(size=(600, 2)) + 3 * is_rare[:, None], columns=["<b>size</b>", "$x_$"])
    X["[bold]" + "long" * 30] = rng.choice(["=1+1", "</td><img src=x onerror=alert(1)>"], 600)
    X.index = [f"<i>{row}" for row in range(600)]
    reporters = np.array([f"<u>{number}" for number in rng.integers(8, size=600)])
    y = pd.Series(np.where(is_rare & (reporters != "<u>0"), "<script>alert(1)</script>", "$y_$"), X.index)
    model = DecisionTreeClassifier(min_samples_leaf=2, random_state=0)
    return {"model": model, "X": X, "y": y, "reporters": reporters, "times": rng.permutation(600)}


@pytest.fixture(scope="package")
def report(hostile):
    settings = {"budgets": [10, 0.1, 0.4], "budget": 0.1, "fail_under": "f1=0.75"}
    return audit(**hostile, **settings, defenses=["hash-bagging", "knn"])
