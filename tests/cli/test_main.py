import subprocess
import sys

import pytest

from timberguard.cli.budgets import parse_budget, parse_budgets
from timberguard.cli.main import COMMANDS
from timberguard.errors import InputError


def test_help_lists_every_command_and_loads_nothing_heavy():
    script = "import sys; from timberguard.cli.main import main; main(['--help']); print(*sys.modules)"
    words = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert set(COMMANDS) <= set(words)
    assert not {"numpy", "pandas", "sklearn", "numba", "matplotlib"} & set(words)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["inspect"], "No such command"),
        (["scan"], "FILE"),
        (["scan", "absent.csv"], "no file absent.csv"),
        (["scan", "absent.csv", "--seed", "x"], "--seed"),
        (["scan", "absent.csv", "--colour"], "--colour"),
    ],
)
def test_bad_usage_is_one_line_and_exit_code_2(arguments, cause, run_cli):
    run = run_cli(*arguments)
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)
    assert cause in run.err


def test_what_was_read_is_printed(run_cli, cancer_csv):
    run = run_cli("scan", cancer_csv, "--drop", "mean area", "--source", "absent")
    assert "200 rows, 5 features (number: 5)" in run.out
    assert "Left out: id (id), mean area (dropped)" in run.out
    assert "The label is the last column, diagnosis" in run.out
    assert "Valid ones: benign, malignant" in run.err


def test_budgets():
    budgets = parse_budgets("1, 7%,0.25,100%")
    assert budgets == [1, 0.07, 0.25, 1]
    assert list(map(type, budgets)) == [int, float, float, float]


@pytest.mark.parametrize("text", ["", "-1", "101%", "2.5", "1.0", "ten", "nan"])
def test_bad_budgets(text):
    with pytest.raises(InputError, match="A budget is"):
        parse_budget(text)
