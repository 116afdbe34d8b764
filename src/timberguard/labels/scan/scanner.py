"""A scan from end to end: the alarms once, and the posterior and its story for any answers."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from timberguard.data import Dataset
from timberguard.geometry.one_thread import one_thread
from timberguard.labels.answers.coding import CANNOT_TELL, NO_ANSWERS, Answers
from timberguard.labels.answers.covariance import ErrorCovariance, Rows
from timberguard.labels.answers.model import AnswerModel
from timberguard.labels.evidence import Evidence, Outcome, gather
from timberguard.labels.model.given import GivenLabels
from timberguard.labels.model.posterior import Posterior
from timberguard.labels.predictions.calibration import fit_blend
from timberguard.labels.scan.advice import advise
from timberguard.labels.scan.beliefs import Beliefs, with_items_settled
from timberguard.labels.scan.ratings import reporter_evidence
from timberguard.labels.scan.result import ScanResult
from timberguard.labels.scan.story import DISPUTED_ABOVE, disputed_regions, with_its_place


class Scanner:
    """The work that does not depend on a reviewer's answers is done once."""

    def __init__(
        self,
        data: Dataset,
        *,
        seed: int,
        source: Any = None,
        target: Any = None,
        trusted: Dataset | tuple[Any, Any] | None = None,
        probabilities: Any = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> None:
        report = progress or (lambda done, total: None)
        source, target = (None if name is None else data.labels.code_of(name) for name in (source, target))
        self.data, self.seed = data, seed
        scanned = data.without_role_columns()
        self._trusted = None if trusted is None else trusted_rows(scanned, trusted)
        with one_thread():
            self.labels = GivenLabels(scanned, source, target, probabilities, seed)
            report(1, 3)
            self._alarms = gather(self.labels, self._trusted)
            report(2, 3)
            self.before = Beliefs.of(self.labels, self._alarms, self._alarms.accusations, NO_ANSWERS)
            report(3, 3)
        self._last: tuple[Any, Beliefs] = None, self.before

    @cached_property
    def evidence(self) -> list[Evidence]:
        """As it stands before any answer."""
        return self._evidence(self.before)

    def answer_model(self, answers: Answers) -> AnswerModel:
        with one_thread():
            return AnswerModel(self.labels, self._error_covariance, self._beliefs(answers).posterior, answers)

    def posterior(self, answers: Answers, answer_model: AnswerModel | None = None) -> Posterior:
        if all(code == CANNOT_TELL for code in answers.values()):
            return self.before.posterior
        if self.labels.items.are_votes:
            posterior = self._beliefs(answers).posterior
        else:
            posterior = (answer_model or self.answer_model(answers)).posterior()
        return with_items_settled(self.labels, posterior, answers)

    def repaired_codes(self, answers: Answers, posterior: Posterior) -> Rows:
        """Rows that are only dropped in doubt keep their labels here."""
        codes = self.data.codes
        return np.where(advise(codes, posterior, answers).probably_wrong, posterior.likely, codes)

    def result(self, answers: Answers, posterior: Posterior) -> ScanResult:
        labels, codes = self.labels, self.data.codes
        beliefs = self._beliefs(answers).given(labels, posterior, answers)
        advice = advise(codes, posterior, answers)
        evidence = [*(self._evidence(beliefs) if answers else self.evidence), *self._of_answers(answers)]
        is_kept = ~advice.relabelled & ~advice.dropped

        regions = []
        for found in evidence:
            if found.outcome == Outcome.DISPUTED:
                is_disputed = is_kept & (np.minimum(found.risk, posterior.risk) > DISPUTED_ABOVE)
                regions += disputed_regions(labels, found, is_disputed)
        # A label that has probably changed, or is outvoted, is flagged even if it must be kept.
        is_idle = posterior.actionable < beliefs.flipped
        flagged = advice.probably_wrong | beliefs.outvoted | (is_idle & (beliefs.flipped > 1 / 2))
        return ScanResult(
            data=self.data,
            beliefs=beliefs,
            items=labels.items,
            flagged=flagged,
            relabelled=advice.relabelled,
            dropped=advice.dropped,
            reviewed=np.isin(np.arange(len(codes)), list(answers)),
            disagreement=self._disagreement,
            regions=regions,
            conflicts=self._conflicts,
            evidence={found.kind: found for found in evidence},
            seed=self.seed,
        )

    def _beliefs(self, answers: Answers) -> Beliefs:
        """Answers clear reporters and, among votes, teach the model who is right."""
        accusations, are_votes = self.before.accusations, self.labels.items.are_votes
        cleared = np.zeros(0, bool)
        if answers and accusations is not None:
            cleared = self.before.cleared(self.labels, answers)
            accusations = accusations.without(cleared)
        if not (cleared.any() or (answers and are_votes)):
            return self.before
        key = cleared.tobytes(), dict(answers) if are_votes else None
        if self._last[0] != key:
            with one_thread():
                self._last = key, Beliefs.of(self.labels, self._alarms, accusations, answers)
        return self._last[1]

    def _evidence(self, beliefs: Beliefs) -> list[Evidence]:
        data = self.labels.data
        of_labels, *others = self._alarms.evidence.values()
        has_reporters = data.reporters is not None and len(data.classes) > 1
        reporters = [reporter_evidence(self.labels, beliefs)] if has_reporters else []
        return [
            of_labels,
            *reporters,
            *(with_its_place(found, data, beliefs, self._trusted) for found in others),
        ]

    @cached_property
    def _error_covariance(self) -> ErrorCovariance:
        return ErrorCovariance(self.labels)

    @cached_property
    def _conflicts(self) -> list[Rows]:
        return self.labels.conflicts()

    @cached_property
    def _disagreement(self) -> np.ndarray:
        labels = self.labels
        if labels.items.are_votes:
            return 1 - self._alarms.crowd.expected[np.arange(len(labels.codes)), labels.codes]
        with one_thread():
            chances = fit_blend(labels.views, labels.shares).probabilities(labels.views)
        return 1 - chances[labels.point, labels.codes]

    def _of_answers(self, answers: Answers) -> list[Evidence]:
        if not answers:
            return []
        codes = self.data.codes
        wrong = sum(int(code not in (CANNOT_TELL, codes[row])) for row, code in answers.items())
        untold = sum(code == CANNOT_TELL for code in answers.values())
        outcome = Outcome.POISONED if wrong else Outcome.NO_EVIDENCE
        summary = f"Labels re-checked: {len(answers):,}, of which {wrong:,} were wrong."
        details = {"answers": len(answers), "wrong": wrong, "cannot_tell": untold}
        return [Evidence("answers", outcome, summary, np.zeros(len(codes)), codes, details)]


def trusted_rows(data: Dataset, trusted: Any) -> Dataset:
    return trusted if isinstance(trusted, Dataset) else data.alike("trusted", trusted)
