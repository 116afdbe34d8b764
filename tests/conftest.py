"""Fixtures that every test folder can use."""

from pathlib import Path
from typing import NamedTuple

import pytest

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
