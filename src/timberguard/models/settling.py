"""A refit starts afresh, writes no file and keeps to its share of the cores. No prediction changes."""

from collections.abc import Mapping
from typing import Any

from joblib import cpu_count

from timberguard.models.parts import GRIDS, booster_of, final_step, grid_values, is_estimator, parts, settings

_CATBOOST_VOICES = {"verbose", "silent", "logging_level", "verbose_eval"}


def settle(model: Any, fit_params: Mapping[str, Any]) -> None:
    """Changes the model, so give it a copy."""
    drop_caches(model)
    _restart_callbacks(model)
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
        for name in given.keys() & GRIDS:
            part.set_params(**{name: _without_caches(given[name])})


def _restart_callbacks(model: Any) -> None:
    """XGBoost keeps its callbacks among its settings, and they remember the fit that they last served."""
    boosters = [part for _, part in parts(model) if booster_of(part) == "xgboost"]
    if not boosters:
        return
    from xgboost.callback import EarlyStopping, TrainingCheckPoint

    def restarted(callbacks: Any) -> list[Any]:
        for each in callbacks:
            if isinstance(each, EarlyStopping):
                each.stopping_history = {}  # Without a history, it resets the rest.
        return [each for each in callbacks if not isinstance(each, TrainingCheckPoint)]

    for part in boosters:
        if part.callbacks:
            part.set_params(callbacks=restarted(part.callbacks))
    for name, tried in grid_values(model):
        if name == "callbacks" and isinstance(tried, list):
            tried[:] = restarted(tried)


def _without_caches(grid: Any) -> Any:
    if not isinstance(grid, Mapping):
        return [_without_caches(each) for each in grid]
    return {name: [None] if name.rpartition("__")[2] == "memory" else values for name, values in grid.items()}
