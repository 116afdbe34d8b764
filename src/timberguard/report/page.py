"""A study as one HTML page that needs no other file, no network and no script."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from timberguard.plots.style import IN_THE_DARK, to_svg
from timberguard.report.document import Bars, Chart, Document, block_name
from timberguard.report.formatting import formatted
from timberguard.report.tables import formatted_columns, formatted_rows

_PIXELS_PER_INCH = 96


def to_html(study: Document) -> str:
    return _render("page.html", study)


def to_html_fragment(study: Document) -> str:
    """The page's body with its own styles, for a notebook."""
    return _render("study.html", study)


def _render(template: str, study: Document) -> str:
    environment = Environment(
        loader=PackageLoader("timberguard.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        kind=block_name, image=_image, lengths=_lengths, columns=formatted_columns, rows=formatted_rows
    )
    return environment.get_template(template).render(study=study, in_the_dark=IN_THE_DARK)


def _image(chart: Chart) -> dict[str, object]:
    """The drawing goes into the page itself, where the theme colours it and its text can be searched."""
    figure = chart.draw()
    svg = to_svg(figure)
    # Matplotlib escapes every "<" in text, so these patterns meet only its own tags.
    svg = re.sub(r"<style[^<]*</style>", "", svg[svg.index("<svg") :])
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)
    return {"svg": svg, "width": round(figure.get_figwidth() * _PIXELS_PER_INCH)}


def _lengths(bars: Bars) -> list[dict[str, Any]]:
    """For each row, its name, and each bar's text and length as a percentage of the room."""
    values = bars.frame.iloc[:, 1:].astype(float)
    longest = max([*values.abs().fillna(0).max(), *map(abs, bars.limits)]) or 1
    scale = 100 / (1 if 0.5 < longest < 1 else longest)  # A full bar should mean all.
    return [
        {
            "name": bars.frame.iloc[row, 0],
            "mark": bars.marks[row] if bars.marks else "",
            "limit": round(scale * abs(bars.limits[row]), 1) if bars.limits else None,
            "bars": [
                {"text": formatted(value, bars.format), "length": round(scale * abs(length), 1)}
                for value, length in zip(values.iloc[row], values.iloc[row].fillna(0), strict=True)
            ],
        }
        for row in range(len(values))
    ]
