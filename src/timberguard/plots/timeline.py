"""How odd the labels of each period are."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from timberguard.plots.budgets import percent
from timberguard.plots.style import COLORS, MUTED, caption, drawing

_TICKS = 4


def timeline(table: pd.DataFrame, change: str | None = None) -> Figure:
    """Draw `disagreement` and `expected` for each `start`. The periods that are `changed` get this name."""
    places = np.arange(len(table))
    with drawing(5.0, 3.2) as figure:
        axes = figure.add_subplot()
        axes.plot(places, table["disagreement"], "o-", color=COLORS[0], markersize=3, label="Found")
        axes.plot(places, table["expected"], "--", color=MUTED, label="Expected")
        if len(changed := places[table["changed"].to_numpy(bool)]):
            span = changed[0] - 0.5, changed[-1] + 0.5
            axes.axvspan(*span, color=COLORS[0], alpha=0.14, linewidth=0, label=caption(change, 34))
        ticks = np.unique(np.linspace(0, len(table) - 1, _TICKS).round().astype(int))
        axes.set_xticks(ticks, [caption(start).replace(" ", "\n") for start in table["start"].iloc[ticks]])
        axes.set(xlabel="Periods of about equal rows", ylabel="Disagreement", ylim=(0, None))
        axes.yaxis.set_major_formatter(lambda share, _: percent(round(share, 6)))
        axes.legend(loc="upper left", fontsize=9)
    return figure
