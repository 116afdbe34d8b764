import json
import re

import pandas as pd
import pytest


def test_the_default_floor_is_reached_by_the_flips_written(run_cli, cancer_csv, tmp_path):
    run = run_cli("certify", cancer_csv, "--budgets", "10%,2", "--source", "malignant", "--out", "out")
    assert run.code == 0
    assert "nothing of your undefended model" in run.out and "labels as given" in run.out
    floors = pd.DataFrame(json.loads((tmp_path / "out/result.json").read_text())["floors"])
    assert floors["budget"].tolist() == [0, 2, 16]
    assert floors["accuracy"].equals(floors["attacked_accuracy"])
    flips = pd.read_csv(tmp_path / "out/flips.csv")
    assert 0 < (flips["budget"] == 16).sum() <= 16
    assert set(pd.read_csv(cancer_csv)["diagnosis"][flips["row"]]) == {"malignant"}
    assert "not for your undefended model" in " ".join(
        re.findall(r">([^<]+)</text>", (tmp_path / "out/certificate.svg").read_text())
    )


def test_a_model_becomes_the_members_of_an_ensemble(run_cli, cancer_csv, tmp_path):
    options = ["--model", "sklearn-tree", "--members", 7, "--labels", "clean", "--source", "benign"]
    run = run_cli("certify", cancer_csv, *options, "--budgets", 2, "--min-accuracy", 0.99, "--out", "out")
    assert run.code == 1
    assert "HashBagging" in run.out and "unknown clean labels" in run.out
    floors = pd.read_csv(tmp_path / "out/certificate.csv")
    assert floors["accuracy"][1] < floors["attacked_accuracy"][1]


def test_reach_and_trusted_rows(run_cli, cancer_csv, tmp_path):
    table = pd.read_csv(cancer_csv).drop(columns="id").assign(origin=["user", "staff"] * 100)
    table[:160].to_csv(tmp_path / "rows.csv", index=False)
    table[160:].to_csv(tmp_path / "trusted.csv", index=False)
    options = ["--label", "diagnosis", "--reachable", "origin=user", "--trusted", "trusted.csv"]
    assert run_cli("certify", "rows.csv", *options, "--budgets", "50%", "--out", "out").code == 0
    assert set(table["origin"][pd.read_csv(tmp_path / "out/flips.csv")["row"]]) == {"user"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--defense", "certified-forest", "--model", "tree"], "for hash-bagging"),
        (["--defense", "hash-bagging", "--leaves", 4], "for certified-forest"),
        (["--reachable", "origin"], "COLUMN=VALUE"),
        (["--reachable", "diagnosis=bening"], "benign"),
        (["--budgets", "many"], "A budget is"),
    ],
)
def test_bad_options(run_cli, cancer_csv, options, message):
    run = run_cli("certify", cancer_csv, *options)
    assert run.code == 2 and message in run.err
