import csv
import json
import os

import numpy as np
import pandas as pd
import pytest

from timberguard.cli.options import OutputOptions
from timberguard.cli.outputs import output_folder
from timberguard.cli.terminal import progress_bar, say, show_table
from timberguard.errors import InputError
from timberguard.storage import to_json
from timberguard.writers import write_sheet


def run_into(options):
    with output_folder(options, "scan", ["suspects.csv"]) as folder:
        (folder / "suspects.csv").write_text("rows")
    return folder


def test_earlier_results_are_replaced_only_on_request(tmp_path):
    run_into(OutputOptions(tmp_path))
    with pytest.raises(InputError, match="--overwrite"):
        run_into(OutputOptions(tmp_path))
    assert run_into(OutputOptions(tmp_path, overwrite=True)) == tmp_path


def test_without_out_each_run_gets_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [run_into(OutputOptions()).name for _ in range(2)] == ["timberguard-scan", "timberguard-scan-2"]


def test_two_runs_cannot_share_a_folder(tmp_path):
    with output_folder(OutputOptions(tmp_path), "scan", []), pytest.raises(InputError, match="Another run"):
        run_into(OutputOptions(tmp_path, overwrite=True))


def test_a_refused_run_leaves_no_folder(tmp_path):
    with pytest.raises(InputError), output_folder(OutputOptions(tmp_path / "run"), "scan", []):
        raise InputError("bad input")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("dtype", ["str", "category", object])
def test_formulas_stay_text_and_numbers_stay_numbers(dtype, tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(1)", " =1"]
    harmless = ["-1", "+1", "-1.5e-3", "-1,5", "007", "<script>", "-", "a\r=1"]
    cells = pd.Series([*formulas, *harmless, None], dtype=dtype)
    write_sheet(pd.DataFrame({"=name": cells, "n": -1}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8-sig") as file:
        written, numbers = zip(*csv.reader(file), strict=True)
    assert list(written) == ["'=name", *(f"'{text}" for text in formulas), *harmless, ""]
    assert set(numbers[1:]) == {"-1"}


def test_json_is_strict():
    result = {np.int64(1): pd.DataFrame({"f1": [0.5, np.nan]}), "rows": np.arange(2), "ok": np.True_}
    assert json.loads(to_json(result)) == {"1": [{"f1": 0.5}, {"f1": None}], "rows": [0, 1], "ok": True}


def test_users_text_stays_text_in_the_terminal(capsys):
    text = "[bold]:smile:[/x]\x1b[31m"
    say(text)
    show_table([text], [[text]], title=text)
    with progress_bar(text) as progress:
        progress(1, 1)
    assert "".join(capsys.readouterr()).count(r"[bold]:smile:[/x]\x1b[31m") == 5


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes.")
def test_results_are_as_private_as_the_table(run_cli, cancer_csv, tmp_path):
    (table := tmp_path / "private.csv").write_bytes(cancer_csv.read_bytes())
    table.chmod(0o600)
    assert run_cli("scan", table, "--repair", "--out", "out").code == 0
    assert {path.stat().st_mode & 0o077 for path in (tmp_path / "out").glob("[a-z]*")} == {0}
