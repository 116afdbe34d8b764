import numpy as np
import pandas as pd
import pytest

from timberguard import InputError
from timberguard.data.annotators import labelled_rows

Y = pd.DataFrame({"ann": [1, None, 0], "bo": [1, 2, None]}, index=list("xyz"))


def test_a_column_per_annotator_gives_a_row_per_vote():
    X = pd.DataFrame({"post_id": [7, 8, 9], "size": [0.5, 1.5, 2.5]}, index=Y.index)
    data = labelled_rows(X, Y)
    assert data.y.tolist() == [1, 1, 2, 0]
    assert data.classes.dtype.kind == "i"
    assert data.reporters.tolist() == ["ann", "bo", "bo", "ann"]
    assert data.groups.tolist() == [0, 0, 1, 2]
    assert data.without_role_columns().X.to_dict("list") == {"size": [0.5, 0.5, 1.5, 2.5]}
    assert data.index.tolist() == labelled_rows(None, Y).index.tolist() == list("xxyz")


def test_what_is_no_table_of_votes_is_refused():
    with pytest.raises(InputError, match="leave reporters out"):
        labelled_rows(None, Y, reporters=list("abc"))
    with pytest.raises(InputError, match="one-hot"):
        labelled_rows(None, pd.DataFrame(np.eye(3)))
    with pytest.raises(InputError, match="4 rows"):
        labelled_rows(np.ones((4, 1)), Y)
