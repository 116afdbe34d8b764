"""Whatever happens to a sheet and its table, an answer is stored as it was meant, or the sheet is refused."""

import numpy as np
import pandas as pd
import pytest

from timberguard import read_table
from timberguard.errors import InputError
from timberguard.reviewing import ReviewFolder, load_answers
from timberguard.reviewing.filled_sheet import read_answers, replace_sheet, sheet_prompt
from timberguard.reviewing.prompt import Prompt, Word

CLASSES = [
    ["OK", "NOK"],
    ["ok", "bad", "cannot tell"],
    ["q", "quit", "<"],
    ["1", "2"],
    ["1.1", "1.10", "2"],
    ["01", "1", "02"],
    ["спам", "норма"],
    ["好", "坏"],
    ["True", "False"],
    ["1-2", "3-5"],
]
# For each column: its n-th value as the table has it, and as a spreadsheet saves it.
COLUMNS = {
    "текст": lambda n: ("да" + "жюф"[n % 3] * (1 + n // 3),) * 2,
    "文": lambda n: (chr(0x4E00 + n) * 3, "???"),
    "amount": lambda n: (f"{n}.123456", f"{n},12"),
    "share": lambda n: (f"{n}%", f"{n / 100}"),
    "at": lambda n: (f"4:{n:02} PM", f"16:{n:02}:00"),
    "day": lambda n: (f"2024-01-{n + 1:02}", f"1/{n + 1}/2024"),
    "since": lambda n: (f"2024-01-{n + 1:02} 12:00:00", f"{45292 + n}.5"),
    "flag": lambda n: (["False", "True"][n % 2], ["FALSCH", "WAHR"][n % 2]),
}
IDS = {
    "id": lambda n: (f"{n:05}", f"{n}"),
    "编号": lambda n: (f"{123456789012345000 + n}", "1.23457E+17"),
    "key": lambda n: (f"ж{n}",) * 2,
}
SAVED_ANSWERS = {"1.10": "1.1", "01": "1", "02": "2", "True": "WAHR", "1-2": "02-Jan", "3-5": "05-Mar"}


@pytest.mark.parametrize("seed", range(80))
def test_each_stored_answer_is_the_intended_one_or_the_sheet_is_refused(seed, tmp_path):
    rng, classes = np.random.default_rng(seed), CLASSES[seed % len(CLASSES)]
    id_name, path, sheet_path = str(rng.choice(list(IDS))), tmp_path / "t.csv", tmp_path / "review.csv"
    pairs = {id_name: [IDS[id_name](n) for n in range(40)]}
    for name in rng.choice(list(COLUMNS), rng.integers(1, 4), replace=False):
        pairs[str(name)] = [COLUMNS[name](int(n)) for n in rng.integers(12, size=40)]
    rows = pd.DataFrame({name: [pair[0] for pair in column] for name, column in pairs.items()})
    rows["y"] = np.resize(classes, 40)

    def review_of(part):
        part.to_csv(path, index=False)
        return ReviewFolder.open(tmp_path, read_table(path, "y", ids=id_name), seed=0)

    asked = np.sort(rng.choice(30, 8, replace=False))
    replace_sheet(review := review_of(rows[:30]), asked.tolist())
    sheet = pd.read_csv(sheet_path, dtype=str, keep_default_na=False)
    meant = [[*classes, None][at] for at in rng.integers(len(classes) + 1, size=8)]
    follows_prompt, is_respelled, is_torn = rng.random(3) < [0.6, 0.5, 0.3]
    spellings = sheet_prompt(review).spellings
    if not follows_prompt:
        spellings = {name: name for name in classes} | {word: word.value for word in Word}
    sheet["answer"] = [
        spellings[Word.CANNOT_TELL if answer is None else Word.RIGHT if answer == label else answer]
        for answer, label in zip(meant, sheet["label"], strict=True)
    ]
    if is_respelled:
        for name, column in pairs.items():
            sheet["key (data)" if name == "key" else name] = [column[row][1] for row in asked]
        sheet[["label", "answer"]] = sheet[["label", "answer"]].replace(SAVED_ANSWERS)
    sheet = sheet.sample(frac=1, random_state=seed)
    if is_torn:
        moved = sheet.columns.drop(["key", "row", "line"][: rng.choice([1, 3])])
        sheet[moved] = np.roll(sheet[moved].to_numpy(), 1, axis=0)
    sheet.to_csv(sheet_path, index=False, sep=rng.choice([",", ";"]))

    # Meanwhile labels are corrected, and the table grows, rolls and is sorted.
    rows["y"] = np.roll(rows["y"], rng.integers(2))
    review = review_of(rows[rng.choice([0, 12]) :].sample(frac=1, random_state=seed))
    try:
        answers = read_answers(review, sheet_path)
    except InputError:
        assert is_torn or not follows_prompt
        return
    for (key, turn), answer in answers.items():
        review.record(key, answer, turn)
    review.save()
    stored = load_answers(tmp_path, review_of(rows).table)
    assert {row: None if label is None else str(label) for row, label in stored.items()} == dict(
        zip(asked.tolist(), meant, strict=True)
    )


def test_ok_confirms_the_label_of_its_own_sheet_and_a_workbook_keeps_a_question_mark(tmp_path):
    def ask(text):
        (tmp_path / "t.csv").write_text(text)
        replace_sheet(review := ReviewFolder.open(tmp_path, read_table(tmp_path / "t.csv")), [0, 1])
        return review, pd.read_csv(tmp_path / "review.csv")

    (_, earlier), (review, later) = ask("x,y\np,0\nq,1\n"), ask("x,y\np,1\nq,0\n")
    for sheet, answers, meant in [
        (earlier, "ok", ["0", "1"]),
        (later, "ok", ["1", "0"]),
        (later, [0, "?"], ["0", None]),
    ]:
        sheet.assign(answer=answers).to_excel(tmp_path / "filled.xlsx", index=False)
        assert list(read_answers(review, tmp_path / "filled.xlsx").values()) == meant


@pytest.mark.parametrize("in_terminal", [False, True])
@pytest.mark.parametrize("classes", [*CLASSES, ["?", "ok", "ok!", "[ok]", "Q"], ["a", "A"]])
def test_every_spelling_of_the_prompt_has_one_meaning(classes, in_terminal):
    prompt = Prompt(classes, in_terminal=in_terminal)
    for meaning, spelling in prompt.spellings.items():
        for label in classes:
            assert prompt.read(spelling, label) == (label if meaning is Word.RIGHT else meaning)
