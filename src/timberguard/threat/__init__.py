"""What the attacker may do (`Threat`) and what an attack did (`Flips`, `Poisoning`)."""

from timberguard.threat.budgets import budget_in_rows
from timberguard.threat.flips import NO_FLIPS, Flips
from timberguard.threat.limits import Threat
from timberguard.threat.poisoning import Poisoning

__all__ = ["NO_FLIPS", "Flips", "Poisoning", "Threat", "budget_in_rows"]
