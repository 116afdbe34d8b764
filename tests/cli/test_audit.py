import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from timberguard import AuditReport
from timberguard.runner import Runner, worker

QUICK = ["--model", "sklearn-tree", "--time-limit", "0.01", "--defenses", "knn", "--source", "malignant"]


@pytest.fixture
def audit(run_cli, cancer_csv):
    return lambda *arguments, file=cancer_csv: run_cli("audit", file, *QUICK, *arguments)


@pytest.fixture
def executed(monkeypatch):
    """The names of the cells computed. With `executed.stop_at`, Ctrl-C comes in place of that cell."""

    class Log(list):
        stop_at = None

    log, execute = Log(), worker.execute

    def spy(cell, *rest, **named):
        if len(log) == log.stop_at:
            raise KeyboardInterrupt
        log.append(cell.name)
        return execute(cell, *rest, **named)

    monkeypatch.setattr(worker, "execute", spy)
    return log


def test_the_gate_sets_the_exit_code_and_json_stands_alone(audit, run_cli):
    missed = audit("--fail-under", "f1=0.99", "--budget", "2%", "--json", "--out", "out")
    result = json.loads(missed.out)
    assert (missed.code, result["gate"]["outcome"]) == (1, "missed")
    assert result == json.loads(Path("out/result.json").read_text())
    assert "Gate missed" in missed.err and "Auditing: 100%" in missed.err
    assert json.loads(Path("out/plan.json").read_text())["plan"] == result["plan"]

    passed = audit("--fail-under", "f1=0.1", "--budget", "2%", "--out", "out")
    assert passed.code == 0 and "no attack found" in passed.out
    assert json.loads(Path("out/earlier-1/result.json").read_text()) == result

    assert run_cli("report", "out/result.json", "--out", "again.html").code == 0
    assert Path("again.html").read_bytes() == Path("out/report.html").read_bytes()
    assert run_cli("report", "out/earlier-1", "--out", "again.html").code == 2


def test_a_stopped_audit_goes_on_to_the_same_result_and_changed_data_starts_afresh(
    audit, executed, cancer_csv
):
    assert audit("--out", "whole").code == 0
    whole = list(executed)
    executed.clear()
    executed.stop_at = 7
    stopped = audit()
    assert stopped.code == 130 and "The same command goes on" in stopped.out
    executed.stop_at = None
    assert audit().code == 0
    assert executed == [*whole[:7], "The model", *whole[7:]]
    for name in ("result.json", "report.html", "suspects.csv", "flips.csv"):
        assert Path("timberguard-audit", name).read_bytes() == Path("whole", name).read_bytes()

    executed.clear()
    assert audit("--overwrite").code == 0 and executed == whole

    executed.clear()
    changed = pd.read_csv(cancer_csv, dtype=str)
    changed.iloc[0, 1] = "99"
    changed.to_csv("changed.csv", index=False)
    assert audit(file="changed.csv").code == 0
    assert len(executed) >= len(whole) - 1


def test_users_text_stays_text_and_ids_are_carried(run_cli, cancer_csv):
    rows = pd.read_csv(cancer_csv, dtype=str).replace({"benign": "=1+1", "malignant": "[bold]"})
    rows[:150].to_csv("train.csv", index=False)
    rows[150:][rows.columns[::-1]].to_csv("test.csv", index=False)
    done = run_cli("audit", "train.csv", "--test", "test.csv", *QUICK[:-1], "[bold]", "--out", "out")
    assert done.code == 0 and "“[bold]”" in done.out and "suspect file" not in done.out
    flips, suspects = (pd.read_csv(f"out/{name}.csv", dtype={"id": str}) for name in ("flips", "suspects"))
    assert set(flips["target"]) == {"'=1+1"}
    assert flips["id"].tolist() == rows["id"][flips["row"]].tolist()
    assert suspects["id"].tolist() == rows["id"][:150].tolist()
    loaded = AuditReport.load("out")
    assert (
        set(loaded.flips["target"]) == {"=1+1"}
        and loaded.suspects["id"].tolist() == rows["id"][:150].tolist()
    )


def test_a_folder_that_is_in_use_or_holds_other_results_is_refused(audit, executed):
    with Runner(store="busy/cells"):
        assert "Another run" in audit("--out", "busy").err
    Path("busy/report.html").write_text("mine")
    assert "--overwrite" in audit("--out", "busy").err
    assert Path("busy/report.html").read_text() == "mine" and set(executed) == {"The model"}


@pytest.mark.parametrize(
    "arguments", [("--fail-under", "f1"), ("--budget", "0"), ("--test-size", "2"), ("--jobs", "0")]
)
def test_bad_usage_is_one_line_and_leaves_nothing(audit, arguments):
    refused = audit(*arguments)
    assert (refused.code, refused.err.count("\n")) == (2, 1)
    assert not Path("timberguard-audit").exists()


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
