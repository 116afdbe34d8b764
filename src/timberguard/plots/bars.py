"""Horizontal bars, one per row of a table, or grouped by series."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from timberguard.plots.style import caption, drawing, line_styles


def bars(
    table: pd.DataFrame,
    name: str,
    value: str,
    series: str | None = None,
    *,
    label: str | None = None,
    log: bool = False,
    percent: bool = False,
) -> Figure:
    """Draw column `value` for each entry of column `name`, from the top down in the table's order."""
    slots = {entry: slot for slot, entry in enumerate(table[name].unique())}
    groups = list(table.groupby(series, sort=False)) if series else [("", table)]
    thickness = 0.8 / len(groups)
    offsets = (np.arange(len(groups)) - (len(groups) - 1) / 2) * thickness
    with drawing(5.2, 1.1 + len(slots) * (0.14 + 0.14 * len(groups))) as figure:
        axes = figure.add_subplot()
        drawn = [
            axes.barh(
                part[name].map(slots).astype(float) + offset,
                part[value].astype(float),
                thickness,
                color=style["color"],
                log=log,
            )
            for (_, part), offset, style in zip(groups, offsets, line_styles(), strict=False)
        ]
        axes.set_yticks(range(len(slots)), [caption(entry, 32) for entry in slots])
        axes.invert_yaxis()
        axes.grid(axis="y", visible=False)
        axes.set_xlabel(caption(label or value))
        if percent:
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        if series:
            figure.legend(
                [group[0] for group in drawn],
                [caption(key, 30) for key, _ in groups],
                loc="outside lower center",
                ncols=2,
            )
    return figure
