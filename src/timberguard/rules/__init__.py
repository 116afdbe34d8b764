"""Readable rules for sets of rows, and the search for them."""

from timberguard.rules.rule import Condition, Operator, Rule

__all__ = ["Condition", "Operator", "Rule"]
