"""An axis of budgets, and the marks that charts against it share."""

from collections.abc import Iterable, Sequence
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from timberguard.plots.style import INK, MUTED

_MOST_TICKS = 9


def percent(share: float) -> str:
    """To two digits. Neither a small share nor a large one is rounded to nothing or to all."""
    if 0.995 <= share < 1:
        return f"{int(1000 * share) / 10}%"
    digits = 2 if share < 1 else 3
    return np.format_float_positional(100 * share, digits, fractional=False, trim="-") + "%"


class BudgetAxis:
    """Budgets span orders of magnitude, so they are set at even steps, each with its own tick."""

    def __init__(
        self, axes: Axes, budgets: Sequence[int], shares: Sequence[float] | None, label: str
    ) -> None:
        self.axes, self.budgets = axes, list(budgets)
        ticks = [f"{budget:,}" for budget in budgets]
        if shares is not None:
            ticks = [f"{tick}\n{percent(share)}" for tick, share in zip(ticks, shares, strict=True)]
        self._step = ceil(len(ticks) / _MOST_TICKS)
        axes.set_xticks(range(len(ticks))[:: self._step], ticks[:: self._step])
        axes.set(xlabel=label, xlim=(-0.12 * len(ticks), len(ticks) - 0.6))
        axes.grid(axis="x", visible=False)

    def at(self, budgets: ArrayLike) -> NDArray[np.float64]:
        return np.interp(np.asarray(budgets, dtype=float), self.budgets, range(len(self.budgets)))

    def mark_judged(self, budget: int) -> None:
        (place,) = self.at([budget])
        self.axes.axvspan(place - 0.35, place + 0.35, color=MUTED, alpha=0.14, linewidth=0)
        self.axes.text(
            place, 1.01, "judged", ha="center", va="bottom", transform=self.axes.get_xaxis_transform()
        )

    def write(self, budgets: Iterable[int], scores: Iterable[float], *, below: bool = True) -> None:
        """Put each score beside its point."""
        for place, score in list(zip(self.at(list(budgets)), scores, strict=True))[:: self._step]:
            self.axes.annotate(
                f"{score:z.3f}",
                (place, score),
                (5, -12 if below else 6),
                textcoords="offset points",
                ha="right",
                color=INK,
                fontsize=9,
                fontweight="bold",
            )
