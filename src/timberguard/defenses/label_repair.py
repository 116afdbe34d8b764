"""Scan, repair as many labels as the evidence supports, then fit."""

from typing import Any

import numpy as np

from timberguard.data import Dataset
from timberguard.defenses.base import Defense
from timberguard.diagnostics.scan import repair_actions, scan
from timberguard.errors import unknown

ACTIONS = ("auto", "relabel", "drop")


class LabelRepair(Defense):
    """Fit a classifier after undoing the flips that `scan` finds. Without evidence, nothing changes.

    Parameters
    ----------
    estimator : classifier, default: a decision tree
    source, target : class, optional
        The true class of the flipped rows, and the label that they got. Default: any.
    action : "auto", "relabel" or "drop"
        "auto" relabels clear cases and drops doubtful ones. The others treat all flagged rows alike.
    random_state : int, optional
        Seeds the scan. The estimator keeps its own seed.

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
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.source = source
        self.target = target
        self.action = action
        self.random_state = random_state

    def _fit(self, data: Dataset) -> None:
        if self.action not in ACTIONS:
            raise unknown("action", self.action, ACTIONS)
        labels = data.labels.decode(data.codes)
        suspects = scan(data.X, labels, self.source, self.target, random_state=self.seed_)
        actions = repair_actions(suspects, self.action)
        self.suspects_ = suspects.assign(action=actions.to_numpy())
        self.relabelled_ = np.flatnonzero(actions == "relabel")
        self.dropped_ = np.flatnonzero(actions == "drop")
        self.caught_ = (actions != "keep").to_numpy()
        codes = np.where(actions == "relabel", data.labels.encode(suspects["likely_label"]), data.codes)
        self.model_ = self._fit_model(data.relabelled(codes).take(actions != "drop"))
