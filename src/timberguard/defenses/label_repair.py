"""Scan, repair as many labels as the evidence supports, then fit."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np

from timberguard.data import Dataset
from timberguard.data.guessing import with_guessed_roles
from timberguard.defenses.base import Defense
from timberguard.labels.scan import repair_actions, scan_dataset, scan_seconds
from timberguard.labels.scan.result import check_action
from timberguard.models.cost import Size, fit_seconds


class LabelRepair(Defense):
    """Fit a classifier after undoing the flips that `scan` finds. Without evidence, nothing changes.

    `fit` takes the evidence that `scan` takes: `reviewed`, `reporters`, `times`, `trusted` and
    `probabilities`.

    Parameters
    ----------
    estimator : classifier, default: a decision tree
    source, target : class, optional
        The true class of the flipped rows, and the label that they got. Default: any.
    action : "auto", "relabel" or "drop"
        "auto" relabels clear cases and drops doubtful ones. The others treat all flagged rows alike.
    random_state : int, optional
        Seeds the scan. The estimator keeps its own seed.
    keep : column names, optional
        As in `scan`. The estimator gets every column in any case.

    Attributes
    ----------
    suspects_ : DataFrame
        The result of `scan`, with each row's `action`: "keep", "relabel" or "drop".
    relabelled_, dropped_ : arrays of row positions
    caught_ : bool array, true for the rows in either
    estimator_ : the fitted classifier
    """

    def __init__(
        self,
        estimator: Any = None,
        source: Any = None,
        target: Any = None,
        action: str = "auto",
        random_state: Any = 0,
        keep: Collection[Hashable] = (),
    ) -> None:
        self.estimator = estimator
        self.source = source
        self.target = target
        self.action = action
        self.random_state = random_state
        self.keep = keep

    def cost(self, size: Size) -> float:
        return scan_seconds(size) + fit_seconds(self._base_model(), size)

    def _fit(
        self, data: Dataset, *, reviewed: Any = None, trusted: Any = None, probabilities: Any = None
    ) -> None:
        check_action(self.action)
        data = with_guessed_roles(data, self.keep)
        data.check_features()
        evidence = {"reviewed": reviewed, "trusted": trusted, "probabilities": probabilities}
        found = scan_dataset(data, source=self.source, target=self.target, seed=self.seed_, **evidence)
        suspects = found.table()
        actions = repair_actions(suspects, self.action).to_numpy()
        self.suspects_ = suspects.assign(action=actions)
        self.relabelled_ = np.flatnonzero(actions == "relabel")
        self.dropped_ = np.flatnonzero(actions == "drop")
        self.caught_ = actions != "keep"
        self.model_ = self._fit_model(found.repaired(self.action))
