"""Fixtures that every test folder can use."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import timberguard
from timberguard.cli.main import main


class CliRun(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def run_cli(capsys, monkeypatch, tmp_path):
    """Run `timberguard ARGUMENTS...` in this process, with tmp_path as the working folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return CliRun(code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def cancer_csv(tmp_path_factory):
    """200 rows of the breast cancer data: `id`, six features, and `diagnosis` (benign or malignant)."""
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer(as_frame=True)
    frame = data.data.iloc[:, :6].assign(diagnosis=data.target_names[data.target]).sample(200, random_state=0)
    frame.insert(0, "id", [f"{row:04}" for row in frame.index])
    path = tmp_path_factory.mktemp("data") / "cancer.csv"
    frame.to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets beside the checkout. A test that needs it skips without it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not here")
    return folder


@pytest.fixture(scope="session")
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


@pytest.fixture(scope="session")
def report(hostile):
    settings = {"budgets": [10, 0.1, 0.4], "budget": 0.1, "fail_under": "f1=0.75"}
    return timberguard.audit(**hostile, **settings, defenses=["hash-bagging", "knn"])
