import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from timberguard import AuditReport


@pytest.fixture
def clean():
    rng = np.random.default_rng(0)
    is_spam = rng.random(600) < 0.4
    frame = pd.DataFrame((rng.normal(size=(600, 4)) + 2.2 * is_spam[:, None]).round(3)).add_prefix("f")
    frame.insert(0, "id", [f"{row:04}" for row in range(600)])
    return frame.assign(kind=np.where(is_spam, "spam", "ham")).astype(str)


@pytest.fixture
def poisoned(clean, tmp_path):
    frame = clean.copy()
    frame.loc[::4, "kind"] = "ham"
    frame.to_csv(tmp_path / "poisoned.csv", index=False)
    return frame


def result_in(folder):
    return json.loads((folder / "result.json").read_text())


def test_writes_a_line_per_row_and_the_repaired_table(run_cli, clean, poisoned, tmp_path):
    run = run_cli("scan", "poisoned.csv", "--label", "kind", "--repair", "--out", "out")
    assert run.code == 0
    assert "Outcome: poisoned" in run.out
    assert "from spam to ham" in run.out
    suspects = pd.read_csv(tmp_path / "out/suspects.csv", dtype={"id": str})
    assert suspects["row"].tolist() == list(range(600))
    assert suspects["id"].tolist() == clean["id"].tolist()
    assert result_in(tmp_path / "out")["flagged"] == suspects["flagged"].sum()

    repaired = pd.read_csv(tmp_path / "out/repaired.csv", dtype=str).set_index("id")
    kept = clean[suspects["action"] != "drop"].set_index("id")
    assert repaired.drop(columns="kind").equals(kept.drop(columns="kind"))
    assert (repaired["kind"] != kept["kind"]).sum() < (poisoned["kind"] != clean["kind"]).sum() / 3


def test_a_quiet_scan_promises_nothing(run_cli, cancer_csv, tmp_path):
    run = run_cli("scan", cancer_csv, "--max-flagged", 0, "--out", "out")
    assert run.code == 0
    assert "not proof of clean data" in run.out
    assert not (tmp_path / "out/repaired.csv").exists()


def test_too_many_flags_exit_with_1(run_cli, poisoned):
    assert run_cli("scan", "poisoned.csv", "--source", "spam", "--max-flagged", 5).code == 1


def test_a_date_and_an_annotator_tell_who_and_since_when(run_cli, clean, tmp_path):
    who = np.resize(["ann", "bo", "cy", "=cmd()\x1b[2J"], 600)
    frame = clean.assign(day=pd.date_range("2024-01-01", periods=600), annotator=who)
    frame.loc[(frame.index >= 400) & (frame.index % 4 == 3), "kind"] = "ham"
    frame.loc[frame.index >= 480, "kind"] = "ham"
    frame.to_csv(tmp_path / "mail.csv", index=False)
    run = run_cli("scan", "mail.csv", "--label", "kind", "--out", "out")
    result = result_in(tmp_path / "out")
    assert result["roles"] == {"times": "day", "reporters": "annotator"}
    assert "day is taken to say when" in run.out
    assert "\x1b" not in run.out
    assert "2025-02" < (onset := result["evidence"]["time"]["details"]["onset"]) < "2025-05-10"
    assert f"since {onset}" in run.out
    reporters = pd.read_csv(tmp_path / "out/reporters.csv")
    assert (reporters["reporter"][0][:5], reporters["rows"].tolist()) == ("'=cmd", [150] * 4)

    options = "--label", "kind", "--out", "out", "--overwrite"
    assert run_cli("scan", "mail.csv", *options, "--keep", "annotator").code == 0
    assert result_in(tmp_path / "out")["roles"] == {"times": "day"}
    assert not (tmp_path / "out/reporters.csv").exists()


def test_an_accusation_is_shown_as_disagreement(run_cli, poisoned, tmp_path):
    poisoned.assign(user=np.resize(list("abcd"), 600)).to_csv(tmp_path / "mail.csv", index=False)
    run = run_cli("scan", "mail.csv", "--label", "kind", "--reporter", "user", "--out", "out")
    assert result_in(tmp_path / "out")["evidence"]["reporters"]["details"]["accused"] == ["a"]
    assert "not intent" in run.out


def test_a_change_from_trusted_rows_is_disputed_and_not_repaired(run_cli, clean, tmp_path):
    new = clean[:400].assign(day=pd.date_range("2024-01-01", periods=400))
    new.loc[new["f0"].astype(float) > 2.5, "kind"] = "ham"
    new.to_csv(tmp_path / "new.tsv", index=False, sep="\t")
    clean[400:].to_csv(tmp_path / "trusted.csv", index=False)
    run = run_cli(
        "scan", "new.tsv", "--label", "kind", "--trusted", "trusted.csv", "--repair", "--out", "out"
    )
    assert "Outcome: disputed" in run.out
    assert "where f0 > 2." in run.out
    assert (tmp_path / "out/repaired.tsv").read_bytes() == (tmp_path / "new.tsv").read_bytes()
    assert pd.read_csv(tmp_path / "out/suspects.csv")["loss_change"].any()


def test_identical_rows_with_different_labels_are_listed(run_cli, clean, tmp_path):
    twin = clean.loc[[7]].assign(id="9999", kind="spam" if clean["kind"][7] == "ham" else "ham")
    pd.concat([clean, twin]).to_csv(tmp_path / "mail.csv", index=False)
    assert run_cli("scan", "mail.csv", "--out", "out").code == 0
    assert sorted(pd.read_csv(tmp_path / "out/conflicts.csv")["row"]) == [7, 600]


def test_own_probabilities_are_evidence_and_no_feature(run_cli, clean, poisoned, tmp_path):
    chance = np.where(clean["kind"] == "spam", 0.9, 0.02) + np.linspace(0, 0.05, 600)
    blind = poisoned[["kind"]].assign(noise=np.random.default_rng(1).random(600), p=chance)
    blind.to_csv(tmp_path / "mail.csv", index=False)
    assert run_cli("scan", "mail.csv", "--label", "kind", "--probability", "spam=p", "--out", "out").code == 0
    assert result_in(tmp_path / "out")["data"]["left_out"] == {"p": "probability"}
    flipped = poisoned["kind"] != clean["kind"]
    riskiest = pd.read_csv(tmp_path / "out/suspects.csv").nlargest(flipped.sum(), "risk")
    assert flipped[riskiest["row"]].mean() > 0.9


def test_a_reviews_answers_are_taken(run_cli, poisoned, tmp_path):
    assert run_cli("review", "poisoned.csv", "--batch", 4, "--out", "review").code == 0
    sheet = pd.read_csv(tmp_path / "review/review.csv", dtype=str)
    sheet.assign(answer="ok").to_csv(tmp_path / "review/review.csv", index=False)
    assert run_cli("review", "poisoned.csv", "--batch", 4, "--out", "review").code == 0
    assert run_cli("scan", "poisoned.csv", "--reviewed", "review", "--out", "out").code == 0
    assert pd.read_csv(tmp_path / "out/suspects.csv")["reviewed"].sum() == 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--source", "cat"], "ham, spam"),
        (["--probability", "f0"], "CLASS=COLUMN"),
        (["--probability", "spam=f0"], "between 0 and 1"),
        (["--reporter", "nobody"], "nobody"),
    ],
)
def test_bad_options_name_their_cause(run_cli, poisoned, options, cause):
    run = run_cli("scan", "poisoned.csv", *options)
    assert run.code == 2
    assert cause in run.err


def test_overwriting_removes_an_older_repair_unless_it_is_the_input(run_cli, poisoned, tmp_path):
    repaired = tmp_path / "out/repaired.csv"
    assert run_cli("scan", "poisoned.csv", "--repair", "--out", "out").code == 0
    assert run_cli("scan", "out/repaired.csv", "--out", "out", "--overwrite").code == 0
    assert repaired.exists()
    assert run_cli("scan", "poisoned.csv", "--out", "out", "--overwrite").code == 0
    assert not repaired.exists()


def test_results_number_rows_as_the_file_does_when_some_have_no_label(run_cli, cancer_csv):
    table = pd.read_csv(cancer_csv).drop(columns="id")
    table.loc[:4, "diagnosis"] = None
    table.loc[200] = [*table.iloc[9, :-1], {"benign": "malignant", "malignant": "benign"}[table.iloc[9, -1]]]
    table.to_csv("gaps.csv", index=False)
    assert run_cli("scan", "gaps.csv", "--label", "diagnosis", "--out", "out").code == 0
    assert json.loads(Path("out/result.json").read_text())["conflicts"] == [[9, 200]]


@pytest.fixture
def votes():
    """Five workers label 80 items. The first is always wrong."""
    item, who = np.repeat(np.arange(80), 5), np.tile(np.arange(5), 80)
    labels = np.array(["ham", "spam"])[(item % 2) ^ (who == 0)]
    names = np.array(["007", "=1+1", "7", "c", "d"])
    return pd.DataFrame({"task": [f"{n:03}" for n in item], "worker": names[who], "label": labels})


def sheet(path):
    return pd.read_csv(path, dtype=str)


@pytest.mark.parametrize("roles", [[], ["--group", "task", "--reporter", "worker"]])
def test_votes_without_features(run_cli, votes, tmp_path, roles):
    votes.to_csv(tmp_path / "votes.csv", index=False)
    assert "400 rows, no features" in run_cli("scan", "votes.csv", *roles, "--out", "out").out
    items = sheet(tmp_path / "out/items.csv")
    assert list(items) == ["row", "line", "task", "votes", "consensus", "confidence"]
    assert items["task"].tolist() == votes["task"].unique().tolist()
    assert items["consensus"].tolist() == ["ham", "spam"] * 40
    assert run_cli("review", "votes.csv", *roles).code == 0
    for command in "audit", "attack", "defend", "certify":
        assert "no feature to fit a model on" in run_cli(command, "votes.csv", *roles).err


def test_one_row_per_item(run_cli, votes, tmp_path):
    votes = votes.assign(vote_id=range(400), size=(votes.index // 5) / 4, seconds_taken=votes.index % 7)
    votes.loc[399, "label"] = None
    votes.to_csv(tmp_path / "votes.csv", index=False, sep=";", decimal=",")
    options = "--label", "label", "--repair", "--per-item", "--out", "out"
    assert run_cli("scan", "votes.csv", *options).code == 0
    items = pd.read_csv(tmp_path / "out/repaired.csv", sep=";", decimal=",", dtype={"task": str})
    assert list(items) == ["task", "size", "labelling_confidence", "label"]
    assert items["label"].tolist() == ["ham", "spam"] * 40
    assert items["size"].tolist() == [n / 4 for n in range(80)]
    assert items["labelling_confidence"].between(0.9, 1).all()
    assert "labelling_confidence (describes the labelling)" in run_cli("scan", "out/repaired.csv").out


def test_per_item_needs_votes_and_a_repair(run_cli, poisoned):
    assert "goes with --repair" in run_cli("scan", "poisoned.csv", "--per-item").err
    assert "several votes" in run_cli("scan", "poisoned.csv", "--per-item", "--repair").err


def test_a_column_per_annotator(run_cli, votes, tmp_path):
    wide = votes.pivot(index="task", columns="worker", values="label").set_axis(range(5), axis=1)
    wide.add_prefix("rater_").to_csv(tmp_path / "wide.csv")
    assert run_cli("scan", "wide.csv", "--repair", "--out", "out").code == 0
    assert sheet(tmp_path / "out/reporters.csv")["reporter"][0] == "rater_0"
    repaired = sheet(tmp_path / "out/repaired.csv")
    assert list(repaired) == ["task", "annotator", "label"]
    assert repaired["label"].tolist() == (["ham"] * 5 + ["spam"] * 5) * 40

    run_cli("review", "wide.csv", "--out", "review")
    asked = sheet(tmp_path / "review/review.csv")
    assert (asked["line"].astype(int) == asked["task"].astype(int) + 2).all()
    asked["answer"] = np.where(asked["task"].astype(int) % 2, "spam", "ham")
    asked.to_csv(tmp_path / "review/review.csv", index=False)
    assert "Took 20 new" in run_cli("review", "wide.csv", "--out", "review").out
    assert sheet(tmp_path / "review/repaired.csv").equals(repaired)


@pytest.mark.parametrize("command", [["scan"], ["audit", "--budgets", "5", "--model", "sklearn-tree"]])
def test_suspects_give_the_reporter_and_the_date_once(run_cli, poisoned, tmp_path, command):
    who, days = np.resize(["007", "7", "=1+1"], 600), pd.date_range("2025-01-01", periods=600).astype(str)
    poisoned.assign(reporter=who, day=days).to_csv(tmp_path / "dated.csv", index=False)
    roles = "--reporter", "reporter", "--id", "reporter", "--time", "day"
    run = run_cli(*command, "dated.csv", "--label", "kind", *roles, "--out", "out")
    suspects = sheet(tmp_path / "out/suspects.csv")
    assert [name for name in suspects if "reporter" in name] == ["reporter"]
    assert suspects["reporter"][:3].tolist() == ["007", "7", "'=1+1"]
    assert suspects["time"].tolist() == days.tolist()
    shown = run.out if command == ["scan"] else (tmp_path / "out/report.html").read_text()
    assert any(
        f"{day}{end}" in shown
        for day in days[suspects["risk"].astype(float).nlargest(3).index]
        for end in " <"
    )
    if command != ["scan"]:
        assert AuditReport.load(tmp_path / "out").suspects["reporter"][:2].tolist() == ["007", "7"]
