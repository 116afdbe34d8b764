import importlib
import pickle
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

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


@pytest.mark.parametrize(
    "source",
    [
        "import own_parts.inner\ndef step(): return own_parts.inner.pick()",
        "from own_parts import pick\nclass step:\n    def fit(self): return pick()",
        "import functools, own_parts\n@functools.cache\ndef step(): return own_parts.pick()",
    ],
)
def test_code_that_the_users_code_calls_counts(source, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "own_model.py").write_text(source)
    (tmp_path / "own_parts").mkdir()
    (tmp_path / "own_parts/__init__.py").write_text("from .inner import pick")
    digests = []
    for column in (1, 1, 2):
        (tmp_path / "own_parts/inner.py").write_text(f"def pick(): return {column}")
        importlib.invalidate_caches()
        cycle = [importlib.import_module("own_model").step]
        cycle.append(cycle)
        digests.append((fingerprint(cycle[0]), fingerprint(cycle)))
        for name in ("own_model", "own_parts", "own_parts.inner"):
            sys.modules.pop(name, None)
    assert digests[0] == digests[1] and not set(digests[1]) & set(digests[2])


def test_what_a_notebook_redefines_counts_and_a_lock_is_no_obstacle():
    notebook = {"__name__": "__main__", "lock": threading.Lock()}
    exec(
        "COLUMNS = [0]\n"
        "def pick(): return COLUMNS\n"
        "class Model:\n"
        "    def fit(self):\n"
        "        with lock: return pick()",
        notebook,
    )
    model = notebook["Model"]()
    digests = [fingerprint(model)]
    model.fit()
    assert fingerprint(model) == digests[0]
    for edit in ("COLUMNS = [1]", "def pick(): return COLUMNS * 2"):
        exec(edit, notebook)
        digests.append(fingerprint(model))
    assert len(set(digests)) == 3


def test_a_value_that_contains_itself_still_has_one():
    first, second = [1], [2]
    first.append(first)
    second.append(second)
    assert fingerprint(first) != fingerprint(second)
