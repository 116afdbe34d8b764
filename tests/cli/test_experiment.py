"""What attack, defend, certify and audit share."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

MODEL = ["--model", "sklearn-tree", "--param", "max_features=1", "--param", "max_depth=4"]
COMMANDS = {
    "attack": ["--attack", "random", "--jobs", 1],
    "defend": ["--defenses", "knn", "--jobs", 1],
    "certify": ["--drop", "outcome"],
    "audit": ["--time-limit", 0.01, "--defenses", "knn", "--jobs", 1],
}


@pytest.fixture
def claims(run_cli):
    rng = np.random.default_rng(0)
    fraud = rng.random(400) < 0.25
    table = pd.DataFrame(rng.normal(size=(400, 3)) + fraud[:, None]).add_prefix("f")
    table = table.assign(
        customer=np.arange(400) // 3,
        day=pd.date_range("2024-01-01", periods=400),
        clerk=rng.choice(list("abcdefgh"), 400),
        weight=rng.integers(1, 4, 400),
        channel=rng.choice(["web", "desk"], 400),
        outcome=np.where(fraud, "refused", "paid"),
        label=np.where(fraud, "fraud", "ok"),
    )
    table.to_csv("claims.csv", index=False)

    def run(command, *options):
        done = run_cli(command, "claims.csv", *MODEL, *COMMANDS[command], *options, "--out", command)
        assert done.code == 0, done.err
        return json.loads(Path(command, "result.json").read_text())

    run.table = table
    return run


def test_all_four_give_the_same_clean_score(claims):
    shared = ["--group", "customer", "--time", "day", "--metric", "pr_auc", "--reachable", "channel=web"]
    shared += ["--weight", "weight"]
    results = {command: claims(command, *shared) for command in COMMANDS}
    assert all(result["format_version"] and result["command"] == name for name, result in results.items())
    assert all(
        set(result["data"]["left_out"]) == {"customer", "day", "outcome", "weight"}
        for result in results.values()
    )
    clean = results["attack"]["before"]["pr_auc"]
    assert results["attack"]["before"]["pr_auc_sd"] > 0 and min(results["attack"]["test_rows"]) >= 320
    assert [results[name]["clean"]["pr_auc"] for name in ("certify", "audit")] == [clean, clean]
    assert results["defend"]["table"][0]["Clean"] == clean
    for command in ("attack", "audit"):
        assert set(claims.table["channel"][pd.read_csv(f"{command}/flips.csv")["row"]]) == {"web"}


def test_weights_and_kept_columns_reach_the_model(claims):
    plain, weighted, leaking = (
        claims("attack", "--overwrite", *options)["before"]
        for options in (
            ["--drop", "weight"],
            ["--weight", "weight"],
            ["--keep", "outcome", "--param", "max_features=none"],
        )
    )
    assert plain != weighted and leaking["accuracy"] == 1


@pytest.mark.parametrize("command", COMMANDS)
def test_compromised_reporters(claims, command):
    claims.table[:100].to_csv("test.csv", index=False)
    fixed = ["--test", "test.csv", "--drop", "outcome"]
    result = claims(command, "--reporter", "clerk", "--compromised", 2, *fixed)
    assert result["threat"]["compromised"] == 2 and not result.get("failures")
    if command in ("attack", "audit"):
        assert claims.table["clerk"][pd.read_csv(f"{command}/flips.csv")["row"]].nunique() == 2
    if command in ("certify", "audit"):
        assert [line["compromised"] for line in result.get("floors") or result["certificate"]] == [0, 1, 2]


def test_an_audit_gives_no_floor_that_rests_on_a_guess_from_the_labels(claims):
    result = claims("audit")
    assert result["certificate"] is None and "--drop outcome" in result["why_no_floor"]
    assert "--drop outcome" in Path("audit/report.html").read_text()


def test_added_rows_are_written_and_no_flip_certificate_claims_them(claims, run_cli):
    claims("attack", "--add-rows", "--source", "fraud", "--budget", 12)
    assert pd.read_csv("attack/added.csv")["label"].tolist() == ["ok"] * 12
    audited = claims("audit", "--add-rows")
    assert audited["worst"] and audited["certificate"] is None and not audited["failures"]
    assert run_cli("certify", "claims.csv", "--add-rows").code == 2


def test_a_splitter_and_a_scorer_come_from_the_users_code(claims):
    Path("claims_choices.py").write_text(
        "from sklearn import metrics, model_selection\n"
        "folds = model_selection.TimeSeriesSplit(3)\n"
        "kappa = metrics.make_scorer(metrics.cohen_kappa_score)\n"
    )
    result = claims("attack", "--splitter", "claims_choices:folds", "--metric", "claims_choices:kappa")
    assert result["test_rows"] == list(range(300, 400)) and result["metric"] == "cohen_kappa_score"


def test_no_flip_in_the_file_moves_the_split(claims):
    before = claims("attack")["test_rows"]
    claims.table.assign(label=claims.table["label"].mask(claims.table.index == 7, "fraud")).to_csv(
        "claims.csv", index=False
    )
    assert claims("attack", "--overwrite")["test_rows"] == before
