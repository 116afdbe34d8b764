"""`trace`: rank the training rows behind some wrong predictions, and confirm by refitting."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from timberguard.data import Dataset
from timberguard.data.guessing import with_guessed_roles
from timberguard.errors import InputError
from timberguard.models.fitted import FittedModel
from timberguard.models.seeds import seed_following
from timberguard.threat import budget_in_rows
from timberguard.tracing.blame import Mistakes, assign_blame
from timberguard.tracing.confirmation import confirm_by_refits
from timberguard.tracing.findings import by_period, by_reporter, verdict
from timberguard.tracing.traced_model import TracedModel

_DEFAULT_MAX_SHARE = 0.05
_DEFAULT_MAX_ROWS = 20


def trace(
    model: Any,
    X: Any,
    y: Any,
    X_wrong: Any,
    y_right: Any,
    *,
    reporters: ArrayLike | None = None,
    times: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    fit_params: Mapping[str, Any] | None = None,
    keep: Collection[Hashable] = (),
    validation: tuple[Any, Any] | None = None,
    confirm: bool = True,
    max_rows: float | None = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Find the training rows that caused some wrong predictions. None of the arguments is changed.

    Parameters
    ----------
    model : classifier or Pipeline
        If it is fitted, its own trees are read. If not, a copy is fitted on X and y.
    X, y : table, labels
        The training data.
    X_wrong, y_right : table, labels or one label
        The examples that the model gets wrong, and what it should have answered.
    reporters, times : array, optional
        Who gave each training label, and when. The blame is summed by each.
    groups, sample_weight, fit_params : optional
        How the model is trained.
    keep : column names, optional
        As in `scan`: columns that are features, though they look like an id, a reporter or a time.
    validation : (X_val, y_val), optional
        Trusted rows, on which the correction's side effects are counted. By default they are counted on
        training rows that are held out of two refits.
    confirm : bool
        Whether to refit, about ten times, for the fewest top rows whose correction mends the examples.
    max_rows : int or float, optional
        The most corrections to try, as rows or a share. By default 5% of the rows, or 20 if that is more.
    random_state : int, optional
        Seeds the held-out rows, and the model if it has no seed.

    Returns
    -------
    DataFrame
        A line per training row, in input order: `blame` (shares that sum to 1), `rank` (from 1), `label`,
        `likely_label` and `corrected`. Its `attrs` hold the `outcome`, a `summary`, the `confirmation`, and
        the sums by `reporters` and `periods`.
    """
    roles = {"reporters": reporters, "times": times, "groups": groups, "sample_weight": sample_weight}
    data = with_guessed_roles(Dataset.of(X, y, **roles, fit_params=fit_params), keep)
    data.check_features()
    if isinstance(X_wrong, pd.Series) and isinstance(data.X, pd.DataFrame):  # one row of a frame
        X_wrong = X_wrong.to_frame().T.infer_objects()
    if np.ndim(y_right) == 0:
        y_right = [y_right] * data.aligned(X_wrong).shape[0]
    examples = data.alike("examples'", (X_wrong, y_right))
    held = None if validation is None else data.alike("validation", validation)
    seed = seed_following(model, random_state)
    return trace_dataset(model, data, examples, held, confirm=confirm, max_rows=max_rows, seed=seed)


def trace_dataset(
    model: Any,
    data: Dataset,
    examples: Dataset,
    validation: Dataset | None = None,
    *,
    confirm: bool = True,
    max_rows: float | None = None,
    seed: int,
) -> pd.DataFrame:
    """`trace`, on rows that are already checked."""
    if len(data.classes) < 2:
        raise InputError(f"All labels are {data.classes.tolist()[0]!r}, so no row stands out as the cause.")
    by_default = max(_DEFAULT_MAX_ROWS, int(_DEFAULT_MAX_SHARE * len(data)))
    most_rows = by_default if max_rows is None else budget_in_rows(max_rows, len(data))
    traced = TracedModel.of(model, data, seed)
    predicted = traced.fitted.predict_codes(examples.X)
    n_given = len(examples)
    is_wrong = predicted != examples.codes
    if is_wrong.any():
        examples, predicted = examples.take(is_wrong), predicted[is_wrong]
    else:
        predicted = _runners_up(traced.fitted, examples)
    leaves, example_leaves, note = traced.leaves(data, examples.X)
    blame, likely = assign_blame(data, leaves, Mistakes(examples, predicted, example_leaves))
    order = np.argsort(-blame, kind="stable")
    corrected = np.zeros(len(data), dtype=bool)

    confirmation = None
    if not is_wrong.any():
        outcome = "already right"
        summary = "The model gets every example right. The blame is for its next best answers."
    elif confirm:
        top = _correctable(order[blame[order] > 0], data)[:most_rows]
        found = confirm_by_refits(traced, data, examples, top, likely, validation)
        corrected[top[: found.rows]] = True
        outcome, summary = verdict(found)
        confirmation = asdict(found)
    else:
        outcome, summary = "unconfirmed", "The rows are ranked, and no refit has confirmed them."
    if n_right := n_given - len(examples):
        summary += f" The model gets {n_right:,} of the {n_given:,} given right already; those are left out."

    columns = {"blame": blame, "rank": order.argsort() + 1, "label": data.labels.decode(data.codes)}
    columns |= {"likely_label": data.labels.decode(likely), "corrected": corrected}
    roles = {"reporter": data.reporters, "time": data.times}
    table = pd.DataFrame(columns | {name: each for name, each in roles.items() if each is not None})
    table.index = data.index
    table.attrs = {
        "outcome": outcome,
        "summary": summary if note is None else f"{summary} {note}",
        "examples": n_given,
        "wrong": int(is_wrong.sum()),
        "stand_in": note is not None,
        "confirmation": confirmation,
        "reporters": None if data.reporters is None else by_reporter(blame, data.reporters),
        "periods": None if data.times is None else by_period(blame, data.times),
        "seed": seed,
    }
    return table


def _runners_up(fitted: FittedModel, examples: Dataset) -> NDArray[np.intp]:
    scores = fitted.scores(examples.X)
    scores[np.arange(len(examples)), examples.codes] = -np.inf
    return scores.argmax(axis=1)


def _correctable(ranked: NDArray[np.intp], data: Dataset) -> NDArray[np.intp]:
    """The first half of each class, at most: a class that is wiped out is never predicted wrongly."""
    codes = data.codes[ranked]
    return ranked[pd.Series(codes).groupby(codes).cumcount().to_numpy() < np.ceil(data.counts[codes] / 2)]
