import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from timberguard import read_table
from timberguard.reviewing import load_answers

SHEET = Path("timberguard-review/review.csv")


@pytest.fixture
def review(run_cli):
    """A table whose every 15th label is wrong, and a function that reviews it."""
    rng = np.random.default_rng(0)
    is_spam = np.arange(150) % 2 == 0
    frame = pd.DataFrame(rng.normal(size=(150, 2)) + 4 * is_spam[:, None], columns=["a", "key"]).round(3)
    frame.insert(0, "id", [f"{row:04}" for row in range(150)])
    frame["y"] = np.where(is_spam ^ (np.arange(150) % 15 == 0), "spam", "ham")
    frame.to_csv("mail.csv", index=False)
    return lambda *options: run_cli("review", "mail.csv", "--seed", 0, "--batch", 10, *options)


def truth(ids):
    return np.where(pd.Series(ids).astype(int) % 2 == 0, "spam", "ham")


def filled():
    sheet = pd.read_csv(SHEET)
    return sheet.assign(answer=truth(sheet["id"]))


def answers_by_id():
    table = read_table("mail.csv")
    return {int(table.ids["id"][row]): label for row, label in load_answers(SHEET.parent, table).items()}


def test_answers_survive_a_spreadsheet_overwrite_and_a_new_table(review):
    assert review().code == 0
    first = filled()
    first[::-1].round(2).to_csv(SHEET, index=False, sep=";", decimal=",", encoding="cp1252")
    assert "Answers: 10 " in review("--overwrite").out
    second = filled()
    assert not set(first["id"]) & set(second["id"])
    second.to_excel(SHEET.with_suffix(".xlsx"), index=False)

    table = pd.read_csv("mail.csv", dtype={"id": str})
    grown = pd.concat([table, table[:9].assign(id=[f"{row:04}" for row in range(200, 209)])])
    grown.sample(frac=1, random_state=0).to_csv("mail.csv", index=False, float_format="%.5f")
    run = review()
    assert "Answers: 20 " in run.out and "starts afresh" in run.out
    both = pd.concat([first, second]).set_index("id")["answer"]
    assert answers_by_id() == both.to_dict()
    repaired = pd.read_csv(SHEET.with_name("repaired.csv"), index_col="id")["y"]
    assert (repaired[both.index] == both).all() and (table["y"][both.index] != both).any()


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [("answer", "eggs", "Unknown class 'eggs'"), ("a", 99.5, "row has changed"), ("key", "k1", "not one of")],
)
def test_a_bad_line_is_named_and_the_sheet_stays(column, value, message, review):
    review()
    sheet = filled()
    sheet.loc[2, column] = value
    sheet.to_csv(SHEET, index=False)
    before, run = SHEET.read_bytes(), review("--overwrite")
    assert (run.code, SHEET.read_bytes()) == (2, before)
    assert "Line 4 of" in run.err and message in run.err


def test_a_changed_row_of_the_table_is_named_and_its_answer_kept(review):
    review()
    sheet, original = filled(), Path("mail.csv").read_text()
    sheet.to_csv(SHEET, index=False)
    table = pd.read_csv("mail.csv", dtype={"id": str})
    table.loc[sheet["row"][0], "a"] = 50
    table.to_csv("mail.csv", index=False)
    assert f"Line {sheet['line'][0]} of mail.csv has changed" in review().err
    assert "Answers: 9 " in review("--skip-changed").out
    Path("mail.csv").write_text(original)
    assert len(answers_by_id()) == 10


def test_an_answer_changes_only_on_request(review):
    review()
    sheet = filled()
    sheet.to_csv(SHEET, index=False)
    review()
    sheet[:1].assign(answer="?").to_csv("again.csv", index=False)
    assert "--amend" in review("--answers", "again.csv").err
    assert "cannot tell: 1" in review("--answers", "again.csv", "--amend").out


def test_the_terminal_keeps_each_answer_at_ctrl_c(review, monkeypatch):
    typed = ["eggs", "?", "<", "OK", "?"]

    def type_next(prompt):
        if not typed:
            raise KeyboardInterrupt
        return typed.pop(0)

    monkeypatch.setattr("builtins.input", type_next)
    assert review("--interactive").code == 130
    (row, label), (_, untold) = answers_by_id().items()
    assert (label, untold) == (pd.read_csv("mail.csv")["y"][row], None)


def test_a_review_starts_from_listed_rows_and_random_checks_tighten_the_bound(review):
    pd.DataFrame({"row": [7, 3], "id": ["0007", "0003"]}).to_csv("top.csv", index=False)
    review("--first", "top.csv")
    assert {3, 7} <= set(filled()["id"])
    for _ in range(2):
        filled().to_csv(SHEET, index=False)
        review("--at-random", "--batch", 50)
    assert json.loads(SHEET.with_name("result.json").read_text())["bound"]["wrong"] < 40


def test_a_review_in_format_1_resumes_with_its_answers_its_sheet_and_its_draws(run_cli):
    shutil.copytree(Path(__file__).with_name("review_version_1"), SHEET.parent)
    SHEET.with_name("mail.csv").rename("mail.csv")
    before = json.loads(SHEET.with_name("answers.json").read_text())
    filled().to_csv(SHEET, index=False)
    run = run_cli("review", "mail.csv", "--seed", 0, "--batch", 10)
    after, answers = json.loads(SHEET.with_name("answers.json").read_text()), answers_by_id()
    assert run.code == 0 and len(answers) == 20 and list(answers.values()) == list(truth(list(answers)))
    assert (before["format_version"], after["drawn_for"]) == (1, before["drawn_for"])
    assert after["draws"][: len(before["draws"])] == before["draws"] != []


def test_each_table_keeps_its_own_default_folder_as_it_rolls(review, run_cli):
    review()
    filled().to_csv(SHEET, index=False)
    table = pd.read_csv("mail.csv", dtype={"id": str})
    table.assign(a=table["a"] + 1).to_csv("other.csv", index=False)
    assert "timberguard-review-2" in run_cli("review", "other.csv").out
    stays = table[table["id"].astype(int) != filled()["id"][0]]
    stays.to_csv("next-week.csv", index=False)
    assert "Answers: 9 " in run_cli("review", "next-week.csv").out
    assert len(answers_by_id()) == 10


@pytest.mark.parametrize("private", ["mail.csv", "timberguard-review/answers.json"])
def test_no_file_is_more_open_than_the_table_or_the_answers(private, review):
    review("--drop", "a")
    assert "a" not in filled()
    filled().to_csv(SHEET, index=False)
    Path(private).chmod(0o600)
    review("--drop", "a")
    assert [path for path in SHEET.parent.glob("[!.]*") if path.stat().st_mode & 0o077] == []


def test_the_terminal_tells_classes_from_its_words_among_unlabelled_rows(review, monkeypatch):
    table = pd.read_csv("mail.csv", dtype={"id": str}).replace({"spam": "OK", "ham": "q"})
    table.insert(1, "labelled_at", pd.date_range("2024-01-01", periods=len(table)))
    table.assign(y=table["y"].mask(table.index % 7 == 0)).to_csv("mail.csv", index=False)
    typed = iter(["q", "ok!", "OK", "quit"])
    monkeypatch.setattr("builtins.input", lambda prompt: next(typed))
    assert review("--interactive").code == 0
    rows = read_table("mail.csv")
    (_, first), (row, second), (_, third) = load_answers(SHEET.parent, rows).items()
    assert (first, second, third) == ("q", rows.y.iloc[row], "OK")
    sheet = pd.read_csv(SHEET)
    assert (sheet["row"] == sheet["id"]).all()
    sheet.assign(answer="ok!").to_csv(SHEET, index=False)
    assert "Answers: 13 " in review().out


def test_second_opinions_on_sheets_count_once_and_outvote_an_answer(review):
    review()
    first = filled()
    slip, right = first.loc[0, ["id", "answer"]]
    first.loc[0, "answer"] = {"ham": "spam", "spam": "ham"}[right]
    first.to_csv(SHEET, index=False)
    assert review("--again").code == 0
    assert set(filled()["id"]) == set(first["id"]) and pd.read_csv(SHEET)["answer"].isna().all()
    filled().to_csv("colleague.csv", index=False)
    for _ in range(2):
        assert "Second opinions: 10." in review("--again", "--answers", "colleague.csv").out
    assert filled()["id"].tolist() == [slip]
    filled().to_csv(SHEET, index=False)
    assert "No answer is waiting" in review("--again").out
    assert answers_by_id()[slip] == [first["answer"][0], right, right]
    assert pd.read_csv(SHEET.with_name("repaired.csv"), index_col="id")["y"][slip] == right


def test_the_terminal_takes_second_opinions_and_goes_back(review, monkeypatch):
    review()
    (sheet := filled()).to_csv(SHEET, index=False)
    typed = iter(["ham", "<", "?", "quit"])
    monkeypatch.setattr("builtins.input", lambda prompt: next(typed))
    assert review("--interactive", "--again").code == 0
    answers = dict(zip(sheet["id"], sheet["answer"], strict=True))
    assert answers_by_id() == answers | {sheet["id"][0]: [sheet["answer"][0], None]}


def test_a_named_model_is_judged_on_the_checked_rows(review):
    assert review("--model", "sklearn-tree").code == 0
    filled().to_csv(SHEET, index=False)
    assert "Model" not in review().out
    assert "of 10 before the repair" in review("--model", "sklearn-tree").out
    model = json.loads(SHEET.with_name("result.json").read_text())["model"]
    assert (model["checked"]["rows"], model["at_random"]["rows"]) == (10, 2)
    assert model["checked"]["after"] >= 8
