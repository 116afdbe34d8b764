import numpy as np
import pandas as pd
import pytest

from timberguard import InputError
from timberguard.data import Dataset

X = pd.DataFrame({"a": [1.0, 2, 3, 4], "b": list("wxyz")}, index=[9, 8, 7, 6])
y = pd.Series(["no", "yes", "no", "maybe"], X.index)


def test_what_is_known_of_a_row_follows_it():
    data = Dataset.of(
        X,
        y,
        sample_weight=[1, 2, 3, 4],
        groups=["g", None, "h", "g"],
        times=["2024-01-03", "2024-01-01T01:00+01:00", None, "2024-01-02"],
        reporters=pd.Series([5, 6, 7, 8], index=[3, 2, 1, 0]),
        fit_params={"margin": np.arange(4), "verbose": False},
    )
    part = data.take([1, 0])
    assert part.y.equals(y.iloc[[1, 0]]) and part.X.equals(X.iloc[[1, 0]])
    assert (part.classes.tolist(), part.counts.tolist()) == (["maybe", "no", "yes"], [0, 1, 1])
    assert [part.weights.tolist(), part.groups.tolist(), part.reporters.tolist()] == [
        [2, 1],
        [None, "g"],
        [6, 5],
    ]
    assert part.times[0] == np.datetime64("2024-01-01")
    assert (part.fit_params["margin"].tolist(), part.fit_params["verbose"]) == ([1, 0], False)


def test_other_rows_get_the_same_columns_and_classes():
    other = Dataset.of(X, y).alike("test", (X[["b", "a"]][:1], ["yes"]))
    assert (other.X.columns.tolist(), other.codes.tolist()) == (["a", "b"], [2])


@pytest.mark.parametrize(
    ("roles", "cause"),
    [
        ({"sample_weight": [1, -1, 1, 1]}, "Row 1"),
        ({"sample_weight": [0] * 4}, "all zero"),
        ({"groups": [1, 2]}, "groups has the shape"),
        ({"reporters": "who"}, "not a name"),
        ({"times": ["01/02/2024"] * 4}, "01/02/2024"),
    ],
)
def test_bad_roles_are_refused(roles, cause):
    with pytest.raises(InputError, match=cause):
        Dataset.of(X, y, **roles)
