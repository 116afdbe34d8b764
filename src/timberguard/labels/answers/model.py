"""What a reviewer's answers say about the other rows, and which rows to ask about next."""

import numpy as np
from scipy.special import expit, logit

from timberguard.labels.answers.coding import CANNOT_TELL, Answers
from timberguard.labels.answers.covariance import ErrorCovariance, Rows
from timberguard.labels.answers.process import ProcessFit, fit_process, mean_chance
from timberguard.labels.answers.reviewer import PRIOR_RATE, error_rate, evidence_of
from timberguard.labels.model.given import GivenLabels
from timberguard.labels.model.posterior import Posterior
from timberguard.labels.predictions.calibration import fit_blend
from timberguard.labels.predictions.kernel import Floats, chunks

_PRIOR = -3.0
"""The log-odds of a flip: about one label in twenty."""
_ERRORS_TO_TRUST = 2
"""Until so many wrong labels are found, the process counts for less than the doubt that it has removed."""
_SHARPENING = 1.5
"""The wide prior draws all chances towards one half. This factor on the log-odds calibrates them."""
_MOST_SCORE = 8
_MOST_FITTED = 600
"""Of one label. Further answers only retrain the predictor, as the fit's cost is cubic."""
_CANDIDATES = 250
_OWN_ROW = 50
"""What it is worth to mend the row that is asked about, against the variance that its answer removes.

Where errors are scattered, an answer says little about other rows, and this is most of what it achieves.
"""


class AnswerModel:
    """The chance that each label is wrong, as a Gaussian process over the rows of each label.

    The prior follows the predictor and the other evidence. After a first fit the predictor is retrained,
    with the suspects moved to their likely classes, and the process is fitted once more.

    Attributes
    ----------
    error_rate : the estimated share of the reviewer's answers that are wrong
    """

    def __init__(
        self, labels: GivenLabels, covariance_of: ErrorCovariance, before: Posterior, answers: Answers
    ) -> None:
        self._labels, self._error_covariance, self._before = labels, covariance_of, before
        rows, truths = answers.told()
        order = np.lexsort((truths, labels.point[rows]))
        self._rows, self._truths = rows[order], truths[order]
        self._wrong = self._truths != labels.codes[self._rows]
        self._votes = _votes(answers, self._rows, labels.codes)
        self._errors, self.error_rate = self._by_direction(self._wrong), PRIOR_RATE
        shares = labels.shares_after(before.actionable, before.likely)
        views = labels.views_of(shares) if before.actionable.any() else labels.views
        self._blend = fit_blend(views, shares)
        # Only the first fit can judge the answers, as the retrained predictor has learnt from them.
        left_out = self._fit(views)
        self.error_rate = error_rate(self._votes, left_out)
        believed = expit(left_out + evidence_of(self._votes, self.error_rate))
        self._risk[self._rows], self._errors = believed, self._by_direction(self._wrong * believed)
        if self._wrong.any():
            taught = self._errors.sum(axis=0)[labels.codes] > 0
            moved = np.where(taught, self._risk, np.minimum(self._risk, before.actionable))
            self._fit(labels.views_of(labels.shares_after(moved, self._likely)))
            self._risk[self._rows] = believed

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
        """The `free` rows whose answers would help most, besides those just `asked`."""
        rows = np.concatenate([asked, self._candidates(free, count, rng)])
        return self._choose(rows, np.arange(len(rows)) >= len(asked), count, len(asked))

    def second_questions(self, count: int, answered: Rows, free: Rows, rng: np.random.Generator) -> Rows:
        """The `answered` rows on which another opinion would help most, for them and for the `free` ones."""
        doubted = answered[np.argsort(-self._mistaken()[answered], kind="stable")[: max(_CANDIDATES, count)]]
        rows = np.concatenate([doubted, self._candidates(free, 0, rng)])
        return self._choose(rows, np.arange(len(rows)) < len(doubted), count, 0)

    def _candidates(self, free: Rows, count: int, rng: np.random.Generator) -> Rows:
        """The riskiest rows, and a sample of the others. They also stand for the rows that answers move."""
        if not len(free):
            return free
        promise = self._risk[free] * np.sqrt(self._variances[free]) + 1e-12
        size = min(len(free), max(_CANDIDATES, count))
        top = np.argsort(-self._risk[free], kind="stable")[:size]
        return free[np.union1d(top, rng.choice(len(free), size, replace=False, p=promise / promise.sum()))]

    def _choose(self, rows: Rows, eligible: np.ndarray, count: int, n_asked: int) -> Rows:
        """One by one, each as if the earlier ones, and the first `n_asked` rows, had been answered."""
        covariance, risk, own = self._covariance(rows), self._risk[rows], _OWN_ROW * self._mistaken()[rows]
        doubt, chosen = (risk * (1 - risk)).clip(1e-6).astype(np.float32), list[int]()
        for turn in range(n_asked + min(count, eligible.sum())):
            variances = covariance.diagonal().clip(0.01)
            gains = np.where(eligible, own + np.square(covariance) @ doubt / (variances + 1 / doubt), -1)
            gains[chosen] = -1
            best = turn if turn < n_asked else int(gains.argmax())
            chosen.append(best)
            covariance -= np.outer(covariance[best], covariance[best] / (variances[best] + 2))
        return rows[chosen[n_asked:]]

    def _mistaken(self) -> np.ndarray:
        """The chance that the repair has each row wrong."""
        return np.where(self.posterior().actionable > 1 / 2, 1 - self._risk, self._risk)

    def _by_direction(self, errors: np.ndarray) -> np.ndarray:
        """The sums over the answered rows: (true class, label)."""
        sums = np.zeros(self._labels.allowed.shape)
        np.add.at(sums, (self._truths, self._labels.codes[self._rows]), errors)
        return sums

    def _fit(self, views: Floats) -> np.ndarray:
        """Returns each answered row's log-odds of a wrong label, from the other answers."""
        codes, before = self._labels.codes, self._before
        self._scores, self._likely = self._read(views)
        # The labels' own evidence is in the scores already, so the stronger of the two stands.
        means = np.maximum(_PRIOR + self._scores, logit(before.risk.clip(1e-9, 0.99)))
        prior = self._error_covariance.variances(self._scores)
        self._variances, self._fits = prior.copy(), dict[int, tuple[Rows, ProcessFit]]()
        evidence, left_out = evidence_of(self._votes, self.error_rate), np.full(len(self._rows), np.nan)
        for code in np.unique(codes[self._rows]):
            lines = np.flatnonzero(codes[self._rows] == code)
            lines = lines[:: -(-len(lines) // _MOST_FITTED)]
            training = self._rows[lines]
            covariance = self._error_covariance.between(training, training, self._scores).astype(np.float64)
            fit = fit_process(covariance + 1e-3 * np.eye(len(lines)), means[training], evidence[lines])
            self._fits[code], left_out[lines] = (training, fit), fit.left_out
            for rows in chunks(np.flatnonzero(codes == code)):
                covariances = self._error_covariance.between(training, rows, self._scores)
                means[rows] += fit.weights @ covariances
                self._variances[rows] -= np.square(fit.whitening.T @ covariances).sum(axis=0)
        self._variances = self._variances.clip(0.01)
        self._explained = 1 - self._variances / prior
        self._risk = mean_chance(means, self._variances)
        return np.where(np.isnan(left_out), logit(self._risk[self._rows]), left_out)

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


def _votes(answers: Answers, rows: Rows, codes: Rows) -> np.ndarray:
    """Two lines: how many opinions call each row's label wrong, and how many call it right."""
    opinions = [answers.opinions[row] for row in rows]
    right = np.array([said.count(code) for said, code in zip(opinions, codes[rows], strict=True)])
    return np.array([[len(said) - said.count(CANNOT_TELL) for said in opinions] - right, right])
