"""A slow, obvious forest in plain Python, with exact arithmetic. It shares no code with the engine."""

import math
from collections import Counter
from fractions import Fraction

import numpy as np

MASK = 2**64 - 1


def splitmix(key, number):
    bits = (key + (number + 1) * 0x9E3779B97F4A7C15) & MASK
    bits = ((bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9) & MASK
    bits = ((bits ^ (bits >> 27)) * 0x94D049BB133111EB) & MASK
    return bits ^ (bits >> 31)


def feature_order(key, n_features):
    deck = list(range(n_features))
    for drawn in range(n_features):
        other = drawn + ((splitmix(key, drawn + 2) >> 32) * (n_features - drawn) >> 32)
        deck[drawn], deck[other] = deck[other], deck[drawn]
    return deck


def goes_left(x, split):
    feature, threshold, missing_left = split
    return missing_left if math.isnan(x[feature]) else x[feature] <= threshold


def class_weights(rows):
    counts = Counter()
    for _, label, weight in rows:
        counts[label] += weight
    return counts


def cost(sides, criterion):
    """Gini: the weighted impurity. Entropy: 2 to the power of it, which is a fraction too."""
    counts = [list(class_weights(side).values()) for side in sides]
    if criterion == "gini":
        return sum(sum(side) - Fraction(sum(c * c for c in side), sum(side)) for side in counts)
    return math.prod(Fraction(sum(side) ** sum(side), math.prod(c**c for c in side)) for side in counts)


def splits_along(rows, feature):
    values = [x[feature] for x, _, _ in rows]
    present = sorted({value for value in values if not math.isnan(value)})
    midpoints = [(low + high) / 2 for low, high in zip(present, present[1:])]  # noqa: B905, RUF007
    if not any(map(math.isnan, values)):
        return [(feature, cut, 2 * sum(value <= cut for value in values) > len(values)) for cut in midpoints]
    if not present:
        return []
    return [(feature, cut, True) for cut in (-math.inf, *midpoints)] + [
        (feature, cut, False) for cut in midpoints
    ]


def best_split(rows, key, options):
    splits = []
    for drawn, feature in enumerate(feature_order(key, len(rows[0][0]))):
        if drawn >= options["max_features"] and splits:
            break
        splits += splits_along(rows, feature)
    legal = [split for split in splits if min(map(len, divide(rows, split))) >= options["min_samples_leaf"]]
    return min(legal, key=lambda split: cost(divide(rows, split), options["criterion"]), default=None)


def divide(rows, split):
    return [row for row in rows if goes_left(row[0], split)], [
        row for row in rows if not goes_left(row[0], split)
    ]


def grow(rows, key, options, depth=0):
    """A leaf is a Counter of class weights; any other node is (split, left, right)."""
    counts = class_weights(rows)
    may_split = (
        len(counts) > 1 and len(rows) >= options["min_samples_split"] and depth != options["max_depth"]
    )
    split = best_split(rows, key, options) if may_split else None
    if split is None:
        return counts
    sides = enumerate(divide(rows, split))
    return split, *(grow(part, splitmix(key, side), options, depth + 1) for side, part in sides)


def vote(tree, x, classes, voting):
    while not isinstance(tree, Counter):
        tree = tree[1] if goes_left(x, tree[0]) else tree[2]
    if voting == "hard":
        return [label == max(classes, key=tree.__getitem__) for label in classes]
    return [tree[label] / tree.total() for label in classes]


def predict_proba(options, X, y, X_new):
    """The class shares of a forest with these ForestClassifier options, all given as counts."""
    classes, votes = sorted(set(y.tolist())), []
    for number in range(options["n_estimators"]):
        random = np.random.default_rng([options["random_state"], number])
        key = int(random.integers(2**64, dtype=np.uint64))
        drawn = range(len(y))
        if options["bootstrap"]:
            drawn = random.integers(len(y), size=options["max_samples"] or len(y)).tolist()
        rows = [(X[row].tolist(), y[row], weight) for row, weight in Counter(drawn).items()]
        tree = grow(rows, key, options)
        votes.append([vote(tree, x, classes, options["voting"]) for x in X_new.tolist()])
    return np.mean(votes, axis=0)
