"""A proven floor and the best attack found, against the budget."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from timberguard.plots.style import COLORS, MUTED, caption, drawing


def floor(table: pd.DataFrame, model: str) -> Figure:
    """Draw the columns `accuracy`, `attacked_accuracy` and `constant_accuracy` against `share`."""
    counted = "share" if "share" in table else "compromised"
    table = table.sort_values(counted)
    share, proven, attacked = table[counted], table["accuracy"], table["attacked_accuracy"]
    with drawing(6.0, 4.2) as figure:
        axes = figure.add_subplot()
        # Between two budgets only the larger one's floor is proven, hence steps.
        axes.fill_between(share, 0, proven, step="pre", color=COLORS[1], alpha=0.12, linewidth=0)
        axes.plot(share, proven, "o", color=COLORS[1], label="Proven floor")
        axes.plot(share, attacked, "x-", color=COLORS[0], markersize=8, label="Best attack found")
        axes.axhline(table["constant_accuracy"].iloc[0], color=MUTED, linestyle="--", label="Constant answer")
        axes.set(
            title=f"Holds for this {caption(model)}, not for your undefended model",
            xlabel="Training labels flipped" if counted == "share" else "Reporters taken over",
            ylabel="Test accuracy",
            ylim=(0, 1.02),
        )
        if counted == "share":
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        else:
            axes.set_xticks(share)
        figure.legend(loc="outside lower center", ncols=3)
    return figure
