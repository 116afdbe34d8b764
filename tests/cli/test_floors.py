"""A floor holds for the whole command: after any attack, the same command scores no less, or refuses."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

BY_REPORTER = ["--reporter", "who", "--compromised", 1, "--model", "sklearn-tree", "--members", 5]
TEST = ["--test", "test.csv"]


def rows(count, seed):
    """Each column tells the class, and a wrong reading of it would mislead."""
    rng = np.random.default_rng(seed)
    is_spam = rng.random(count) < 0.5
    size = rng.normal(2 + 4 * is_spam, 0.4)
    return pd.DataFrame(
        {
            "size": [f"{value:.3f}" for value in size],
            "day": [f"{rng.integers(1, 13):02}/{rng.integers(13, 29)}/2024" for _ in range(count)],
            "city": np.where(is_spam ^ (rng.random(count) < 0.2), "Köln", "Oslo"),
            "ref": [f"R{number:05}" for number in rng.choice(10**5, count, replace=False)],
            "y": np.where(is_spam, "spam", "ham"),
        }
    )


@pytest.fixture
def certify(run_cli, monkeypatch):
    """The command's floors, or its refusal. The attack and the chart beside them only cost time."""
    monkeypatch.setattr("timberguard.evaluation.floor._attacks", lambda *arguments: [])
    monkeypatch.setattr("timberguard.cli.certify.floor", lambda *arguments: None)
    monkeypatch.setattr("timberguard.cli.certify.to_svg", lambda figure: "")

    def run(table, *options, encoding="utf-8"):
        table.to_csv("rows.csv", index=False, encoding=encoding)
        done = run_cli("certify", "rows.csv", "--label", "y", "--out", "out", "--overwrite", *options)
        assert done.code in (0, 2)
        return done.err if done.code else pd.read_csv("out/certificate.csv")["accuracy"].tolist()

    return run


def holds(outcome, floor):
    return isinstance(outcome, str) or outcome[0] >= floor


def test_every_set_of_two_flips(certify):
    # Flipping the two odd rows would make `hint` a copy of the label, and so take it from the model.
    table = pd.DataFrame({"hint": [0] * 5 + [1] * 5, "noise": [0, 0, 0, 1, 1, 0, 1, 1, 1, 1]})
    table["y"] = ["ham"] * 4 + ["spam", "ham"] + ["spam"] * 4
    pd.DataFrame({"hint": [0, 1] * 4, "noise": np.arange(8) // 4, "y": ["ham", "spam"] * 4}).to_csv(
        "test.csv", index=False
    )
    options = [*TEST, "--leaves", 2, "--budgets"]
    floors = certify(table, *options, "1,2")
    assert floors[1] > 0.5

    outcomes = []
    for flipped in [*combinations(range(10), 1), *combinations(range(10), 2)]:
        labels = table["y"].mask(table.index.isin(flipped), table["y"].map({"ham": "spam", "spam": "ham"}))
        outcomes.append(certify(table.assign(y=labels), *options, 0))
        assert holds(outcomes[-1], floors[len(flipped)])
    assert sum("give the label away" in each for each in outcomes) == 2


ATTACKS = {
    "wrong labels": {},
    "words for numbers": {"size": [f"w{number}" for number in range(200)]},
    "another decimal mark": {"size": "1,5"},
    "another order of dates": {"day": "31/01/2024"},
    "words for dates": {"day": [f"w{number}" for number in range(200)]},
    "another spelling": {"city": "köln"},
    "new categories": {"city": [f"A{number}" for number in range(200)]},
    "an id that repeats": {"ref": "R00001"},
    "a class respelled": {"y": "Spam"},
    "a new class": {"y": "eggs"},
    "no label": {"y": ""},
}


@pytest.mark.parametrize("attack", ATTACKS)
def test_whatever_one_reporter_adds(certify, attack):
    table = rows(200, 0).assign(who=np.arange(200) % 10)
    rows(60, 1).to_csv("test.csv", index=False)
    floor = certify(table, *TEST, *BY_REPORTER)[1]
    assert floor > 0.9

    added = rows(200, 2).assign(y="ham", who=3).assign(**ATTACKS[attack])
    outcome = certify(pd.concat([added, table]), *TEST, *BY_REPORTER)
    assert holds(outcome, floor)
    assert isinstance(outcome, list) == (
        attack in ("wrong labels", "new categories", "a new class", "no label")
    )


def test_a_reporter_cannot_change_the_encoding(certify):
    rows(60, 1).to_csv("test.csv", index=False)
    table = rows(200, 0).assign(who=np.arange(200) % 10)
    assert "--encoding" in certify(table, *TEST, *BY_REPORTER, encoding="cp1252")


def test_a_floor_against_reporters_needs_test_rows_from_elsewhere(certify):
    assert "needs --test" in certify(rows(200, 0).assign(who=np.arange(200) % 10), *BY_REPORTER)


@pytest.mark.parametrize(
    ("splitter", "is_refused"), [("StratifiedKFold", True), ("ShuffleSplit", True), ("KFold", False)]
)
def test_a_splitter_must_ignore_the_labels(certify, splitter, is_refused):
    outcome = certify(rows(200, 0), "--splitter", f"sklearn.model_selection:{splitter}", "--budgets", 1)
    assert ("reads the labels" in outcome) == is_refused


@pytest.mark.parametrize(("respelled", "is_refused"), [(0.05, False), (0.5, True)])
def test_flips_must_not_be_able_to_rename_a_class(certify, respelled, is_refused):
    table = rows(200, 0)
    spam = table.index[table["y"] == "spam"]
    table.loc[spam[: int(respelled * len(spam))], "y"] = "Spam"
    assert ("wins a tie" in certify(table, "--budgets", 5)) == is_refused
