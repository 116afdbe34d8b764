"""The alarms: is anything in the labels, their reporters or their times beyond honest error?"""

from timberguard.labels.evidence.finding import Evidence, Outcome
from timberguard.labels.evidence.gathering import Alarms, gather

__all__ = ["Alarms", "Evidence", "Outcome", "gather"]
