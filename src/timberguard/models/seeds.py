"""The seeds in a set-up: finding them, and giving each part one of its own."""

import zlib
from collections.abc import Iterator
from copy import deepcopy
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold

from timberguard.errors import InputError
from timberguard.models.native import as_classifier
from timberguard.models.parts import (
    booster_of,
    copy_of,
    final_step,
    is_defense,
    is_estimator,
    parts_by_path,
    settings,
)

# Half of what NumPy takes: LightGBM's seed is a signed 32-bit integer.
SEED_LIMIT = 2**31 - 1
_ALIASES = ("random_state", "random_seed", "seed")


class _Seed(NamedTuple):
    """One source of randomness, under each name that the part knows it by."""

    part: Any
    names: list[str]
    value: Any
    key: str
    """Tells it from the others. Empty for the final classifier's."""


def seeded(model: Any, seed: int, *, keep_fixed: bool = False) -> Any:
    """A copy in which the final classifier has `seed`, and each other seeded part one derived from it.

    With `keep_fixed`, only the seeds that the model leaves at None are set.
    """
    return set_seeds(copy_of(model), seed, keep_fixed=keep_fixed)


def set_seeds(model: Any, seed: int, *, keep_fixed: bool = False) -> Any:
    """As `seeded`, in place."""
    for each in list(_seeds(model)):
        if keep_fixed and each.value is not None:
            continue
        drawn = np.random.default_rng([seed, zlib.crc32(each.key.encode())]).integers(SEED_LIMIT)
        values = dict.fromkeys(each.names, int(drawn if each.key else seed))
        if "cv" in values:
            each.part.set_params(cv=StratifiedKFold(each.part.cv, shuffle=True, random_state=values["cv"]))
        elif is_estimator(each.part):
            each.part.set_params(**values)
        else:
            vars(each.part).update(values)
    return model


def unseeded_step(model: Any) -> str | None:
    """The class of the first part whose seed is not a number. A defense seeds the estimator that it holds."""
    loose = (each for each in _seeds(model, in_defenses=False) if not isinstance(each.value, Integral))
    return next((type(each.part).__name__ for each in loose), None)


def own_seed(model: Any) -> int | None:
    """The model's seed, if every seed in it is fixed."""
    seeds = sorted(_seeds(model), key=lambda each: not each.key)
    return int(seeds[-1].value) if seeds and all(isinstance(each.value, Integral) for each in seeds) else None


def resolve_seed(random_state: Any) -> int:
    """An integer seed: the one given, one drawn from a NumPy generator, or a fresh one for None."""
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32:
        return int(random_state)
    if random_state is None or isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int(np.random.default_rng(random_state).integers(SEED_LIMIT))
    raise InputError(f"A seed is None or a whole number from 0 to {2**32 - 1}, not {random_state!r}.")


def seed_following(model: Any, random_state: Any) -> int:
    """`random_state` as an integer. For None: the model's seed, that of its last fit, or else a fresh one."""
    if random_state is not None:
        return resolve_seed(deepcopy(random_state))  # Drawing from the caller's generator would change it.
    last = final_step(model)
    choices = own_seed(model), getattr(last, "seed_", None), getattr(last, "random_state", None)
    return resolve_seed(deepcopy(next((choice for choice in choices if choice is not None), None)))


def _seeds(model: Any, in_defenses: bool = True) -> Iterator[_Seed]:
    model = as_classifier(model)
    last = final_step(model)
    for path, part in parts_by_path(model, opaque=is_defense):
        given = settings(part)
        shuffles = given.get("shuffle", True)
        if given.get("random_state") == "deprecated":  # TargetEncoder takes its seed by way of a splitter.
            if isinstance(given.get("cv"), int) and shuffles:
                yield _Seed(part, ["cv"], None, f"{path}/")
            continue
        known = [name for name in _ALIASES if name in given]
        if not known and booster_of(part) == "catboost":  # It lists only the settings that it was given.
            known = ["random_seed"]
        names = [name for name in known if given.get(name) is not None] or known[:1]
        if names and (is_estimator(part) or shuffles):
            yield _Seed(part, names, given.get(names[0]), "" if part is last else f"{path}/")
        if booster_of(part) == "lightgbm":  # Such as bagging_seed, which follow the main one unless given.
            for name in sorted(given.keys() - _ALIASES):
                if name.endswith("_seed") and given[name] is not None:
                    yield _Seed(part, [name], given[name], f"{path}/{name}")
        if is_defense(part) and in_defenses:
            # A defended model has the seeds of the plain one, so that only the defense sets them apart.
            for inner in _seeds(given.get("estimator")):
                yield inner if part is last else inner._replace(key=f"{path}/estimator{inner.key}")
