"""A study as one HTML page that needs no other file, no network and no script."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined

from timberguard.plots.style import to_svg
from timberguard.report.formatting import formatted_columns, formatted_rows
from timberguard.studies.study import Block, Chart, Study

_PIXELS_PER_INCH = 96


def to_html(study: Study) -> str:
    return _render("page.html", study)


def to_html_fragment(study: Study) -> str:
    """The page's body with its own styles, for a notebook."""
    return _render("study.html", study)


def _render(template: str, study: Study) -> str:
    environment = Environment(
        loader=PackageLoader("timberguard.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(kind=_kind, image=_image, columns=formatted_columns, rows=formatted_rows)
    return environment.get_template(template).render(study=study)


def _kind(block: Block) -> str:
    return type(block).__name__.lower()


def _image(chart: Chart) -> dict[str, object]:
    figure = chart.draw()
    return {
        "source": "data:image/svg+xml;base64," + b64encode(to_svg(figure).encode()).decode(),
        "width": round(figure.get_figwidth() * _PIXELS_PER_INCH),
    }
