import importlib
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from timberguard.runner import fingerprint as module
from timberguard.runner.fingerprint import fingerprint


def frame():
    return pd.DataFrame(
        {
            "number": [1.0, np.nan],
            "count": pd.array([1, None], dtype="Int64"),
            "text": ["a", "b"],
            "kind": pd.Categorical(["x", "y"]),
            "day": pd.to_datetime(["2020-01-01", "2020-01-02"]),
        }
    )


def test_equal_values_agree_however_they_lie_in_memory():
    assert fingerprint(frame()) == fingerprint(pickle.loads(pickle.dumps(frame())))
    array = np.arange(6).reshape(2, 3)
    assert fingerprint(array) == fingerprint(np.asfortranarray(array))
    shared = ["a", 1]
    assert fingerprint([shared, shared]) == fingerprint([["a", 1], ["a", 1]])


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.assign(number=[1.0, 2.0]),
        lambda table: table.assign(count=pd.array([2, None], dtype="Int64")),
        lambda table: table.assign(text=["a", "c"]),
        lambda table: table.assign(kind=pd.Categorical(["x", "z"])),
        lambda table: table.assign(kind=table["kind"].cat.as_ordered()),
        lambda table: table.assign(day=table["day"] + pd.Timedelta("1s")),
        lambda table: table.rename(columns={"text": "words"}),
        lambda table: table.set_axis([5, 6]),
    ],
)
def test_any_change_to_a_frame_shows(change):
    assert fingerprint(change(frame())) != fingerprint(frame())


def test_settings_and_inline_functions_of_a_model_count():
    def model(depth, power):
        return make_pipeline(FunctionTransformer(lambda X: X**power), DecisionTreeClassifier(max_depth=depth))

    assert fingerprint(model(2, 1)) == fingerprint(model(2, 1))
    assert len({fingerprint(model(2, 1)), fingerprint(model(3, 1)), fingerprint(model(2, 2))}) == 3


def test_the_source_of_a_users_own_class_counts(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    digests = set()
    for body in ("depth = 1", "depth = 22"):
        (tmp_path / "own_model.py").write_text(f"class Model:\n    {body}\n")
        importlib.invalidate_caches()
        module._origin.cache_clear()
        digests.add(fingerprint(importlib.import_module("own_model").Model()))
        del sys.modules["own_model"]
    assert len(digests) == 2


def test_a_value_that_contains_itself_still_has_one():
    first, second = [1], [2]
    first.append(first)
    second.append(second)
    assert fingerprint(first) != fingerprint(second)
