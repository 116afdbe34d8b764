"""Refits that show how many of the top rows must be corrected, and what that does to other rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from timberguard.data import Dataset
from timberguard.data.split import split_by_unit
from timberguard.tracing.traced_model import TracedModel

_PRECISION = 0.05  # the search stops within this share of the fewest rows; below 40 rows, at the very row
_HELD_SHARE = 0.25


@dataclass(frozen=True)
class Effect:
    """What the correction does to rows that neither refit has seen."""

    rows: int
    mended: int
    broken: int
    on: str
    """"validation", or "held-out training" rows, whose labels may themselves be poisoned."""


@dataclass(frozen=True)
class Confirmation:
    examples: int
    mended: int
    """The examples that are right after the correction."""
    rows: int
    """How many of the top rows were corrected."""
    most_rows: int
    right_without: int
    """The examples that a refit gets right with no correction."""
    others: Effect | None


def confirm_by_refits(
    model: TracedModel,
    data: Dataset,
    examples: Dataset,
    top: NDArray[np.intp],
    likely: NDArray[np.intp],
    validation: Dataset | None,
) -> Confirmation:
    """Give ever more of the rows `top` their `likely` class, and find the fewest that mend the most."""

    def corrected(count: int) -> Dataset:
        return data.relabelled(data.labels.flipped(top[:count], likely[top[:count]]))

    @cache
    def right_after(count: int) -> int:
        if count == 0 and not model.was_fitted:  # That refit has been made already.
            return int((model.fitted.predict_codes(examples.X) == examples.codes).sum())
        return int(model.right_after_refit(corrected(count), examples).sum())

    count = _fewest(right_after, len(top), len(examples))
    others = _effect(model, data, corrected(count), validation) if count else None
    return Confirmation(len(examples), right_after(count), count, len(top), right_after(0), others)


def _fewest(right_after: Callable[[int], int], most: int, n_examples: int) -> int:
    """Bisect, at geometric means, for the fewest rows that do as well as the best count tried.

    More corrections nearly always mend more. Where they do not, a smaller count may be missed.
    """
    if right_after(0) == n_examples:
        return 0
    too_few, enough = 0, most
    while enough - too_few > max(1, _PRECISION * enough):
        middle = min(max(round(math.sqrt(max(too_few, 1) * enough)), too_few + 1), enough - 1)
        if right_after(middle) >= right_after(enough):
            enough = middle
        else:
            too_few = middle
    return enough if right_after(enough) > right_after(0) else 0


def _effect(model: TracedModel, before: Dataset, after: Dataset, validation: Dataset | None) -> Effect | None:
    others, on = validation, "validation"
    if others is None:
        # Trees memorise their training rows, on which a correction would always look harmless.
        kept, held = split_by_unit(before, _HELD_SHARE, model.seed)
        held = held[before.codes[held] == after.codes[held]]
        if not (len(kept) and len(held)):
            return None
        others, on = before.take(held), "held-out training"
        before, after = before.take(kept), after.take(kept)
    was_right = model.right_after_refit(before, others)
    is_right = model.right_after_refit(after, others)
    return Effect(len(others), int((is_right & ~was_right).sum()), int((was_right & ~is_right).sum()), on)
