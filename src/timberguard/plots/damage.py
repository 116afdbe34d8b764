"""An audit's scores against the budget, with the budget that is judged and the gate's threshold."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from timberguard.plots.budgets import BudgetAxis
from timberguard.plots.style import COLORS, INK, MUTED, caption, draw_band, drawing, grid, line_style

WORST, OTHERS = "Worst attack found", "Other attacks"


def damage(
    table: pd.DataFrame,
    *,
    budgets: Sequence[int],
    rows: int,
    judged: int,
    attacks: Sequence[str],
    x_label: str,
    y_label: str,
    y_limits: tuple[float, float],
    threshold: float | None = None,
    higher_is_better: bool = True,
) -> Figure:
    """Draw `score` against `budget` for each `series`, on axes of their own for each `panel`.

    The series WORST has its scores written out and a band of `error`, and OTHERS is not joined by a line.
    The rest take their colours from their place in `attacks`, so that figures drawn apart agree.
    """
    panels = list(table.groupby("panel", sort=False))
    lines, columns = grid(len(panels))
    with drawing(4.6 * columns, 3.6 * lines) as figure:
        # The room for a legend is fixed, so that figures side by side keep their axes level.
        figure.set_layout_engine("constrained", rect=(0, 0.12 / lines, 1, 1 - 0.12 / lines), hspace=0.15)
        for position, (title, part) in enumerate(panels, start=1):
            axes = figure.add_subplot(lines, columns, position)
            axis = BudgetAxis(axes, budgets, [budget / rows for budget in budgets], x_label)
            axis.mark_judged(judged)
            for name, points in part.groupby("series", sort=False):
                _draw_series(axis, str(name), points.sort_values("budget"), attacks, higher_is_better)
            if threshold is not None:
                axes.axhline(threshold, color=INK, linestyle="--", linewidth=1, label=f"Gate: {threshold:g}")
            axes.set(ylim=y_limits, ylabel=caption(y_label, 34))
            if len(panels) > 1:
                axes.set_title(caption(title), pad=16)
            legend = axes.legend(loc="upper center", bbox_to_anchor=(0.44, -0.29), ncols=3, fontsize=9)
            legend.set_in_layout(False)
    return figure


def _draw_series(
    axis: BudgetAxis, name: str, points: pd.DataFrame, attacks: Sequence[str], higher_is_better: bool
) -> None:
    axes, across, score = axis.axes, axis.at(points["budget"]), points["score"].astype(float)
    if name == WORST:
        draw_band(axes, across, score, points["error"], COLORS[0])
        axes.plot(across, score, "o-", color=COLORS[0], markersize=5, linewidth=2, label=name)
        axis.write(points["budget"], score, below=higher_is_better)
    elif name == OTHERS:
        axes.plot(across, score, "x", color=MUTED, markersize=6, label=name)
    else:
        style = line_style(1 + attacks.index(name) % (len(COLORS) - 1))  # The first colour is WORST's.
        axes.plot(across, score, **style, label=caption(name, 24))
