"""`timberguard report`: draw a report again from its result.json."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from timberguard.cli.outputs import write_file
from timberguard.cli.terminal import say
from timberguard.errors import InputError

Result = Annotated[Path, Argument(metavar="RESULT", help="A result.json, or the folder that holds it.")]
Page = Annotated[
    Path | None, Option(metavar="PATH", help="An .html file, or a folder. Default: beside the result.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a different page at --out.")]


def report(result: Result, out: Page = None, overwrite: Overwrite = False) -> None:
    """Draw the report of an audit or a reproduction again, without computing anything."""
    from timberguard.report.files import draw_report

    result = result / "result.json" if result.is_dir() else result
    html = draw_report(result)
    page = out or result.parent
    page = page if page.suffix.lower() in (".html", ".htm") else page / "report.html"
    is_its_own = page.resolve() == result.resolve().with_name("report.html") and result.name == "result.json"
    if page.exists() and not (is_its_own or overwrite or page.read_bytes() == html.encode()):
        raise InputError(f"{page} already exists. Choose another --out, or add --overwrite.")
    page.parent.mkdir(parents=True, exist_ok=True)
    write_file(html, page)
    say(f"Wrote {page}")
