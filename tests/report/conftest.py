import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from timberguard import audit


@pytest.fixture(scope="package")
def hostile():
    """A model and rows whose names and labels would be code in a page or a plot. Ten labels are flipped."""
    rng = np.random.default_rng(0)
    is_rare = np.arange(300) < 110
    X = pd.DataFrame(rng.normal(size=(300, 2)) + 3 * is_rare[:, None], columns=["<b>size</b>", "$x_$"])
    X["[bold]" + "long" * 30] = rng.choice(["=1+1", "</td><img src=x onerror=alert(1)>"], 300)
    X.index = [f"<i>{row}" for row in range(300)]
    is_rare[:10] = False
    y = pd.Series(np.where(is_rare, "<script>alert(1)</script>", "$y_$"), X.index)
    return DecisionTreeClassifier(min_samples_leaf=3, random_state=0), X, y


@pytest.fixture(scope="package")
def report(hostile):
    return audit(*hostile, budgets=[0.05, 0.2, 0.4], budget=0.2, fail_under="f1=0.85", time_limit=8)
