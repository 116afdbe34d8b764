"""`timberguard report`: draw a report again from its result.json."""

from timberguard.cli.commands import ReportOptions
from timberguard.cli.terminal import say
from timberguard.errors import InputError
from timberguard.report.files import draw_report
from timberguard.storage import write_atomically


def report(options: ReportOptions) -> None:
    result = options.result / "result.json" if options.result.is_dir() else options.result
    html = draw_report(result)
    page = options.out or result.parent
    page = page if page.suffix.lower() in (".html", ".htm") else page / "report.html"
    is_its_own = page.resolve() == result.resolve().with_name("report.html") and result.name == "result.json"
    if page.exists() and not (is_its_own or options.overwrite or page.read_bytes() == html.encode()):
        raise InputError(f"{page} already exists. Choose another --out, or add --overwrite.")
    page.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(page, html)
    say(f"Wrote {page}")
