import json

import pandas as pd
import pytest


@pytest.fixture
def clean(cancer_csv):
    return pd.read_csv(cancer_csv, dtype=str)


@pytest.fixture
def poisoned(clean, tmp_path):
    frame = clean.copy()
    frame.loc[::4, "diagnosis"] = "malignant"
    frame.to_csv(tmp_path / "poisoned.csv", index=False)
    return frame


def test_writes_a_line_per_row_and_the_repaired_table(run_cli, clean, poisoned, tmp_path):
    run = run_cli("scan", "poisoned.csv", "--label", "diagnosis", "--repair", "--out", "out")
    assert run.code == 0
    assert "from benign to malignant" in run.out
    suspects = pd.read_csv(tmp_path / "out/suspects.csv", dtype={"id": str})
    assert suspects["row"].tolist() == list(range(200))
    assert suspects["id"].tolist() == clean["id"].tolist()
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert result["flagged"] == suspects["flagged"].sum()

    repaired = pd.read_csv(tmp_path / "out/repaired.csv", dtype=str).set_index("id")
    kept = clean[suspects["action"] != "drop"].set_index("id")
    assert repaired.drop(columns="diagnosis").equals(kept.drop(columns="diagnosis"))
    wrong_before = (poisoned["diagnosis"] != clean["diagnosis"]).sum()
    assert (repaired["diagnosis"] != kept["diagnosis"]).sum() < wrong_before / 3


def test_a_quiet_scan_promises_nothing(run_cli, cancer_csv, tmp_path):
    run = run_cli("scan", cancer_csv, "--max-flagged", 0, "--out", "out")
    assert run.code == 0
    assert "not proof of clean data" in run.out
    assert not (tmp_path / "out/repaired.csv").exists()


def test_too_many_flags_exit_with_1(run_cli, poisoned):
    assert run_cli("scan", "poisoned.csv", "--source", "benign", "--max-flagged", 5).code == 1


def test_trusted_rows_add_each_effect(run_cli, clean, poisoned, tmp_path):
    poisoned[:140].to_csv(tmp_path / "train.csv", index=False)
    clean[140:].to_csv(tmp_path / "trusted.csv", index=False)
    assert run_cli("scan", "train.csv", "--trusted", "trusted.csv", "--out", "out").code == 0
    suspects = pd.read_csv(tmp_path / "out/suspects.csv")
    assert len(suspects) == 140
    assert suspects["loss_change"].any()


def test_an_unknown_class_is_bad_input(run_cli, cancer_csv):
    run = run_cli("scan", cancer_csv, "--source", "cat")
    assert run.code == 2
    assert "benign, malignant" in run.err


def test_overwriting_removes_an_older_repair_unless_it_is_the_input(run_cli, poisoned, tmp_path):
    repaired = tmp_path / "out/repaired.csv"
    assert run_cli("scan", "poisoned.csv", "--repair", "--out", "out").code == 0
    assert run_cli("scan", "out/repaired.csv", "--out", "out", "--overwrite").code == 0
    assert repaired.exists()
    assert run_cli("scan", "poisoned.csv", "--out", "out", "--overwrite").code == 0
    assert not repaired.exists()
