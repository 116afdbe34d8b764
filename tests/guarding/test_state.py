import json
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from tests.payments import FEATURES, MODEL, RING, week, with_ring
from timberguard import Guard, InputError
from timberguard.guarding.judging import sample
from timberguard.guarding.state import files

TABLE = week(0, 90).assign(gap=lambda table: table["hour"].mask(table["age"] > 60))
NUMBERS, LABELS = TABLE[["amount", "age", "gap"]].to_numpy(), TABLE["y"]
TYPED = TABLE[[*FEATURES, "gap"]].astype({"shop": "category", "age": "Int32"}).set_axis(TABLE["case"])
CONTAINERS = {
    "frame": (
        TYPED.assign(big=TYPED["hour"] > 9, mixed=[1, "a"] * 45),
        LABELS.astype("category").set_axis(TABLE["case"]),
    ),
    "numbered columns": (pd.DataFrame(NUMBERS), (LABELS == "fraud").to_frame()),
    "array": (NUMBERS.astype(np.float32), (LABELS == "fraud").to_numpy(np.int8)),
    "lists": (NUMBERS[:, :2].tolist(), LABELS.tolist()),
    "sparse": (sparse.csr_matrix(NUMBERS[:, :2]), LABELS.to_numpy(str)),
    "polars": (
        pl.from_pandas(TABLE[FEATURES]).with_columns(odd=pl.Series([None, np.nan, 1.0] * 30)),
        pl.Series("y", LABELS.tolist()),
    ),
    "texts": (
        [f"paid {shop} {label}" for shop, label in zip(TABLE["age"], LABELS, strict=True)],
        LABELS.tolist(),
    ),
    "dicts": (TABLE[FEATURES].to_dict("records"), LABELS.tolist()),
}
MODELS = {"texts": make_pipeline(CountVectorizer(), MODEL), "dicts": make_pipeline(DictVectorizer(), MODEL)}


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(found, pd.DataFrame | pd.Series):
        pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected), check_exact=True)
    elif isinstance(found, pl.DataFrame | pl.Series):
        assert found.equals(expected) and found.null_count().__repr__() == expected.null_count().__repr__()
    elif isinstance(found, list):
        assert found == expected
    else:
        found, expected = (each.toarray() if sparse.issparse(each) else each for each in (found, expected))
        np.testing.assert_array_equal(found, expected, strict=True)


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*.*")
        if path.name[0] != "."
    }


@pytest.mark.parametrize("kind", CONTAINERS)
def test_the_training_set_has_the_callers_types_also_after_a_save(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_CHUNK_ROWS", 16)
    (X, y), model = CONTAINERS[kind], MODELS.get(kind, MODEL)
    guard = Guard(model)
    guard.start(X[:60], y[:60])
    assert not guard.admit(X[60:], y[60:]).held.any()
    guard.save(tmp_path)
    for each in guard, Guard.load(tmp_path, model):
        for found, expected in zip(each.training_set(), (X, y), strict=True):
            assert_same(found, expected)


def test_the_callers_rows_are_copied():
    X, guard = NUMBERS.copy(), Guard(MODEL)
    guard.start(X, LABELS)
    X[:] = 0
    np.testing.assert_array_equal(guard.training_set()[0], NUMBERS)


def test_growing_rolling_and_new_rows_only_give_one_state(started, tmp_path):
    weeks = [week(0, 900), with_ring(week(1)), week(2)]
    for name, back in {"growing": 9, "rolling": 1, "new": 0}.items():
        guard = Guard.load(started, MODEL)
        for number in 1, 2, 2:
            table = pd.concat(weeks[max(0, number - back) : number + 1])
            guard.admit(table[FEATURES], table["y"], reporters=table["account"], ids=table["case"])
        guard.save(tmp_path / name)
    guards = [Guard.load(folder, MODEL) for folder in tmp_path.iterdir()]
    assert all(
        guard.held.tolist() == guards[0].held.tolist() and len(guard.versions) == 3 for guard in guards
    )


def test_without_ids_only_the_very_same_batch_is_not_new():
    guard = Guard(MODEL)
    guard.start(NUMBERS[:50], LABELS[:50])
    for rows, first in (slice(50, 70), 50), (slice(50, 70), 50), (slice(50, 90), 70), (slice(50, 70), 50):
        assert guard.admit(NUMBERS[rows], LABELS[rows]).positions[0] == first
    assert guard.trend["rows"].tolist() == [50, 20, 40]


def test_changed_labels_on_old_rows_are_judged_and_the_old_ones_serve_meanwhile(team):
    changed = with_ring(week(0, 900))
    is_changed = changed["y"] != team.rows["y"]
    batch = team.admit(changed)
    assert batch.incident and batch.held[is_changed].all() and (batch.positions[is_changed] >= 900).all()
    assert team.guard.training_set()[1].tolist() == team.rows["y"].tolist()
    team.guard.tell(batch.positions[is_changed], changed["y"][is_changed])
    assert team.guard.training_set()[1].sort_index().tolist() == changed["y"].tolist()


def test_a_new_column_and_a_new_category(team):
    table = pd.concat([week(0, 900)[600:], week(1).replace({"shop": {"a": "z"}})], ignore_index=True)
    X = table[FEATURES].assign(score=np.arange(600) % 7 / 2).iloc[:, ::-1]
    batch = team.guard.admit(X, table["y"], ids=table["case"])
    assert not batch.incident and batch.positions.tolist() == list(range(600, 1200))
    found = team.guard.rows(range(1200))[0]
    assert found.columns.tolist() == [*FEATURES, "score"] and "z" in set(found["shop"])
    assert found["score"][:600].isna().all() and found["score"][600:].tolist() == X["score"].tolist()
    assert team.guard.admit(X, table["y"], ids=table["case"]).number == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: {"X": table[FEATURES[1:]]}, "lacks the column 'amount'"),
        (lambda table: {"X": table[FEATURES].to_numpy()}, "came as 'frame'"),
        (lambda table: {"X": table[FEATURES].assign(age="old")}, "'age'"),
        (lambda table: {"y": table["y"].map({"fine": "cat", "fraud": "dog"})}, "classes are"),
        (lambda table: {"y": np.ones(300, int)}, "classes are"),
        (lambda table: {"ids": np.arange(300) // 2}, "Two rows have the id 0"),
        (lambda table: {"ids": [None] * 300}, "needs an id"),
        (lambda table: {"ids": week(0)["case"]}, "nothing like the earlier ones"),
    ],
)
def test_a_wrong_batch_is_refused_and_changes_nothing(team, change, message):
    table = week(1)
    with pytest.raises(InputError, match=message):
        team.guard.admit(**{"X": table[FEATURES], "y": table["y"], "ids": table["case"]} | change(table))
    assert len(team.guard.versions) == 1 and team.admit(table).positions[0] == 900


def test_saving_and_loading_between_all_steps_changes_nothing(team, started, tmp_path):
    other = type(team)(Guard.load(started, MODEL), team.rows)
    for number in 1, 2:
        for step in lambda each: each.admit(with_ring(week(number))), lambda each: each.answer():  # noqa: B023
            step(team), step(other)
            other.guard.save(tmp_path / "other")
            other.guard = Guard.load(tmp_path / "other", MODEL)
    team.guard.save(tmp_path / "team")
    assert contents(tmp_path / "team") == contents(tmp_path / "other")


def test_every_earlier_training_set_comes_back_and_an_undone_batch_keeps_its_answers(team, tmp_path):
    sets = [team.guard.training_set()]
    for step in (
        lambda: team.admit(with_ring(week(1))),
        team.answer,
        lambda: team.guard.block("U"),
        team.guard.undo,
    ):
        step()
        sets.append(team.guard.training_set())
    assert team.guard.versions["action"].tolist() == ["history", "batch", "answers", "blocked", "undo"]
    assert len(sets[-1][1]) == (week(0, 900)["account"] != "U").sum() and team.guard.incidents == []
    team.admit(with_ring(week(1)))
    assert team.guard.training_set()[1].value_counts()["fraud"] == pytest.approx(
        sets[3][1].value_counts()["fraud"], abs=3
    )
    team.guard.save(tmp_path)
    for version, expected in enumerate(sets):
        for pair in zip(Guard.load(tmp_path, MODEL).training_set(version), expected, strict=True):
            assert_same(*pair)


def test_a_guard_that_has_moved_on_is_not_overwritten(started, tmp_path):
    shutil.copytree(started, tmp_path / "guard")
    first, second = (Guard.load(tmp_path / "guard", MODEL) for _ in range(2))
    first.block("U"), second.block("V")
    first.save(tmp_path / "guard")
    with pytest.raises(InputError, match="moved on"):
        second.save(tmp_path / "guard")
    assert Guard.load(tmp_path / "guard", MODEL).reporters.index.tolist() == ["U"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "state.json").write_text("{"), "damaged"),
        (lambda folder: (folder / "state.json").write_text(json.dumps({"format_version": 2})), "format 2"),
        (lambda folder: (folder / "data/rows-00000.arrow").write_bytes(b"ARROW1"), "missing or damaged"),
        (lambda folder: (folder / "state.json").unlink(), "no guard"),
    ],
)
def test_a_damaged_folder_is_named(started, tmp_path, damage, message):
    damage(shutil.copytree(started, tmp_path / "guard"))
    with pytest.raises(InputError, match=message):
        Guard.load(tmp_path / "guard", MODEL)


def test_a_long_history_is_only_sampled(team, monkeypatch):
    monkeypatch.setattr(sample, "_SETTLED", (400, 400))
    read, sizes = sample.Ledger.read, []
    monkeypatch.setattr(sample.Ledger, "read", lambda self, rows: sizes.append(len(rows)) or read(self, rows))
    assert team.admit(with_ring(week(1))).incident and 700 <= max(sizes) <= 702


def test_calls_out_of_order_are_refused(team):
    for call in Guard(MODEL).ask, Guard(MODEL).training_set, lambda: Guard(MODEL).admit(NUMBERS, LABELS):
        with pytest.raises(InputError, match="start first"):
            call()
    with pytest.raises(InputError, match="has its history"):
        team.guard.start(week(1)[FEATURES], week(1)["y"])
    with pytest.raises(InputError, match="only the history"):
        team.guard.undo()


def test_an_empty_batch_changes_nothing(team):
    assert team.admit(week(1)[:0]).held.size == 0 and len(team.guard.versions) == 1


def test_long_numbers_as_reporters_come_back_as_given(team):
    table = with_ring(week(1))
    numbers = {name: 2**60 + at for at, name in enumerate(table["account"].unique())}
    accused = team.admit(table, reporters=[None, *map(numbers.get, table["account"][1:])]).accused
    assert {numbers[name] for name in RING} <= set(accused)


def test_times_keep_their_kind(team):
    team.admit(week(1, 20), times=["2026-01-05"] * 20)
    with pytest.raises(InputError, match="dates in every batch"):
        team.admit(week(2, 20), times=np.arange(20))
