import numpy as np
import pandas as pd
import pytest

from timberguard import InputError, read_table
from timberguard.readers.guesses import with_guesses
from timberguard.writers import repaired_name, write_repaired

WIDE = pd.DataFrame(
    {
        "post_id": ["p1", "p2", "p3", "p4"],
        "size": [1.5, 2.5, 3.5, 4.5],
        "annotator_1": ["spam", None, "ham", None],
        "annotator_2": ["Spam", "ham", "NA", None],
        "annotator_3": ["spam", "spam", "ham", None],
    }
)
SAVE = {
    "csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "parquet": pd.DataFrame.to_parquet,
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "json": lambda frame, path: frame.to_json(path, orient="records"),
}


def read(frame, folder, suffix="csv", **options):
    SAVE[suffix](frame, path := folder / f"wide.{suffix}")
    return with_guesses(read_table(path, **options), for_a_model=False)


@pytest.mark.parametrize("suffix", SAVE)
def test_each_label_is_a_vote_and_the_repair_reads_back(tmp_path, suffix):
    table = read(WIDE, tmp_path, suffix)
    assert table.y.tolist() == ["spam", "spam", "spam", "ham", "spam", "ham", "ham"]
    assert table.dataset.reporters.tolist() == [f"annotator_{n}" for n in (1, 2, 3, 2, 3, 1, 3)]
    assert table.dataset.groups.tolist() == list("0001122")
    assert table.ids["post_id"].tolist() == ["p1"] * 3 + ["p2"] * 2 + ["p3"] * 2
    assert table.X.to_dict("list") == {"size": [1.5] * 3 + [2.5] * 2 + [3.5] * 2}

    labels, path = table.y.mask(table.y.index == 3, "spam"), tmp_path / repaired_name(table)
    write_repaired(table, labels, path, keep=np.arange(7) != 0)
    again = read_table(path, reporter="annotator", group="item_id")
    assert again.y.tolist() == labels.tolist()[1:]
    assert again.X["size"].tolist() == table.X["size"].tolist()[1:]


def test_lines_point_to_the_file(tmp_path):
    assert read(WIDE, tmp_path).lines.tolist() == [2, 2, 2, 3, 3, 4, 4]


@pytest.mark.parametrize(
    ("names", "label"),
    [
        (["Rater A", "Rater B", "Rater C"], None),
        (["coder1", "coder2", "coder3"], None),
        (["labeler_ann", "labeler_bo", "labeler_cy"], None),
        (["ann", "bo", "cy"], "ann, bo,cy"),
        (["v1", "v2", "v3"], "V*"),
    ],
)
def test_other_names(tmp_path, names, label):
    table = read(WIDE.set_axis(["task", "gold", *names], axis=1), tmp_path, label=label)
    assert sorted(set(table.dataset.reporters)) == names
    assert set(table.dataset.groups) == {"p1", "p2", "p3"}
    assert not table.dataset.has_features


@pytest.mark.parametrize("label", [None, "label"])
def test_beside_a_label_column_they_are_no_features(tmp_path, label):
    table = read(WIDE.assign(label=[0, 1, 0, 1]), tmp_path, label=label)
    assert (len(table), list(table.X)) == (4, ["size"])


def test_columns_about_an_annotator_are_not_votes(tmp_path):
    frame = pd.DataFrame({"rater_age": [30, 41, 52], "rater_city": list("abc"), "toxic": [0, 1, 0]})
    assert read(frame, tmp_path).label == "toxic"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "annotator_1,bob"}, "bob"),
        ({"label": "*_1"}, "only the column 'annotator_1'"),
        ({"label": "annotator_*", "reporter": "post_id"}, "Leave --reporter out"),
    ],
)
def test_bad_options(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        read(WIDE, tmp_path, **options)
