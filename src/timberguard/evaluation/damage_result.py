"""What `damage_curve` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from timberguard.errors import unknown
from timberguard.scoring.measure import Measure
from timberguard.scoring.metrics import Metric
from timberguard.threat import Poisoning

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class DamageCurves:
    """Test scores of the user's model after each attack, as means over refits.

    `*_sd` is a score's spread over the seeds, and `*_se` its standard error from the test rows.

    Attributes
    ----------
    curves : DataFrame
        A line per attack and budget, from 0: attack, budget (rows), share, flips, and the metrics.
    worst : DataFrame
        The line of `curves`, at each budget above 0, of the attack that did most harm on held-out rows.
    clean : dict
        The scores without an attack.
    per_class : DataFrame
        Like `curves`, with a line for each class.
    held_out : DataFrame
        Like `curves`, on the held-out training rows that chose `worst`. Empty if one attack ran.
    own_seed : DataFrame
        Clean and at the largest budget, the scores under the model's own seed, which the attacker knew.
        Empty if the model has none.
    poisonings : dict
        The flips, under (attack, budget in rows). They are positions among `train_rows`.
    train_rows, test_rows : array
        Positions in X. If test rows were given, all of X is trained on.
    metric, positive
        The metric that the goal lowers; the class of f1, precision and recall (None: the mean over classes).
    seed, refit_seeds
        The seed of the run, and those of the refits.
    skipped, failures : dict
        The attacks that the plan left out, and the cells that failed, each with the reason.
    """

    curves: pd.DataFrame
    worst: pd.DataFrame
    clean: dict[str, float]
    per_class: pd.DataFrame
    held_out: pd.DataFrame
    own_seed: pd.DataFrame
    poisonings: dict[tuple[str, int], Poisoning]
    train_rows: np.ndarray
    test_rows: np.ndarray
    metric: str
    positive: Any
    seed: int
    refit_seeds: list[int]
    skipped: dict[str, str]
    failures: dict[str, str]
    _metrics: tuple[Metric, ...]

    @property
    def strongest(self) -> Poisoning:
        """The flips of the worst attack at the largest budget."""
        last = self.worst.iloc[-1]
        return self.poisonings[last["attack"], int(last["budget"])]

    def label(self, metric: str) -> str:
        """A metric's name for readers, with its class."""
        metrics = {each.name: each for each in self._metrics}
        if metric not in metrics:
            raise unknown("metric", metric, metrics)
        title = Measure(metrics[metric], self.positive).title
        return title[0].upper() + title[1:]

    def plot(self, metric: str | None = None) -> "Figure":
        """A metric against the budget, with a line and a band of one standard deviation per attack."""
        from timberguard.plots.curves import curves

        metric = metric or ("f1" if self.metric == "accuracy" else self.metric)
        return curves(
            self.curves,
            "share",
            metric,
            "attack",
            spread=f"{metric}_sd",
            x_label="Training labels flipped",
            y_label=self.label(metric),
            x_percent=True,
        )

    def __repr__(self) -> str:
        shown = self.worst[["budget", "attack", *(metric.name for metric in self._metrics)]]
        return f"The worst attack at each budget:\n{shown.round(3).to_string(index=False)}"
