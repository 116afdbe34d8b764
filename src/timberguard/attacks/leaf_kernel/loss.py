"""Smooth versions of the goals, as functions of the votes. Arrays have a line per class, a column per row."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from timberguard.attacks.problem import Problem
from timberguard.scoring.measure import Measure

_VOTE_BINS = 64
_LEAST_VOTE = 0.05  # a victim is never as sure as a few trees are


class ExpectedCost(NamedTuple):
    """L = sum_c p[c] cost[c], p = softmax(votes / width). So dL/dvotes[c] = p[c] (cost[c] - L) / width."""

    cost: np.ndarray

    def slope(self, votes: np.ndarray, width: float, margin: float) -> np.ndarray:
        """Up to a factor. A costly answer must win by `margin`."""
        probabilities = softmax((votes + np.float32(margin) * (self.cost == 0)) / np.float32(width), axis=0)
        return probabilities * (self.cost - (probabilities * self.cost).sum(axis=0))

    def by_row(self, votes: np.ndarray, width: float) -> np.ndarray:
        return (softmax(votes / np.float32(width), axis=0) * self.cost).sum(axis=0)


class LogLoss(NamedTuple):
    """L = -log(the vote for the true class)."""

    is_true: np.ndarray

    def slope(self, votes: np.ndarray, width: float, margin: float) -> np.ndarray:
        return self.is_true / -(votes + _LEAST_VOTE)

    def by_row(self, votes: np.ndarray, width: float) -> np.ndarray:
        return -np.log((votes * self.is_true).sum(axis=0) + _LEAST_VOTE)


class RankLoss(NamedTuple):
    """1 - ROC-AUC, with a sigmoid of the difference in votes in place of each pair's step.

    With `at_top`, 1 - average precision, in which the first rows to outrank a row count most.
    """

    is_true: np.ndarray
    classes: list[int]
    at_top: bool

    def slope(self, votes: np.ndarray, width: float, margin: float) -> np.ndarray:
        slope = np.zeros_like(votes)
        steps, bins = _steps_and_bins(votes, width)
        closeness = steps * (1 - steps)
        for code in self.classes:
            own, others = self._histograms(bins, code)
            # What a row of the class loses when one more of the others outranks it.
            unit_loss = np.full(len(own), 1 / others.sum())
            if self.at_top:
                unit_loss = (steps @ own) / (steps @ (own + others)) ** 2
            falling, rising = unit_loss * (closeness @ others), closeness @ (unit_loss * own)
            slope[code] = np.where(self.is_true[code], -falling[bins[code]], rising[bins[code]]) / own.sum()
        return slope * votes.shape[1]

    def by_row(self, votes: np.ndarray, width: float) -> np.ndarray:
        losses = np.zeros(votes.shape[1])
        steps, bins = _steps_and_bins(votes, width)
        for code in self.classes:
            own, others = self._histograms(bins, code)
            lost = steps @ others / (steps @ (own + others) if self.at_top else others.sum())
            losses += self.is_true[code] * lost[bins[code]] / own.sum()
        return losses

    def _histograms(self, bins: np.ndarray, code: int) -> tuple[np.ndarray, np.ndarray]:
        own = np.bincount(bins[code], self.is_true[code], _VOTE_BINS + 1)
        return own, np.bincount(bins[code], minlength=_VOTE_BINS + 1) - own


Loss = ExpectedCost | LogLoss | RankLoss


def loss_for(problem: Problem, codes: np.ndarray, cost: np.ndarray) -> Loss:
    """The goal's loss on rows of these classes. `cost[row, class]` serves if the metric reads labels."""
    goal = problem.goal
    assert isinstance(goal, Measure)
    is_true = codes == np.arange(problem.n_classes)[:, None]
    if goal.metric.name in ("log_loss", "neg_log_loss"):
        return LogLoss(is_true)
    ranked = range(problem.n_classes) if goal.label is None else [problem.coding.code_of(goal.label)]
    classes = [code for code in ranked if 0 < is_true[code].sum() < len(codes)]
    if goal.metric.needs == "ranks" and classes:
        return RankLoss(is_true, classes, at_top=goal.metric.name != "roc_auc")
    return ExpectedCost(cost.T.astype(np.float32, order="C"))


def _steps_and_bins(votes: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """`steps[a, b]`, the smooth chance that a vote in bin b outranks one in bin a; and each vote's bin."""
    centres = np.linspace(0, 1, _VOTE_BINS + 1)
    steps = 1 / (1 + np.exp(2 * (centres[:, None] - centres) / width))
    return steps, np.rint(votes.clip(0, 1) * _VOTE_BINS).astype(np.intp)
