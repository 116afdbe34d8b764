import pandas as pd
import pytest

from timberguard.errors import InputError


@pytest.fixture
def read_labels(read):
    return lambda labels, **options: read(pd.DataFrame({"x": 1.5, "y": labels}), "y", **options)


@pytest.mark.parametrize(
    "labels", [["01", "02"], ["yes", "no"], ["TRUE", "FALSE"], ["1.0", "0.0"], ["None", "Mild"], [-1, 1]]
)
def test_labels_come_back_as_written(labels, read_labels):
    table = read_labels(labels)
    assert table.y.tolist() == labels
    assert table.class_named(str(labels[0])) == labels[0]


def test_spellings_of_one_label_are_merged_and_reported(read_labels):
    labels = ["spam", "Spam ", "spam", "ham", "ham.", "ham"]
    table = read_labels(labels)
    assert table.y.tolist() == ["spam"] * 3 + ["ham"] * 3
    assert "Read the label 'Spam' as 'spam'." in table.notes
    assert read_labels(labels, case="keep").y.nunique() == 3


def test_an_apostrophe_is_part_of_a_label(read_labels):
    assert read_labels(["'+ve", "'-ve", "'tis"]).y.tolist() == ["'+ve", "'-ve", "'tis"]


def test_single_letters_in_both_cases_need_a_choice(read_labels):
    with pytest.raises(InputError, match="--case merge"):
        read_labels(["a", "A", "b"])
    assert read_labels(["a", "A", "b"], case="merge").y.tolist() == ["a", "a", "b"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "b", "", "?"], "'y' has no label in row 2 .line 4. and 1 more"),
        (["0", "1", "inf"], "infinite value in row 2"),
        (["a", "a"], "only one class"),
        (range(0, 900, 3), "regression target"),
        ([row / 7 for row in range(50)], "regression target"),
        ([f"kind {row}" for row in range(101)], "limit is 100"),
    ],
)
def test_refusals(labels, message, read_labels):
    with pytest.raises(InputError, match=message):
        read_labels(labels)


def test_unknown_names_list_the_valid_ones(read, clean):
    with pytest.raises(InputError, match="customer_id, joined"):
        read(clean, "result")
    with pytest.raises(InputError, match="fine, fraud"):
        read(clean, "Outcome").class_named("spam")


def test_a_second_label_column_is_not_taken_for_a_feature(read):
    with pytest.raises(InputError, match="Two columns"):
        read("x,y,y\n1,a,a\n2,b,b\n")
