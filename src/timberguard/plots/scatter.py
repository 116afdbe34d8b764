"""Points in a plane, by group."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from timberguard.plots.style import COLORS, caption, drawing

_STYLES: list[dict[str, Any]] = [
    {"color": "#b8c0c8", "s": 10, "alpha": 0.7},
    {"color": COLORS[1], "s": 12, "alpha": 0.55},
    {"color": COLORS[0], "s": 20, "marker": "x", "linewidths": 1.1},
]


def scatter(table: pd.DataFrame, groups: Sequence[str], x_label: str, y_label: str) -> Figure:
    """Draw the columns `x` and `y` for three values of `group`: the backdrop, the context, the subject."""
    with drawing(5.0, 3.6) as figure:
        axes = figure.add_subplot()
        parts = [table[table["group"] == group] for group in groups]
        drawn = [
            axes.scatter(part["x"], part["y"], **style) for part, style in zip(parts, _STYLES, strict=True)
        ]
        axes.set(xlabel=caption(x_label), ylabel=caption(y_label), xticks=[], yticks=[])
        figure.legend(
            drawn, [caption(group, 20) for group in groups], loc="outside lower center", ncols=3, fontsize=9
        )
    return figure
