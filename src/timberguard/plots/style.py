"""The look that all figures share, and their export."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

INK = "#1f2933"
MUTED = "#7b8794"
GRID = "#e4e7eb"
# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLORS = ["#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#555555"]
MARKERS = "os^Dv<>PX"
IN_THE_DARK = {
    "#ffffff": "#1a2026",
    INK: "#e3e8ed",
    GRID: "#2f3841",
    COLORS[0]: "#ff9152",
    COLORS[1]: "#3d94e0",
    COLORS[5]: "#b5e3ff",
    COLORS[6]: "#a193f5",
    COLORS[7]: "#bbbbbb",
}
"""What a page with a dark theme shows in place of a colour."""

_LONGEST_TEXT = 48
_STYLE = {
    "axes.edgecolor": MUTED,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.labelcolor": INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "font.size": 10,
    "grid.color": GRID,
    "legend.frameon": False,
    "svg.fonttype": "none",  # the viewer draws the text, with fonts for any script
    "svg.hashsalt": "timberguard",  # the same figure gives the same bytes
    "text.color": INK,
    "text.parse_math": True,  # for logarithmic ticks; `caption` keeps users' text out of it
    "text.usetex": False,
    "xtick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.color": MUTED,
    "ytick.labelcolor": INK,
}


class Plot(Figure):
    """A Matplotlib figure that shows itself in a notebook, with or without pyplot."""

    def _repr_svg_(self) -> str:
        return to_svg(self)


@contextmanager
def drawing(width: float, height: float) -> Iterator[Figure]:
    """A new figure in the shared style. Draw inside the block, and pass users' text through `caption`."""
    with mpl.rc_context(_STYLE):  # type: ignore[arg-type]
        yield Plot(figsize=(width, height), layout="constrained")


def grid(panels: int) -> tuple[int, int]:
    """The rows and columns for so many panels, two to a row."""
    return ceil(panels / 2), min(panels, 2)


def line_style(number: int) -> dict[str, Any]:
    return {"color": COLORS[number % len(COLORS)], "marker": MARKERS[number % len(MARKERS)], "markersize": 4}


def draw_band(axes: Axes, x: ArrayLike, y: pd.Series, half_width: pd.Series, color: str) -> None:
    half_width = half_width.astype(float).fillna(0)
    axes.fill_between(x, y - half_width, y + half_width, color=color, alpha=0.15, linewidth=0)


def caption(value: object, longest: int = _LONGEST_TEXT) -> str:
    """A user's value as one short, literal line: no formulas, and no control characters to break an SVG."""
    text = "".join(character if character.isprintable() else " " for character in str(value))
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return text.replace("$", r"\$")


def to_svg(figure: Figure) -> str:
    stream = io.StringIO()
    with mpl.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # only the viewer's fonts matter
        figure.savefig(stream, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return stream.getvalue()
