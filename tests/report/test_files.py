import json

import pandas as pd
import pytest

from timberguard.errors import InputError
from timberguard.report.document import Bullets, Chart, Code, Document, Section, TableBlock, Text
from timberguard.report.files import draw_report, save_study


@pytest.fixture
def folder(tmp_path):
    frame = pd.DataFrame(
        {"name": ["a|b", "<u>"], "share": [0.25, None], "count": [-1, 2], "gain": [-1e-9, 0.5]}
    )
    blocks = [
        Text("$1 and $2"),
        Bullets("Notes", ["one"]),
        Code("x < 1"),
        TableBlock("Scores", frame, {"share": ".0%"}),
        Chart("Counts", "curves", frame, {"x": "count", "y": "gain", "series": "name"}),
    ]
    save_study(Document("Title", [Section("Part", blocks)], settings={"seed": 0}), tmp_path)
    return tmp_path


def test_markdown_keeps_text_literal_and_formats_numbers(folder):
    lines = (folder / "tables.md").read_text("utf-8").splitlines()
    assert r"\$1 and \$2" in lines
    assert lines[-2:] == [r"| a\|b | 25% | -1 | 0.000 |", "| \\<u> | \N{EN DASH} | 2 | 0.500 |"]


def test_the_page_holds_every_kind_of_block(folder):
    page = (folder / "report.html").read_text("utf-8")
    for part in ["<li>one</li>", "x &lt; 1", "<td>&lt;u&gt;</td>", ">25%<", 'aria-label="Counts"']:
        assert part in page


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "version 2"),
        ({"command": "scan"}, "not the result"),
        ({"sections": [{}]}, "Cannot"),
    ],
)
def test_a_result_that_cannot_be_drawn_is_refused(folder, change, message):
    path = folder / "result.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        draw_report(path)
