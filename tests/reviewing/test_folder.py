import pytest

from timberguard import read_table
from timberguard.errors import InputError
from timberguard.reviewing import ReviewFolder, load_answers


@pytest.fixture
def table_of(tmp_path):
    def save_and_read(text, name="a.csv", **options):
        (tmp_path / name).write_text(text)
        return read_table(tmp_path / name, **options)

    return save_and_read


def store(folder, table, answers):
    review = ReviewFolder.open(folder, table)
    for row, label in answers.items():
        review.record(review.key_of(row), label)
    review.save()


def test_identical_rows_keep_their_own_answers(table_of, tmp_path):
    table = table_of("x,y\n1.5,a\n1.5,a\n1.5,b\n2.5,b\n")
    store(tmp_path, table, {1: "b", 2: None})
    assert load_answers(tmp_path, table) == {1: "b", 2: None}
    assert load_answers(tmp_path, table_of("x,y\n1.50,b\n2.5,b\n7,a\n1.5,a\n1.5,a\n")) == {3: "b", 0: None}


def test_rows_are_found_whatever_the_options_spellings_and_repairs(table_of, tmp_path):
    store(tmp_path, table_of("x,day,who,y\n,2024-01-31,ann,a\n2,,,b\n3,2024-02-01,bo,b\n"), {0: "b", 1: "a"})
    table = table_of("who;day;x;y\n;;2,0;a\nann;31.01.2024;;b\n", time="day", reporter="who")
    assert load_answers(tmp_path, table) == {1: "b", 0: "a"}


def test_sparse_rows_are_found(table_of, tmp_path):
    store(tmp_path, table_of("1 9000:1\n0 2:1\n", "a.svm"), {0: "0"})
    assert load_answers(tmp_path, table_of("0 2:1\n1 9500:1\n1 9000:1\n", "a.svm")) == {2: 0}


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format_version": 3}', "format 3"), ("[" * 9999, "damaged")],
    ids=["newer", "damaged"],
)
def test_a_store_that_cannot_be_read_is_refused(content, message, table_of, tmp_path):
    (tmp_path / "answers.json").write_text(content)
    with pytest.raises(InputError, match=message):
        ReviewFolder.open(tmp_path, table_of("x,y\n1,a\n2,b\n"))


@pytest.mark.parametrize("name", ["index", "", "id", "номер"])
def test_a_counter_is_an_id_until_it_is_renumbered(name, table_of, tmp_path):
    def table(*rows):
        return table_of("\n".join([f"{name},x,y", *rows]), header=1)

    store(tmp_path, table("0,p,a", "1,p,a", "2,q,b", "3,r,b"), {1: "b", 2: "a"})
    assert load_answers(tmp_path, table("1,p,a", "3,r,b", "0,p,a", "2,q,b")) == {0: "b", 3: "a"}
    assert load_answers(tmp_path, table("0,q,b", "1,r,b", "2,p,a", "3,p,a")) == {0: "a"}


def test_an_answer_waits_for_its_row_and_passes_to_no_duplicate_with_another_label(table_of, tmp_path):
    store(tmp_path, whole := table_of("x,y\np,a\np,b\nq,a\n"), {0: "a"})
    assert load_answers(tmp_path, table_of("x,y\np,b\nq,a\n")) == {}
    assert load_answers(tmp_path, whole) == {0: "a"}


def test_a_column_that_is_dropped_later_leaves_the_file(table_of, tmp_path):
    text = "x,note,y\np,secret,a\np,other,a\nq,third,b\n"
    store(tmp_path, table_of(text), {0: "b"})
    store(tmp_path, table := table_of(text, drop="note"), {})
    assert "secret" not in (tmp_path / "answers.json").read_text()
    assert load_answers(tmp_path, table) == {0: "b"}
