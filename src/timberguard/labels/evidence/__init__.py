"""Evidence from beyond the labels: who gave them, when, trusted rows, and the mark of a backdoor."""

from timberguard.labels.evidence.finding import Evidence, Outcome
from timberguard.labels.evidence.gathering import gather
from timberguard.labels.evidence.reporters import rate_reporters
from timberguard.rules.describing import describe

__all__ = ["Evidence", "Outcome", "describe", "gather", "rate_reporters"]
