"""What a reviewer's answers say about the other rows, and which rows to ask about next."""

import numpy as np
from scipy.special import expit, logit

from timberguard.labels.answers.coding import CANNOT_TELL, Answers
from timberguard.labels.answers.covariance import ErrorCovariance, Rows
from timberguard.labels.answers.process import ProcessFit, fit_process, mean_chance
from timberguard.labels.model.given import GivenLabels
from timberguard.labels.model.posterior import Posterior
from timberguard.labels.predictions.calibration import fit_blend
from timberguard.labels.predictions.kernel import Floats, chunks

_PRIOR = -3.0
"""The log-odds of a flip: about one label in twenty."""
_ERRORS_TO_TRUST = 4
"""Until so many wrong labels are found, the process counts for less than the doubt that it has removed."""
_SHARPENING = 1.5
"""The wide prior draws all chances towards one half. This factor on the log-odds calibrates them."""
_MOST_SCORE = 8
_MOST_FITTED = 600
"""Of one label. Further answers only retrain the predictor, as the fit's cost is cubic."""
_CANDIDATES = 250


class AnswerModel:
    """The chance that each label is wrong, as a Gaussian process over the rows of each label.

    The prior follows the predictor and the other evidence. After a first fit the predictor is retrained,
    with the suspects moved to their likely classes, and the process is fitted once more.
    """

    def __init__(
        self, labels: GivenLabels, covariance_of: ErrorCovariance, before: Posterior, answers: Answers
    ) -> None:
        self._labels, self._error_covariance, self._before = labels, covariance_of, before
        pairs = np.array([pair for pair in answers.items() if pair[1] != CANNOT_TELL], np.intp).reshape(-1, 2)
        self._rows, self._truths = pairs[np.lexsort((pairs[:, 1], labels.point[pairs[:, 0]]))].T
        self._wrong = self._truths != labels.codes[self._rows]
        self._errors = np.zeros(labels.allowed.shape)
        np.add.at(self._errors, (self._truths, labels.codes[self._rows]), self._wrong)
        shares = labels.shares_after(before.actionable, before.likely)
        views = labels.views_of(shares) if before.actionable.any() else labels.views
        self._blend = fit_blend(views, shares)
        self._fit(views)
        if self._wrong.any():
            taught = self._errors.sum(axis=0)[labels.codes] > 0
            moved = np.where(taught, self._risk, np.minimum(self._risk, before.actionable))
            self._fit(labels.views_of(labels.shares_after(moved, self._likely)))

    def posterior(self) -> Posterior:
        """Each row's risk after the answers: a weighted mean of the process and of the risk before them.

        The process has a wide prior, which suits choosing questions but overstates what few answers show.
        So its weight is the share of a row's variance that the answers explain.
        """
        found = self._errors.sum(axis=0)[self._labels.codes]
        weight = (self._explained * np.where(found, found / _ERRORS_TO_TRUST, 1)).clip(0, 1)
        log_odds, counts = _SHARPENING * logit(self._risk), self._labels.data.counts.clip(1)
        risk = self._before.risk + weight * (expit(log_odds) - self._before.risk)
        # A right label is worth more the rarer its class, so it takes that much longer odds to remove one.
        worth = np.log(counts[self._likely] / counts[self._labels.codes]).clip(0)
        aim = self._before.actionable.clip(expit(log_odds - worth), expit(log_odds))
        actionable = self._before.actionable + weight * (aim - self._before.actionable)
        for new, old in (risk, self._before.risk), (actionable, self._before.actionable):
            np.minimum(new, old, out=new, where=found == 0)  # Right labels are no reason for suspicion.
            new[self._rows] = self._wrong
        return Posterior(risk, actionable, self._likely)

    def questions(self, count: int, asked: Rows, free: Rows, rng: np.random.Generator) -> Rows:
        """The `free` rows whose answers would remove the most doubt about all the others.

        Chosen one by one, each as if the earlier ones, and those just `asked`, had been answered.
        """
        if min(count, len(free)) == 0:
            return free[:0]
        promise = self._risk[free] * np.sqrt(self._variances[free]) + 1e-12
        size = min(len(free), max(_CANDIDATES, count))
        top = np.argsort(-promise, kind="stable")[:size]
        spread = rng.choice(len(free), size, replace=False, p=promise / promise.sum())
        rows = np.concatenate([asked, free[np.union1d(top, spread)]])
        covariance, risk = self._covariance(rows), self._risk[rows]
        doubt, chosen = (risk * (1 - risk)).clip(1e-6).astype(np.float32), list[int]()
        for turn in range(min(len(asked) + count, len(rows))):
            variances = covariance.diagonal().clip(0.01)
            gains = np.square(covariance) @ doubt / (variances + 1 / doubt)
            gains[chosen] = -1
            best = turn if turn < len(asked) else int(gains.argmax())
            chosen.append(best)
            covariance -= np.outer(covariance[best], covariance[best] / (variances[best] + 2))
        return rows[chosen[len(asked) :]]

    def _fit(self, views: Floats) -> None:
        codes, before = self._labels.codes, self._before
        self._scores, self._likely = self._read(views)
        # The labels' own evidence is in the scores already, so the stronger of the two stands.
        means = np.maximum(_PRIOR + self._scores, logit(before.risk.clip(1e-9, 0.99)))
        prior = self._error_covariance.variances(self._scores)
        self._variances, self._fits = prior.copy(), dict[int, tuple[Rows, ProcessFit]]()
        for code in np.unique(codes[self._rows]):
            lines = np.flatnonzero(codes[self._rows] == code)
            lines = lines[:: -(-len(lines) // _MOST_FITTED)]
            training = self._rows[lines]
            covariance = self._error_covariance.between(training, training, self._scores).astype(np.float64)
            fit = fit_process(covariance + 1e-3 * np.eye(len(lines)), means[training], self._wrong[lines])
            self._fits[code] = training, fit
            for rows in chunks(np.flatnonzero(codes == code)):
                covariances = self._error_covariance.between(training, rows, self._scores)
                means[rows] += fit.weights @ covariances
                self._variances[rows] -= np.square(fit.whitening.T @ covariances).sum(axis=0)
        self._variances = self._variances.clip(0.01)
        self._explained = 1 - self._variances / prior
        self._risk = mean_chance(means, self._variances)
        self._risk[self._rows] = self._wrong

    def _read(self, views: Floats) -> tuple[Floats, Rows]:
        """Each row's log-odds of belonging to another class, and the likeliest such class."""
        labels, codes, rows = self._labels, self._labels.codes, np.arange(len(self._labels.codes))
        truth = labels.by_row(self._blend.probabilities(views))
        # Directions in which errors were found gain on the others. Those that the user ruled out keep 1%.
        directions = (np.where(labels.allowed, 1, 0.01) + 2 * self._errors) * ~np.eye(
            len(labels.allowed), dtype=bool
        )
        directions = (directions / directions.max(axis=0).clip(1)).T.astype(np.float32)[codes]
        odds = (truth * directions).sum(axis=1) / truth[rows, codes]
        # A flipped region hides its own class from the predictor, so every class keeps a chance.
        likely = ((truth + 0.1) * directions).argmax(axis=1)
        likely = np.where(self._before.risk > 0.5, self._before.likely, likely)
        likely[self._rows[self._wrong]] = self._truths[self._wrong]
        return np.log(odds.clip(1e-9)).clip(-_MOST_SCORE, _MOST_SCORE), likely

    def _covariance(self, rows: Rows) -> Floats:
        """The posterior covariance. Rows with different labels do not covary."""
        codes = self._labels.codes[rows]
        covariance = np.zeros((len(rows), len(rows)), np.float32)
        for code in np.unique(codes):
            lines = np.flatnonzero(codes == code)
            block = self._error_covariance.between(rows[lines], rows[lines], self._scores)
            if code in self._fits:
                training, fit = self._fits[code]
                known = fit.whitening.T @ self._error_covariance.between(training, rows[lines], self._scores)
                block -= known.T @ known
            covariance[np.ix_(lines, lines)] = block
        return covariance
