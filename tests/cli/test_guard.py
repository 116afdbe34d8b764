import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from sklearn.datasets import dump_svmlight_file

from tests.payments import RING, week, with_honest_change, with_ring
from timberguard import read_table

STATE = Path("guard")
COMMON = ["--model", "sklearn-tree", "--param", "min_samples_leaf=3", "--state", STATE]
ROLES = ["--label", "y", "--id", "case", "--reporter", "account"]


def saved(table, name="labels.csv", **options):
    table = table.drop(columns="truth")
    writers = {".parquet": table.to_parquet, ".xlsx": table.to_excel, ".csv": table.to_csv}
    if name.endswith("jsonl"):
        table.to_json(name, orient="records", lines=True)
    else:
        writers[Path(name).suffix](name, index=False, **options)
    return name


def result():
    return json.loads((STATE / "result.json").read_text())


def fill_in(table):
    sheet = pd.read_csv(STATE / "review.csv", dtype=str)
    sheet["answer"] = table.set_index("case")["truth"][sheet["case"]].to_numpy()
    sheet.to_csv(STATE / "review.csv", index=False)
    return sheet


def contents(folder=STATE):
    files = (path for path in folder.rglob("*.*") if path.name[0] != ".")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.fixture
def guard(run_cli):
    return lambda *arguments: run_cli("guard", *arguments, *COMMON)


@pytest.fixture
def started(guard):
    assert guard(saved(week(0, 600)), *ROLES, "--start").code == 0
    return guard


def test_a_ring_calls_until_it_is_answered_and_never_reaches_the_training_table(started):
    table = pd.concat([week(0, 600), with_ring(week(1))])
    done = started(saved(table), *ROLES)
    assert done.code == 1 and "a ring of accounts (new)" in done.out
    assert "A new incident" in (STATE / "summary.md").read_text()
    assert not pd.read_csv(STATE / "train.csv")["account"].isin(RING).any()
    before = contents()
    assert started("labels.csv").code == 1 and contents() == before

    sheet = fill_in(table)
    assert sheet.columns.tolist()[:5] == ["line", "batch", "case", "label", "answer"]
    assert table["case"].iloc[sheet["line"].astype(int) - 2].tolist() == sheet["case"].tolist()
    assert started().code == 0 and result()["incidents"][0]["status"] == "attack"
    train = pd.read_csv(STATE / "train.csv", index_col="case")
    assert train["y"][sheet["case"]].tolist() == sheet["answer"].tolist()
    assert started(saved(with_ring(week(2)))).code == 0


def test_answers_on_rows_that_have_left_the_file_free_an_honest_change(started):
    table = with_honest_change(week(1))
    assert started(saved(table)).code == 1
    fill_in(table)
    assert started(saved(with_honest_change(week(2)))).code == 0
    assert result()["incidents"][0]["status"] == "honest" and result()["held"] < 15


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.xlsx", "t.jsonl"])
def test_the_training_table_has_the_format_and_the_columns_of_the_input(guard, name):
    table = pd.concat([week(0, 60), week(1, 20)], ignore_index=True)
    table = table.assign(day=pd.date_range("2025-01-01", periods=80), note="=1+1").astype({"y": "category"})
    if name.endswith("jsonl"):
        table["day"] = table["day"].astype("str")
    for rows, more in (table[:60], [*ROLES, "--time", "day", "--drop", "note", "--start"]), (table[40:], []):
        assert guard(saved(rows, name), *more).code == 0
    found, expected = (
        read_table(path, "y", time="day")
        for path in (STATE / f"train{Path(name).suffix}", saved(table, name))
    )
    pd.testing.assert_frame_equal(found.X, expected.X)
    assert found.y.tolist() == expected.y.tolist() and found.roles["times"].equals(expected.roles["times"])
    assert list(found.cells.columns) == list(expected.cells.columns)
    assert "note" not in pd.read_csv(STATE / "review.csv")
    if name.endswith("parquet"):
        pd.testing.assert_frame_equal(pd.read_parquet(STATE / "train.parquet"), table.drop(columns="truth"))


@pytest.mark.parametrize("width", [3, 3000])
def test_libsvm_stays_libsvm(guard, width):
    X = np.zeros((80, width))
    X[:, [0, 1, -1]] = week(0, 80)[["amount", "age", "hour"]]
    y = (X[:, 0] > 0).astype(int)
    for rows, more in (slice(60), ["--start"]), (slice(60, 80), []):
        dump_svmlight_file(X[rows], y[rows], "t.svm", zero_based=False)
        assert guard("t.svm", *more).code == 0
    found = read_table(STATE / "train.svm")
    assert np.allclose(found.X.toarray() if width > 3 else found.X, X) and found.y.tolist() == y.tolist()


def test_arff_stays_arff(guard):
    head = "@relation r\n@attribute 'the size' numeric\n@attribute shop {a,'b c'}\n"
    head += "@attribute y {no,yes}\n@data\n"
    lines = [
        f"{row / 4},{['a', repr('b c'), '?'][row % 3]},{'yes' if row % 40 > 20 else 'no'}\n"
        for row in range(60)
    ]
    for count, more in (40, ["--start"]), (43, []):
        Path("t.arff").write_text(head + "".join(lines[:count]))
        assert guard("t.arff", *more).code == 0
    found, expected = read_table(STATE / "train.arff"), read_table("t.arff")
    assert found.X.equals(expected.X) and found.y.equals(expected.y)


def test_a_batch_that_is_saved_another_way_gives_the_same_training_table(started):
    shutil.copytree(STATE, "copy")
    started(saved(week(1)))
    clean = (STATE / "train.csv").read_bytes()
    shutil.rmtree(STATE), Path("copy").rename(STATE)
    table = week(1).assign(y=week(1)["y"].str.upper()).iloc[:, ::-1].rename(columns={"amount": "Amount"})
    assert started(saved(table, sep=";", decimal=",", encoding="utf-16")).code == 0
    assert (STATE / "train.csv").read_bytes() == clean


def test_a_new_class_column_and_category_and_a_batch_of_one_class(started):
    table = week(1, 20).assign(score=0.5, shop="z", y="fine")
    assert started(saved(table)).code in (0, 1)
    assert started(saved(week(2, 20).assign(score=1.5, y=["refund"] + ["fine"] * 19))).code in (0, 1)
    fill_in(pd.concat([week(0, 600), table, week(2, 20)]))
    assert started().code in (0, 1)
    train = pd.read_csv(STATE / "train.csv")
    assert (
        train["score"][:600].isna().all()
        and set(train["score"][600:]) == {0.5, 1.5}
        and "z" in set(train["shop"])
    )


def test_without_ids_a_table_may_grow_or_roll_but_not_be_shuffled(guard):
    table = pd.concat([week(0, 100), week(1, 50), week(2, 50), week(3, 50)]).drop(columns="case")
    for rows, more in (table[:100], ["--start"]), (table[:150], []), (table[80:200], []), (table[80:200], []):
        assert guard(saved(rows), "--label", "y", *more).code == 0
    assert [line["rows"] for line in result()["trend"]] == [100, 50, 50]
    assert "no new row" in guard(saved(table[:150])).out
    for rows in table[::-1], table[:120]:
        assert "another order" in guard(saved(rows)).err


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (week(1).drop(columns="age"), [], "lacks the column 'age'"),
        (week(1).drop(columns="account"), [], "lacks the column 'account'"),
        (week(1).assign(age="old"), [], "'age'"),
        (week(1), ["--label", "shop"], "started with --label y"),
        (week(1), ["--start"], "has its history"),
        (week(1), ["--undo", 1], "take no file"),
        (week(1).assign(case="same"), [], "Two rows have the id same"),
    ],
)
def test_a_wrong_file_is_refused_before_the_state_changes(started, table, options, message):
    before = contents()
    done = started(saved(table), *options)
    assert done.code == 2 and message in done.err and contents() == before


def test_a_first_run_needs_start_and_a_second_at_once_is_refused(guard):
    assert "--start" in guard(saved(week(0, 60)), *ROLES).err and not STATE.exists()
    guard("labels.csv", *ROLES, "--start")
    with FileLock(STATE / ".lock"):
        assert "Another run" in guard(saved(week(1, 60))).err


def test_undo_block_and_rewrite(started):
    tables = [(STATE / "train.csv").read_bytes()]
    for arguments in [saved(week(1))], ["--block", "U"], ["--undo", 1], ["--undo", 1], ["--clear", "U"]:
        assert started(*arguments).code == 0
        tables[result()["version"] :] = [(STATE / "train.csv").read_bytes()]
    assert len(tables) == 5 and tables[4] == tables[0] and b",U," not in tables[2]
    for version, table in enumerate(tables):
        started("--rewrite", version)
        assert (STATE / f"train-{version}.csv").read_bytes() == table


def test_a_full_disk_at_any_write_ends_in_the_same_state(started, monkeypatch):
    fill_in(week(0, 600))
    shutil.copytree(STATE, "before")
    code, expected, sync = started(saved(with_ring(week(1, 150)))).code, contents(), os.fsync
    for failing in range(1, 100):
        shutil.rmtree(STATE), shutil.copytree("before", STATE)
        calls = iter(range(1, 100))

        def write(file, calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")
            sync(file)

        monkeypatch.setattr(os, "fsync", write)
        if (done := started("labels.csv")).code == code:
            break
        assert "No space left" in done.err
        assert started("labels.csv").code == code and contents() == expected
    assert failing > 8


def test_the_folder_is_as_private_as_the_table(guard):
    Path(saved(week(0, 60))).chmod(0o600)
    guard("labels.csv", *ROLES, "--start")
    assert not any(path.stat().st_mode & 0o077 for path in STATE.rglob("*") if path.name != ".lock")


def test_dates_that_a_spreadsheet_has_turned_into_serials_stay_dates(guard):
    guard(saved(week(0, 60).assign(ts="2026-01-05")), *ROLES, "--time", "ts", "--start")
    guard(saved(week(1, 20).assign(ts=46034)))
    assert pd.read_csv(STATE / "train.csv")["ts"].unique().tolist() == ["2026-01-05", "2026-01-12"]
