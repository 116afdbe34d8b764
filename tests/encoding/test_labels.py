import numpy as np
import pandas as pd
import pytest

from timberguard.encoding import LabelCoding, take_rows
from timberguard.errors import InputError

LABELS = [
    ["b", "a", "b"],
    (5, -1, 5),
    np.array(["b", "a", "b"]),
    np.array([True, False, True]),
    np.array([2, 1, 2], dtype=np.int8),
    pd.Series(["b", "a", "b"], index=[7, 7, 3], name="y"),
    pd.Series([2, 1, 2], dtype="Int64"),
    pd.Series([2, 1, 2], dtype=object),
    pd.Series(pd.Categorical(["b", "a", "b"], ["z", "b", "a"])),
    pd.Categorical(["b", "a", "b"]),
    pd.DataFrame({"y": [1, 0, 1]}),
]


@pytest.mark.parametrize("y", LABELS)
def test_codes_come_back_in_the_type_of_y(y):
    coding = LabelCoding(y)
    assert coding.codes.tolist() == coding.encode(y).tolist() == [1, 0, 1]
    assert coding.decode(coding.codes).tolist() == np.ravel(y).tolist()
    changed = coding.like_y([0, 0, 1])
    assert type(changed) is type(y)
    assert getattr(changed, "dtype", None) == getattr(y, "dtype", None)
    assert coding.encode(changed).tolist() == [0, 0, 1]
    if isinstance(y, pd.Series):
        assert changed.index.equals(y.index)
        assert changed.name == y.name


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", np.nan], "row 1"),
        ([None, 1], "row 0"),
        (["a", 1], "mix int and str"),
        ([], "no labels"),
        ([[1, 2]], "one label per row"),
    ],
)
def test_refuses_bad_labels(y, message):
    with pytest.raises(InputError, match=message):
        LabelCoding(y)


def test_unknown_class_lists_the_valid_ones():
    with pytest.raises(InputError, match="'ham', 'spam'"):
        LabelCoding(["spam", "ham"]).code_of("eggs")


def test_take_rows_goes_by_position_or_mask():
    assert take_rows(pd.Series([1, 2, 3], index=[2, 1, 0]), [0]).tolist() == [1]
    assert take_rows(["a", "b"], np.array([False, True])) == ["b"]
    assert take_rows(np.eye(2), []).shape == (0, 2)
