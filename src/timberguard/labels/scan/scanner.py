"""The scan's one model: all evidence becomes one chance per row, and that chance an action."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from timberguard.data import Dataset
from timberguard.geometry.one_thread import one_thread
from timberguard.labels.answers.coding import CANNOT_TELL, Answers
from timberguard.labels.answers.covariance import ErrorCovariance, Rows
from timberguard.labels.answers.model import AnswerModel
from timberguard.labels.evidence import Evidence, Outcome, describe, gather
from timberguard.labels.model.given import SMALLEST_CLASS, GivenLabels
from timberguard.labels.model.posterior import Posterior
from timberguard.labels.predictions.calibration import fit_blend
from timberguard.labels.scan.advice import advise
from timberguard.labels.scan.result import DisputedRegion, ScanResult
from timberguard.labels.scan.signs import labels_evidence

_DISPUTED_ABOVE = 1 / 3
_REGIONS_DESCRIBED = 3


class Scanner:
    """The work that does not depend on a reviewer's answers, done once."""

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
        trusted = None if trusted is None else trusted_rows(scanned, trusted)
        with one_thread():
            self.labels = labels = GivenLabels(scanned, source, target, probabilities, seed)
            report(1, 3)
            inside = labels_evidence(labels)
            report(2, 3)
            outside = gather(
                scanned, labels.predictor, trusted=trusted, source=source, target=target, seed=seed
            )
            self.evidence = [inside, *outside]
            report(3, 3)
        self.before = _joined(self.evidence)

    def answer_model(self, answers: Answers) -> AnswerModel:
        with one_thread():
            return AnswerModel(self.labels, self._error_covariance, self.before, answers)

    def posterior(self, answers: Answers, answer_model: AnswerModel | None = None) -> Posterior:
        if all(code == CANNOT_TELL for code in answers.values()):
            return self.before
        return (answer_model or self.answer_model(answers)).posterior()

    def repaired_codes(self, answers: Answers, posterior: Posterior) -> Rows:
        """Rows to drop keep their labels here."""
        codes = self.data.codes
        return np.where(advise(codes, posterior, answers).probably_wrong, posterior.likely, codes)

    def result(self, answers: Answers, posterior: Posterior) -> ScanResult:
        codes = self.data.codes
        flagged, relabelled, dropped = advise(codes, posterior, answers)
        reviewed = np.isin(np.arange(len(codes)), list(answers))
        evidence, regions = {}, []
        for found in [*self.evidence, *self._of_answers(answers)]:
            if found.outcome == Outcome.DISPUTED:
                rows = (np.minimum(found.risk, posterior.risk) > _DISPUTED_ABOVE) & ~relabelled & ~dropped
                regions += self._regions(found, rows)
                if found.kind in ("time", "trusted"):  # The labels did change, if perhaps honestly.
                    flagged |= rows & (posterior.risk > 1 / 2)
            evidence[found.kind] = found
        likely = np.where(flagged, posterior.likely, codes)
        rows = posterior.risk, likely, flagged, relabelled, dropped, reviewed, self._disagreement
        return ScanResult(self.data, *rows, regions, self._conflicts, evidence, self.seed)

    @cached_property
    def _error_covariance(self) -> ErrorCovariance:
        return ErrorCovariance(self.labels)

    @cached_property
    def _conflicts(self) -> list[Rows]:
        return self.labels.conflicts()

    @cached_property
    def _disagreement(self) -> np.ndarray:
        labels = self.labels
        with one_thread():
            chances = fit_blend(labels.views, labels.shares).probabilities(labels.views)
        return 1 - chances[labels.point, labels.codes]

    def _of_answers(self, answers: Answers) -> list[Evidence]:
        codes = self.data.codes
        wrong = sum(int(code not in (CANNOT_TELL, codes[row])) for row, code in answers.items())
        untold = sum(code == CANNOT_TELL for code in answers.values())
        outcome = Outcome.POISONED if wrong else Outcome.NO_EVIDENCE
        summary = f"Labels re-checked: {len(answers):,}, of which {wrong:,} were wrong."
        details = {"answers": len(answers), "wrong": wrong, "cannot_tell": untold}
        return (
            [Evidence("answers", outcome, summary, np.zeros(len(codes)), codes, details)] if answers else []
        )

    def _regions(self, found: Evidence, mask: np.ndarray) -> list[DisputedRegion]:
        """The disputed rows, by direction, the most first."""
        data, rows, regions = self.labels.data, np.flatnonzero(mask), list[DisputedRegion]()
        rows = rows[np.lexsort((self.labels.point[rows], -found.risk[rows]))]
        parts = pd.Series(rows).groupby([data.codes[rows], found.likely[rows]])
        for (code, likely), part in sorted(parts, key=lambda entry: -len(entry[1])):
            rule = found.details.get("rule")
            if rule is None and len(regions) < _REGIONS_DESCRIBED and len(part) >= SMALLEST_CLASS:
                where = describe(data, np.isin(np.arange(len(data)), part), data.codes == code)
                rule = None if where is None else where.rule
            label, other = data.classes[[code, likely]].tolist()
            regions.append(
                DisputedRegion(found.kind, None if rule is None else str(rule), label, other, part.to_numpy())
            )
        return regions


def trusted_rows(data: Dataset, trusted: Any) -> Dataset:
    return trusted if isinstance(trusted, Dataset) else data.alike("trusted", trusted)


def _joined(evidence: list[Evidence]) -> Posterior:
    """All kinds of evidence read the same labels, so the strongest stands, and they are not multiplied."""
    risk, actionable, likely = evidence[0].risk, np.zeros(len(evidence[0].risk)), evidence[0].likely
    for found in evidence:
        likely = np.where(found.risk > risk, found.likely, likely)
        risk = np.maximum(risk, found.risk)
    for found in evidence:
        if found.outcome == Outcome.POISONED:
            likely = np.where(found.risk > np.maximum(actionable, 1 / 4), found.likely, likely)
            actionable = np.maximum(actionable, found.risk)
    return Posterior(risk, actionable, likely)
