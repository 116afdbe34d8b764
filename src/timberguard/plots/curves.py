"""Scores against the budget, a line per series."""

from math import ceil

import pandas as pd
from matplotlib.figure import Figure

from timberguard.plots.style import caption, draw_band, drawing, grid, line_style


def curves(
    table: pd.DataFrame,
    x: str,
    y: str,
    series: str,
    *,
    spread: str | None = None,
    panel: str | None = None,
    x_label: str | None = None,
    y_label: str | None = None,
    x_percent: bool = False,
) -> Figure:
    """Draw column `y` against column `x` of a long table, with a line for each value of `series`.

    Args:
        spread: A column of half-widths, drawn as a band around each line.
        panel: A column whose values each get axes of their own, two to a row.
        x_percent: Whether `x` holds shares, to be shown as percentages.
    """
    panels = list(table.groupby(panel, sort=False)) if panel else [("", table)]
    names = list(table[series].unique())
    rows, columns = grid(len(panels))
    legend_rows = ceil(len(names) / (2 * columns))
    with drawing(1.2 + 4 * columns, 0.3 + 3 * rows + 0.22 * legend_rows) as figure:
        lines = {}
        for position, (title, part) in enumerate(panels, start=1):
            axes = figure.add_subplot(rows, columns, position)
            for name, points in part.sort_values(x).groupby(series, sort=False):
                style = line_style(names.index(name))
                across, level = points[x].astype(float), points[y].astype(float)
                if spread is not None:
                    draw_band(axes, across, level, points[spread], style["color"])
                (lines[name],) = axes.plot(across, level, **style)
            axes.set(title=caption(title), xlabel=caption(x_label or x), ylabel=caption(y_label or y))
            if x_percent:
                axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:zg}%")
        drawn = [name for name in names if name in lines]
        captions = [caption(name, 30) for name in drawn]
        figure.legend(
            [lines[name] for name in drawn], captions, loc="outside lower center", ncols=2 * columns
        )
    return figure
