"""A proven floor and the best attack found, against the budget."""

import pandas as pd
from matplotlib.figure import Figure

from timberguard.plots.budgets import BudgetAxis
from timberguard.plots.style import COLORS, MUTED, caption, drawing


def floor(table: pd.DataFrame, model: str, judged: int | None = None) -> Figure:
    """Draw `accuracy`, `attacked_accuracy` and `constant_accuracy` against `budget` or `compromised`."""
    by_reporter = "compromised" in table
    counted = "compromised" if by_reporter else "budget"
    table = table.sort_values(counted).drop_duplicates(counted)
    counts, proven, constant = table[counted].tolist(), table["accuracy"], table["constant_accuracy"].iloc[0]
    with drawing(5.0, 3.6) as figure:
        axes = figure.add_subplot()
        if by_reporter:
            axis = BudgetAxis(axes, counts, None, "Reporters compromised")
        else:
            axis = BudgetAxis(axes, counts, table["share"].tolist(), "Training labels flipped")
        if judged is not None:
            axis.mark_judged(judged)
        across = axis.at(counts)
        axes.plot(across, table["attacked_accuracy"], "x-", color=COLORS[0], label="Worst attack found")
        # Between two budgets only the larger one's floor is proven, hence steps.
        axes.fill_between(across, 0, proven, step="pre", color=COLORS[1], alpha=0.12, linewidth=0)
        axes.plot(across, proven, "o", color=COLORS[1], label="Proven floor")
        axis.write(counts, proven)
        axes.axhline(constant, color=MUTED, linestyle="--", label=f"Constant answer: {constant:.3f}")
        axes.set(ylabel="Test accuracy", ylim=(-0.1 if proven.min() < 0.1 else 0, 1.02))
        axes.set_title(f"For a {caption(model)}, not for your undefended model", pad=16, fontsize=10)
        figure.legend(loc="outside lower center", ncols=2, fontsize=9)
    return figure
