"""Settings that change no prediction, so that a refit writes no file and keeps to its share of the cores."""

from collections.abc import Mapping
from typing import Any

from joblib import cpu_count

from timberguard.models.parts import booster_of, final_step, is_estimator, parts, settings

_CATBOOST_VOICES = {"verbose", "silent", "logging_level", "verbose_eval"}


def settle(model: Any, fit_params: Mapping[str, Any]) -> None:
    """Changes the model, so give it a copy."""
    drop_caches(model)
    for _, part in parts(model):
        if booster_of(part) == "lightgbm" and settings(part).get("n_jobs", 0) is None:
            part.set_params(n_jobs=0)  # None takes every core, even in a worker. 0 heeds OpenMP's limit.
        elif booster_of(part) == "catboost":
            given = settings(part).keys() | {name.rpartition("__")[2] for name in fit_params}
            part.set_params(allow_writing_files=False, save_snapshot=False)
            listed = settings(part).keys() & {"cat_features", "text_features"}
            for name in () if part is final_step(model) else listed:
                part.set_params(
                    **{name: tuple(settings(part)[name])}
                )  # Wrappers fail to clone it with a list.
            if "thread_count" not in given:
                part.set_params(thread_count=cpu_count())
            if not given & _CATBOOST_VOICES:
                part.set_params(silent=True)


def drop_caches(model: Any) -> None:
    """A Pipeline's `memory` is a folder of pickles, which may be stale or planted. A grid can set it too."""
    for _, part in parts(model):
        given = settings(part) if is_estimator(part) else {}
        if given.get("memory") is not None and type(part).__module__.startswith(("sklearn.", "imblearn.")):
            part.set_params(memory=None)
        for name in given.keys() & {"param_grid", "param_distributions"}:
            part.set_params(**{name: _without_caches(given[name])})


def _without_caches(grid: Any) -> Any:
    if not isinstance(grid, Mapping):
        return [_without_caches(each) for each in grid]
    return {name: [None] if name.rpartition("__")[2] == "memory" else values for name, values in grid.items()}
