"""Randomness that ignores the labels: a node's place in the tree gives its key, which orders its features."""

import numpy as np
from numpy.typing import NDArray

from timberguard.engine.jit import as_int, inline

_STEP = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


@inline
def _draw(key: np.uint64, number: int) -> np.uint64:
    """The numbered output of SplitMix64, seeded with the key."""
    bits = np.uint64(key) + np.uint64(number + 1) * _STEP
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def child_key(key: np.uint64, side: int) -> np.uint64:
    return _draw(key, side)


@inline
def draw_feature(deck: NDArray[np.uint32], key: np.uint64, n_drawn: int) -> int:
    """The node's next feature: one step of a Fisher-Yates shuffle."""
    offset = (_draw(key, n_drawn + 2) >> _HALF) * np.uint64(len(deck) - n_drawn) >> _HALF
    place = n_drawn + as_int(offset)
    feature = deck[place]
    deck[place] = deck[n_drawn]
    deck[n_drawn] = feature
    return as_int(feature)


@inline
def restore_deck(deck: NDArray[np.uint32], n_drawn: int) -> None:
    """Put the features back in order for the next node."""
    for place in range(n_drawn):
        feature = deck[place]
        deck[place] = place
        if feature >= n_drawn:
            deck[feature] = feature
