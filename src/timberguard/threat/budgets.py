"""A budget, as a number of rows or a share of them."""

from fractions import Fraction
from numbers import Integral, Real
from typing import Any

from timberguard.errors import InputError


def budget_in_rows(budget: float | None, n_rows: int) -> int:
    """An int is a number of rows; a float is a share of `n_rows`, rounded down."""
    check_budget(budget)
    assert budget is not None
    if isinstance(budget, Integral):
        return int(budget)
    # The margin absorbs rounding in the float itself: 0.29 of 100 rows is 29, and 1/3 of 9 is 3.
    return int(Fraction(float(budget)) * n_rows + Fraction(1, 10**6))


def check_budget(budget: Any) -> None:
    is_number = isinstance(budget, Real) and not isinstance(budget, bool)
    if not (is_number and budget >= 0 and (isinstance(budget, Integral) or budget <= 1)):
        raise InputError(
            f"A budget is a number of rows (int) or a share from 0 to 1 (float), not {budget!r}."
        )
