"""The Python examples in the README and the manual run as they stand, and print what the page says.

An example's output is quoted in a `text` block right below it, and never in a comment. The block holds all
that the example prints. Runs of white space count as equal, and `...` stands for any text.
"""

import doctest
import io
import re
from contextlib import nullcontext, redirect_stdout
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(
    r"^```python\n(?P<code>.*?)^```\n+(?:^```text\n(?P<output>.*?)^```)?", re.DOTALL | re.MULTILINE
)
COMMENT_ON_PRINT = re.compile(r"print\(.*\)(  |\n *)#")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def check_examples(page):
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text):
        lines_above = text.count("\n", 0, example.start("code"))
        where = f"The example at {page.name}:{lines_above}"
        assert not COMMENT_ON_PRINT.search(example["code"]), f"{where} must quote its output in a text block."
        code = "\n" * lines_above + example["code"]  # so that a traceback points into the page
        with redirect_stdout(io.StringIO()) as printed:
            exec(compile(code, page, "exec"), namespace)
        if example["output"] is not None:
            flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE | doctest.DONT_ACCEPT_TRUE_FOR_1
            is_same = doctest.OutputChecker().check_output(example["output"], printed.getvalue(), flags)
            assert is_same, f"{where} printed:\n{printed.getvalue()}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text("utf-8")], ids=lambda page: page.name
)
def test_examples_print_what_is_quoted(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_examples(page)


@pytest.mark.parametrize(
    ("comment", "quoted", "error"),
    [
        ("", "0.25\n   apples", None),
        ("", "0.25 ...", None),
        ("", "0.26 apples", "page.md:1 printed"),
        ("", "0.25", "page.md:1 printed"),
        ("  # 0.25 apples", "...", "text block"),
        ("\n# 0.25 apples", "...", "text block"),
    ],
)
def test_a_wrong_or_misplaced_output_is_noticed(comment, quoted, error, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```python\nprint(1 / 4, 'apples'){comment}\n```\n\n```text\n{quoted}\n```\n")
    with nullcontext() if error is None else pytest.raises(AssertionError, match=error):
        check_examples(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
