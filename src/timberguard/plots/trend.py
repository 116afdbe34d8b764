"""Figures from batch to batch."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from timberguard.plots.style import COLORS, drawing


def trend(table: pd.DataFrame) -> Figure:
    """A line for each column but `batch`."""
    lines = table.set_index("batch")
    with drawing(4.6, 2.8) as figure:
        axes = figure.add_subplot()
        for (name, values), color in zip(lines.items(), COLORS, strict=False):
            axes.plot(lines.index, values.astype(float), "o-", color=color, markersize=3, label=name)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set(xlabel="Batch", ylim=(0, None))
        axes.legend(fontsize=9)
    return figure
