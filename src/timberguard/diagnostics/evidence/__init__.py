"""Evidence from beyond the labels: who gave them, when, trusted rows, and the mark of a backdoor."""

from timberguard.diagnostics.evidence.describing import describe
from timberguard.diagnostics.evidence.finding import Evidence, Outcome
from timberguard.diagnostics.evidence.gathering import gather
from timberguard.diagnostics.evidence.reporters import rate_reporters

__all__ = ["Evidence", "Outcome", "describe", "gather", "rate_reporters"]
