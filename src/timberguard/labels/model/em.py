"""The true classes and the reporters' confusion matrices, fitted in turn (Raykar and others 2010)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timberguard.labels.answers.coding import Answers
from timberguard.labels.model.confusion import Confusions, normalised, summing
from timberguard.labels.model.given import GivenLabels
from timberguard.labels.model.noise import Crowd
from timberguard.labels.predictions.calibration import fit_blend, softmax

_ROUNDS = 10
_CORRELATION = 0.25
"""Of the votes for one item, as a hard item misleads everyone. It only lowers the confidence."""
_PRIORS = 3
"""How often the features are asked again, with the votes' last verdict to learn from."""


class Fit(NamedTuple):
    truth: np.ndarray
    """(rows, classes): the posterior of the true class of each row's item."""
    others: Crowd
    """The same without the row's own label, and the crowd's confusion matrix."""


def fit_single_labels(
    labels: GivenLabels, crowd: Crowd, who: NDArray[np.intp], chose_rows: NDArray[np.bool_]
) -> np.ndarray:
    """Each row's posterior, where most items have one label. The crowd's rates stay as they are given.

    Reporters whose rows are marked in `chose_rows` have a balance of true classes of their own, as an
    attacker picks the rows to flip.
    """
    likelihoods = crowd.rates.T[labels.codes]
    if labels.data.reporters is None or len(crowd.rates) < 2:
        return _pooled(labels, crowd.truth, likelihoods)
    confusions, balance = Confusions(labels.codes, who, labels.weights), crowd.truth.mean(axis=0)
    # EM is slow to raise a rate from near zero, so it starts from labels that are often wrong.
    truth = _pooled(labels, crowd.truth, likelihoods + 0.2 / len(balance))
    for _ in range(_ROUNDS * (1 + 2 * chose_rows.any())):
        likelihoods = confusions.likelihoods(truth, crowd.rates)
        if chose_rows.any():
            likelihoods[chose_rows] *= confusions.class_shares(truth)[chose_rows] / balance
        truth = _pooled(labels, crowd.truth, likelihoods)
    return truth


def fit_votes(labels: GivenLabels, answers: Answers) -> Fit:
    """Where most items have several labels. It starts from a count of heads."""
    codes, item, n_classes = labels.codes, labels.items.number, labels.predictor.n_classes
    confusions, known = Confusions(codes, labels.who, labels.weights), settled(labels, answers)
    truth = normalised(summing(item, labels.weights) @ np.eye(n_classes)[codes])[item]
    by_point = summing(labels.point, 1 / np.bincount(item)[item])
    for _ in range(_PRIORS):
        counts = by_point @ truth
        views = labels.views_of(normalised(counts).astype(np.float32))
        prior = fit_blend(views, counts).probabilities(views)[labels.point]
        for _ in range(_ROUNDS):
            rates = confusions.crowd(truth)
            likelihoods = confusions.likelihoods(truth, rates)
            truth = _pooled(labels, prior, likelihoods)
            truth[known >= 0] = np.eye(n_classes)[known[known >= 0]]
    # n votes that err together are worth n / (1 + (n - 1) r) independent ones: the design effect.
    design_effect = 1 + _CORRELATION * (np.bincount(item)[item, None] - 1)
    return Fit(normalised(truth ** (1 / design_effect)), Crowd(normalised(truth / likelihoods), rates))


def settled(labels: GivenLabels, answers: Answers) -> NDArray[np.intp]:
    """For each row, the class that a reviewer gave it or another vote for its item, or else -1."""
    rows, classes = answers.told()
    of_item = np.full(len(labels.codes), -1)
    of_item[labels.items.number[rows]] = classes
    of_row = of_item[labels.items.number]
    of_row[rows] = classes
    return of_row


def _pooled(labels: GivenLabels, prior: np.ndarray, likelihoods: np.ndarray) -> np.ndarray:
    """The E step: P(class | item) is proportional to the prior times the likelihood of each of its labels."""
    if not labels.items.is_pooled.any():
        return normalised(prior * likelihoods)
    logs = labels.by_item @ np.log(likelihoods.clip(1e-12))
    return softmax(np.log(prior) + logs[labels.items.number])
