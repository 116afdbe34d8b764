import pandas as pd
import pytest

from timberguard.errors import InputError


@pytest.fixture
def read_labels(read):
    return lambda labels, **options: read(pd.DataFrame({"x": 1.5, "y": labels}), "y", **options)


@pytest.mark.parametrize(
    "labels", [["01", "02"], ["yes", "no"], ["TRUE", "FALSE"], ["1.0", "0.5"], ["None", "Mild"], [-1, 1]]
)
def test_labels_come_back_as_written(labels, read_labels):
    table = read_labels(labels)
    assert table.y.tolist() == labels
    assert table.class_named(str(labels[0])) == labels[0]


@pytest.mark.parametrize("labels", [["1.0", "0.0"], ["1,00", "0"], ["1.000000e+00", "0.000000e+00"]])
def test_whole_numbers_with_decimals_are_whole_numbers(labels, read_labels):
    table = read_labels(labels)
    assert table.y.tolist() == [1, 0]
    assert table.class_named(labels[0]) == 1


@pytest.mark.parametrize("joined", ["{}#{}", "{}, {}", "{}|{}", '["{}", "{}"]'])
def test_tags_in_another_order_are_one_class(joined, read_labels):
    usual, other = joined.format("wait", "fee"), joined.format("fee", "wait")
    table = read_labels(["fee", usual, other, usual])
    assert table.y.tolist() == ["fee", usual, usual, usual]
    assert table.class_named(other) == usual
    assert read_labels(["fee", usual, other], case="keep").y.nunique() == 3


def test_numbers_with_a_decimal_comma_are_not_tags(read_labels):
    assert read_labels(["1", "1,2", "2,1"]).y.nunique() == 3


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (["2024-05-01T10:00:00Z", "2024-05-02T10:00:00Z"] * 15, "holds dates"),
        (["31/01/2024", "01/02/2024"] * 15, "holds dates"),
        ([f"remark {row}" for row in range(30)], "Most values"),
        (["", "late", "early"] * 10, "no value in 10 row"),
    ],
)
def test_a_last_column_that_is_unlike_a_label_is_not_taken_for_one(last, message, read, clean):
    with pytest.raises(InputError, match=f"{message}.*--label"):
        read(clean.assign(extra=last))


def test_rows_with_no_label_are_set_aside_and_sway_nothing(read):
    text = "id,x,w,label\n1,1.5,1,1.0\n2,soon,,\n3,2.5,2,0.0\n4,,,?\n5,3.5,3,1.0\n"
    table = read(text, weight="w")
    for each in (table, read(text, name="test.csv", like=table)):
        assert each.y.to_dict() == {0: 1, 2: 0, 4: 1}
        assert each.X["x"].to_dict() == {0: 1.5, 2: 2.5, 4: 3.5}
        assert each.roles["sample_weight"].to_dict() == {0: 1, 2: 2, 4: 3}
        assert (each.summary()["rows"], each.summary()["unlabelled"]) == (3, 2)
        assert any("Set aside 2 row(s)" in note for note in each.notes)
    listed = table.identify(pd.DataFrame({"line": [6]}), [2])
    assert listed.to_dict("split")["data"] == [[4, 6, "5"]]


def test_a_training_class_named_like_a_gap_is_a_class_in_a_test_file(read, read_labels):
    train = read_labels(["EU", "SA", "APAC", "NA"])
    assert read("x,y\n1.5,NA\n2.5,EU\n", name="test.csv", like=train).y.tolist() == ["NA", "EU"]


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
        (["", "?"], "'y' has no label in any row"),
        (["0", "", "1", "inf"], "infinite value in row 3 .line 5"),
        (["a,b", "b,a", "c,a"], "'a,b' and 'b,a'. Add --case merge"),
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
