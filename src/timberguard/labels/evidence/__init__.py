"""The alarms: tests of whether the labels, their reporters, their times or their places are beyond honest error."""

from timberguard.labels.evidence.finding import Evidence, Outcome
from timberguard.labels.evidence.gathering import Alarms, gather

__all__ = ["Alarms", "Evidence", "Outcome", "gather"]
