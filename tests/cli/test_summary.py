import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd


def test_a_poisoned_retrain_is_dated_and_pictured_and_the_next_command_runs(run_cli):
    rng = np.random.default_rng(0)
    is_fraud = rng.random(1200) < 0.4
    rows = pd.DataFrame(
        {
            "day": pd.date_range("2024-01-01", periods=1200).astype(str),
            "amount": (rng.normal(size=1200) + 5 * is_fraud).round(2),
            "hour": rng.integers(24, size=1200),
            "outcome": np.where(is_fraud, "fraud", "honest"),
        }
    )
    rows.iloc[::2].to_csv("last week.csv", index=False)
    rows = rows.iloc[1::2].reset_index(drop=True)
    rows.loc[(rows.index >= 400) & (rows["hour"] < 16), "outcome"] = "honest"
    rows.to_csv("this week.csv", index=False)

    quick = ["--model", "sklearn-tree", "--time-limit", "0.01", "--defenses", "knn", "--source", "fraud"]
    run = run_cli(
        "audit", "this week.csv", "--time", "day", "--trusted", "last week.csv", *quick, "--out", "out"
    )
    lines = run.out.splitlines()
    questions = [line.partition("?")[0] for line in lines if "? " in line]
    assert questions == [
        "Are my labels poisoned now",
        "How easily could they be",
        "Did the gate pass",
        "What do I do next",
    ]
    assert run.code == 1 and len(lines) < 40

    scan, page = (
        json.loads(Path("out/result.json").read_text())["scan"],
        Path("out/report.html").read_text("utf-8"),
    )
    onset = scan["evidence"]["time"]["details"]["onset"]
    assert onset in run.out and f">Changed from {onset}<" in page and "What changed" in page
    first = scan["riskiest"][0]
    assert Path("this week.csv").read_text().splitlines()[first["line"] - 1].split(",")[1] == str(
        first["values"]["amount"]
    )

    (command,) = [line for line in lines if line.startswith("timberguard ")]
    assert run_cli(*shlex.split(command)[1:]).code == 0
