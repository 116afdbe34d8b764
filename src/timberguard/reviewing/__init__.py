"""A review that lasts over several runs: its sheets, and the store of its answers."""

from timberguard.reviewing.ledger import Ledger, load_answers

__all__ = ["Ledger", "load_answers"]
