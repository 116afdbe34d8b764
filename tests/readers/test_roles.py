import pandas as pd
import pytest

from timberguard.errors import InputError

TEXT = 'x,y,who,when,w\n1.5,a,007,31/01/2024,"1,000.5"\n2.5,b,7,01/02/2024,2\n3.5,a,,02/02/2024,3\n'
ROLES = {"group": "who", "reporter": "WHO", "time": "when", "weight": "w"}


def test_roles_are_read_and_are_no_features(read):
    table = read(TEXT, **ROLES)
    assert (list(table.X), table.label) == (["x"], "y")
    assert table.left_out == {"who": "group", "when": "time", "w": "weight"}
    assert table.roles["reporters"].fillna("nobody").tolist() == ["007", "7", "nobody"]
    assert table.roles["sample_weight"].tolist() == [1000.5, 2, 3]
    assert table.take([1]).roles["times"].tolist() == [pd.Timestamp("2024-02-01")]
    assert list(read(TEXT, **ROLES, keep="when").X) == ["x", "when"]


def test_a_test_file_may_lack_roles(read):
    test = read("x,y,w\n1.5,a,4\n", name="test.csv", like=read(TEXT, **ROLES))
    assert {role: values.tolist() for role, values in test.roles.items()} == {"sample_weight": [4]}


def test_a_role_can_be_given_afterwards(read):
    table = read(TEXT, "y").take([1, 0]).with_role("reporter", "who")
    assert table.roles["reporters"].to_dict() == {1: "7", 0: "007"}


@pytest.mark.parametrize(
    ("role", "message"),
    [
        ({"time": "city"}, "dates or numbers"),
        ({"weight": "city"}, "'Zürich'"),
        ({"group": "outcome"}, "both"),
    ],
)
def test_unfit_roles(role, message, read, clean):
    with pytest.raises(InputError, match=message):
        read(clean, "outcome", **role)


def test_an_annotator_is_not_taken_for_an_id(read, clean):
    assert "annotator_id" in read(clean.rename(columns={"customer_id": "annotator_id"})).X


def test_lines_count_titles_gaps_and_breaks_within_cells(read):
    table = read('Title\nx,note,y\n1,"a\nb",no\n\n  \n2,c,yes\n,,\n3,d,no')
    assert table.lines.tolist() == [3, 7, 9]
