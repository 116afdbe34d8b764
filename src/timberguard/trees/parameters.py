"""scikit-learn's tree parameters, checked and resolved to counts."""

import math
from numbers import Integral, Real
from typing import Any

from timberguard.engine.learner import MAX_ROWS, Settings
from timberguard.errors import InputError, check_count, unknown

_CRITERIA = ("gini", "entropy", "log_loss")
_VOTINGS = ("soft", "hard")
_FEATURE_RULES = {"sqrt": math.sqrt, "log2": math.log2}


def resolve_settings(parameters: dict[str, Any], n_rows: int, n_features: int) -> Settings:
    for name, choices in ("criterion", _CRITERIA), ("voting", _VOTINGS), ("bootstrap", (True, False)):
        if parameters[name] not in choices:
            raise unknown(name, parameters[name], choices)
    if n_rows > MAX_ROWS:
        raise InputError(f"{n_rows:,} rows are above the limit of {MAX_ROWS:,}.")

    def rows_in(name: str, least: int) -> int:
        value = parameters[name]
        count = max(least, math.ceil(value * n_rows)) if _is_share(value) else check_count(name, value, least)
        return min(count, n_rows + 1)

    depth = parameters["max_depth"]
    return Settings(
        gini=parameters["criterion"] == "gini",
        max_depth=n_rows if depth is None else min(check_count("max_depth", depth), n_rows),
        min_samples_split=rows_in("min_samples_split", 2),
        min_samples_leaf=rows_in("min_samples_leaf", 1),
        max_features=_features_per_node(parameters["max_features"], n_features),
        hard_voting=parameters["voting"] == "hard",
    )


def resolve_draws(parameters: dict[str, Any], n_rows: int) -> int | None:
    """The size of each bootstrap sample, or None without bootstrap."""
    wanted = parameters["max_samples"]
    if wanted is None:
        return n_rows if parameters["bootstrap"] else None
    if not parameters["bootstrap"]:
        raise InputError("max_samples needs bootstrap=True.")
    n_draws = (
        max(1, int(wanted * n_rows)) if _is_share(wanted, math.inf) else check_count("max_samples", wanted)
    )
    if n_draws > MAX_ROWS:
        raise InputError(f"max_samples is above the limit of {MAX_ROWS:,} rows.")
    return n_draws


def _is_share(value: Any, most: float = 1) -> bool:
    return isinstance(value, Real) and not isinstance(value, Integral) and 0 < float(value) <= most


def _features_per_node(wanted: Any, n_features: int) -> int:
    if wanted is None:
        return n_features
    if isinstance(wanted, str):
        if wanted not in _FEATURE_RULES:
            raise unknown("max_features", wanted, _FEATURE_RULES)
        return max(1, int(_FEATURE_RULES[wanted](n_features)))
    if _is_share(wanted):
        return max(1, int(wanted * n_features))
    return min(check_count("max_features", wanted), n_features)
