"""What one kind of evidence shows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

FALSE_ALARMS = 0.02
"""The share of honest tables on which time, or trusted rows, may raise an alarm."""


class Outcome(StrEnum):
    NO_EVIDENCE = "no evidence"
    DISPUTED = "disputed"
    """An attack or the truth: the rows need checking, and no label changes."""
    POISONED = "poisoned"


@dataclass(frozen=True)
class Evidence:
    """A verdict on the table, and what it means for each row."""

    kind: str
    outcome: Outcome
    summary: str
    risk: NDArray[np.float64]
    """That each row's label is wrong, given its features and this evidence; 0 where it says nothing."""
    likely: NDArray[np.intp]
    """Each row's true class, if its label is wrong."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """As plain data."""
    scope: NDArray[np.bool_] | None = None
    """The rows whose labels were found to differ from earlier or trusted ones."""
    period: NDArray[np.intp] | None = None
    """For each row, its line in the details' `periods`. -1 if its time is unknown."""
    table: pd.DataFrame | None = None
    """In full, where the details hold only the first lines."""

    @classmethod
    def none(cls, kind: str, summary: str, codes: NDArray[np.intp], **details: Any) -> Self:
        return cls(kind, Outcome.NO_EVIDENCE, summary, np.zeros(len(codes)), codes, details)

    @property
    def found(self) -> bool:
        return self.outcome != Outcome.NO_EVIDENCE

    def to_plain(self) -> dict[str, Any]:
        verdict = {"kind": self.kind, "outcome": self.outcome.value, "found": self.found}
        return verdict | {"summary": self.summary, "details": dict(self.details)}
