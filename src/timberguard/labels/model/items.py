"""Which rows are votes for one item, and so share a true class."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timberguard.data import Dataset

_NEARLY_ALL = 0.9


class Items(NamedTuple):
    number: NDArray[np.intp]
    """For each row, its item. A row that is no vote has one to itself."""
    is_pooled: NDArray[np.bool_]
    """The row's item has other votes."""
    are_votes: bool
    """Most rows are pooled. The votes then show how often labels are wrong, with no help from features."""
    are_named: bool
    """A column says which rows belong together. Otherwise they only have equal features."""
    are_stated: bool
    """The user named the items and the reporters, so that votes may overrule each other."""


def items_of(data: Dataset, point: NDArray[np.intp], who: NDArray[np.intp]) -> Items:
    """Votes share the group and the features, and come from different reporters.

    A customer's purchases share a group but not their features. Look-alikes in a table of few categories
    share their features, but one reporter labels many of them.
    """
    rows = np.arange(len(data))
    alone = Items(rows, np.zeros(len(data), bool), False, False, False)
    if data.groups is None and data.reporters is None:
        return alone

    number = point
    if data.groups is not None:
        group = pd.factorize(data.groups)[0]
        number = pair_numbers(point, np.where(group < 0, group.max() + 1 + rows, group))
    is_pooled = np.bincount(number)[number] > 1
    are_votes = bool(is_pooled.mean() > 1 / 2)
    if not is_pooled.any() or (data.groups is None and not are_votes):
        return alone

    signed = is_pooled & pd.notna(data.reporters) if data.reporters is not None else alone.is_pooled
    if signed.any() and pair_numbers(number[signed], who[signed]).max() + 1 < _NEARLY_ALL * signed.sum():
        return alone
    are_named = data.groups is not None
    is_guessed = "groups" in data.guessed_roles or "reporters" in data.guessed_roles
    return Items(number, is_pooled, are_votes, are_named, are_named and bool(signed.any()) and not is_guessed)


def pair_numbers(first: NDArray[np.intp], second: NDArray[np.intp]) -> NDArray[np.intp]:
    """A number from 0 for each distinct pair, in sorted order."""
    return np.unique(first.astype(np.int64) * (second.max() + 1) + second, return_inverse=True)[1]
