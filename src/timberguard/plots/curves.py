"""Scores against the budget, a line per series."""

from collections.abc import Mapping
from math import ceil

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from timberguard.plots.style import MUTED, caption, drawing, line_styles


def curves(
    table: pd.DataFrame,
    x: str,
    y: str,
    series: str,
    *,
    spread: str | None = None,
    panel: str | None = None,
    baselines: Mapping[str, float] | None = None,
    x_label: str | None = None,
    y_label: str | None = None,
    x_percent: bool = False,
) -> Figure:
    """Draw column `y` against column `x` of a long table, with a line for each value of `series`.

    Args:
        spread: A column of half-widths, drawn as a band around each line.
        panel: A column whose values each get axes of their own, two to a row.
        baselines: Named levels, drawn as dashed lines.
        x_percent: Whether `x` holds shares, to be shown as percentages.
    """
    panels = list(table.groupby(panel, sort=False)) if panel else [("", table)]
    styles = dict(zip(table[series].unique(), line_styles(), strict=False))
    columns, rows = min(len(panels), 2), ceil(len(panels) / 2)
    legend_columns = 2 * columns
    legend_rows = ceil((len(styles) + len(baselines or {})) / legend_columns)
    with drawing(1.2 + 4 * columns, 0.3 + 3 * rows + 0.22 * legend_rows) as figure:
        lines: dict[object, Line2D] = {}
        for position, (title, part) in enumerate(panels, start=1):
            axes = figure.add_subplot(rows, columns, position)
            for name, points in part.sort_values(x).groupby(series, sort=False):
                lines[name] = _draw_series(axes, points, x, y, spread, styles[name])
            for (name, level), dashes in zip((baselines or {}).items(), ["--", ":", "-."], strict=False):
                lines[name] = axes.axhline(level, color=MUTED, linestyle=dashes, linewidth=1.2)
            axes.set(title=caption(title), xlabel=caption(x_label or x), ylabel=caption(y_label or y))
            if x_percent:
                axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:zg}%")
        names = [name for name in [*styles, *(baselines or {})] if name in lines]
        figure.legend(
            [lines[name] for name in names],
            [caption(name, 30) for name in names],
            loc="outside lower center",
            ncols=legend_columns,
        )
    return figure


def _draw_series(
    axes: Axes, points: pd.DataFrame, x: str, y: str, spread: str | None, style: Mapping[str, str]
) -> Line2D:
    across, level = points[x].astype(float), points[y].astype(float)
    if spread is not None:
        width = points[spread].astype(float).fillna(0)
        axes.fill_between(across, level - width, level + width, color=style["color"], alpha=0.15, linewidth=0)
    (line,) = axes.plot(across, level, color=style["color"], marker=style["marker"], markersize=4)
    return line
