import json

import pandas as pd


def test_writes_the_table_and_the_verdict(run_cli, cancer_csv, tmp_path):
    options = ["--model", "sklearn-tree", "--defenses", "knn", "--refits", "1", "--jobs", "1", "--out", "out"]
    run = run_cli("defend", cancer_csv, *options)
    assert run.code == 0, run.err
    table = pd.read_csv(tmp_path / "out/defenses.csv")
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert table["defense"].tolist() == ["No defense", "Plain forest", "KNNSanitizer", "Oracle"]
    assert [line["defense"] for line in result["table"]] == table["defense"].tolist()
    assert result["verdict"] in run.out


def test_an_unknown_defense_is_bad_input(run_cli, cancer_csv):
    run = run_cli("defend", cancer_csv, "--defenses", "prayer")
    assert run.code == 2 and "hash-bagging" in run.err
