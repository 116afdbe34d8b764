"""Budgets as users type them."""

import re

from timberguard.errors import InputError


def parse_budget(text: str) -> int | float:
    """A count of rows (40, an int) or a share of the training rows (10% or 0.1, a float)."""
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(%?)\s*", text)
    if match:
        number, percent = match.groups()
        if number.isdigit() and not percent:
            return int(number)
        # Shifting the exponent gives 0.07 for 7%, where dividing may miss by a bit and so by a row.
        share = float(f"{number}e-2" if percent else number)
        if share < 1 or (percent and share == 1):
            return share
    raise InputError(f"A budget is a count of rows, such as 40, or a share up to 100%, such as 2%: {text!r}.")


def budget_or_default(text: str | None, compromised: int | None) -> int | float | None:
    """A tenth of the rows; but compromised reporters may flip all of theirs."""
    if text is not None:
        return parse_budget(text)
    return 0.1 if compromised is None else None


def parse_budgets(text: str) -> list[int | float]:
    """Budgets separated by commas."""
    return [parse_budget(part) for part in text.split(",")]
