from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest

from timberguard import InputError
from timberguard.studies import datasets
from timberguard.studies.datasets import load_dataset


def test_a_folder_holds_a_file_per_set(tmp_path):
    (tmp_path / "wine.csv").write_text("a,b,target\n1,2,0\n3,4,1\n")
    X, y = load_dataset("wine", tmp_path)
    assert (X.tolist(), y.tolist()) == ([[1, 2], [3, 4]], [0, 1])


@pytest.mark.parametrize(
    ("text", "message"), [(None, "Cannot read"), ("a,y\n1,2\n", "0 and 1"), ("a,y\nx,1\n", "numeric")]
)
def test_a_bad_file_is_refused(tmp_path, text, message):
    if text:
        (tmp_path / "wine.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        load_dataset("wine", tmp_path)


def test_downloads_are_put_in_the_papers_form(monkeypatch):
    served = {
        44972: (pd.DataFrame({"pH": [3.5]}), None),
        44971: (pd.DataFrame({"pH": [3.0, 3.1]}), None),
        1116: (
            pd.DataFrame({"molecule_name": ["a", "b"], "f1": [4, 5]}),
            pd.Series(["1", "0"], dtype="category"),
        ),
    }
    monkeypatch.setattr(datasets, "fetch_openml", lambda data_id, **_: served[data_id])
    np.testing.assert_equal(load_dataset("wine"), ([[3.5], [3.0], [3.1]], [1, 0, 0]))
    np.testing.assert_equal(load_dataset("musk2"), ([[4], [5]], [1, 0]))


def test_a_failed_download_points_to_the_folder_option(monkeypatch):
    def offline(**_):
        raise URLError("no route")

    monkeypatch.setattr(datasets, "fetch_openml", offline)
    with pytest.raises(InputError, match="--data-dir"):
        load_dataset("spambase")
