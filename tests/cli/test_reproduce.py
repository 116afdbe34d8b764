import re

import pytest


def test_quick_timber_gives_every_table_and_figure(run_cli, tmp_path):
    run = run_cli("reproduce", "timber", "--quick", "--jobs", 1, "--refit-seconds", 0, "--out", "out")
    assert run.code == 0
    tables, page = ((tmp_path / "out" / name).read_text() for name in ("tables.md", "report.html"))
    assert all(f"Table {number}:" in tables for number in ("I", "II", "III", "IV", "V"))
    assert all(f"Figure {number}:" in page for number in (4, 5, 6, 7))
    assert re.search(r"\| Breast \| single tree \| ~[\d.,]+ s \(2m38s\)", tables)
    row = re.search(r"\| Breast \| single tree \| Timber \| ([\d.]+) \(0.97\) \| ([\d.]+) \(0.72\)", tables)
    assert float(row[2]) < float(row[1]) - 0.1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["timber", "--sets", "iris"], "musk2, wine, spambase, breast"),
        (["timber", "--data-dir", "nowhere"], "musk2.csv"),
        (["risk", "--grid-search"], "for `reproduce timber`"),
        (["other"], "timber"),
    ],
)
def test_bad_options(run_cli, arguments, message):
    run = run_cli("reproduce", *arguments)
    assert run.code == 2 and message in run.err
