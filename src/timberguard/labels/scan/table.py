"""Which rows look flipped, how many, in which direction, and by whom."""

from collections.abc import Callable, Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from timberguard.data import Dataset
from timberguard.data.annotators import labelled_rows
from timberguard.errors import InputError
from timberguard.labels.answers.coding import answers_of
from timberguard.labels.scan.result import ScanResult
from timberguard.labels.scan.scanner import Scanner, trusted_rows
from timberguard.models.seeds import resolve_seed

_MOST_COUNTED = 20_000


def scan(
    X: Any,
    y: Any,
    source: Any = None,
    target: Any = None,
    *,
    reviewed: Any = None,
    reporters: Any = None,
    times: Any = None,
    groups: Any = None,
    trusted: tuple[Any, Any] | None = None,
    probabilities: Any = None,
    keep: Collection[Hashable] = (),
    model: Any = None,
    random_state: Any = 0,
    progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """Rate every label's risk of being wrong.

    Parameters
    ----------
    X, y : the rows and their suspect labels
        Votes need no feature, so X may be None. y may be a frame with a column per annotator.
    source, target : class, optional
        The true class of the flipped rows, and the label that they got. Default: any.
    reviewed : {position: label}, optional
        Labels that a person re-checked. None stands for "cannot tell".
    reporters, times : a value per row, optional
        Who gave each label, and when. Default: a column named like a reporter, and a date column.
    groups : a value per row, optional
        The item that a row is about, where several reporters label one item.
    trusted : (X, y), optional
        Other rows, whose labels are known to be right.
    probabilities : array (rows, classes), optional
        Your own model's out-of-fold probabilities, with the classes in sorted order.
    keep : column names, optional
        Columns that stay features, although they look like an id, a time, or something about the reporter.
    model : ForestClassifier or TreeClassifier, optional
        With `trusted`, the model on which each label's effect is counted. Default: 15 trees.

    Returns
    -------
    DataFrame in input order, with the index of X (or of y)
        `label`, `likely_label`, `risk` (0 to 1), `flagged`, the advised `action` ("keep", "drop" or
        "relabel"), `disputed`, `reviewed` and `disagreement`. Where they are known, `reporter` and `time`.
        For votes, the item's `consensus` and its `confidence`.
        With `trusted`, also `loss_change`: the change in errors on the trusted rows if this label
        alone were flipped. `attrs` holds `outcome`, `summary` and the findings behind them.
    """
    data = labelled_rows(X, y, keep, groups=groups, times=times, reporters=reporters)
    seed = resolve_seed(random_state)
    if model is not None and trusted is None:
        raise InputError("A model serves to count errors on trusted rows. Pass trusted=(X, y) too.")
    effects = loss_changes(model, data, trusted, seed)
    settings = {"trusted": trusted, "probabilities": probabilities, "progress": progress}
    found = scan_dataset(data, source=source, target=target, reviewed=reviewed, seed=seed, **settings)
    return found.table().assign(**effects)


def rate_reporters(
    X: Any,
    y: Any,
    reporters: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    keep: Collection[Hashable] = (),
    random_state: Any = 0,
) -> pd.DataFrame:
    """Estimate how often each reporter is wrong, and accuse those who are beyond honest error.

    Parameters
    ----------
    X, y : as in `scan`
    reporters : who gave each label. Rows without an id serve as others, and are not rated.
    groups : ids, optional
        The item that each row is about, if items have several labels. Default: identical rows are one item.
    keep : column names, optional
        As in `scan`.

    Returns
    -------
    DataFrame indexed by reporter, the worst first
        `rows`; `disagreement`, the share of them to which others would give another label, beside the
        share `expected` on such rows; `estimated_wrong` labels, mostly from `source` to `target`;
        `evidence`, a log likelihood ratio; `score`, the estimated share of their labels that are wrong (on a
        scale, by how many grades); and `accused`, if the evidence exceeds `attrs["threshold"]` or they
        belong to a ring. An accusation shows disagreement. It does not show intent.
    """
    data = labelled_rows(X, y, keep, reporters=reporters, groups=groups)
    if data.reporters is None or pd.isna(data.reporters).all():
        raise InputError("reporters must say who gave each label.")
    found = scan_dataset(data, seed=resolve_seed(random_state)).evidence.get("reporters")
    if found is None or found.table is None:
        raise InputError("To rate reporters, y must have at least two classes.")
    return found.table


def scan_dataset(data: Dataset, *, reviewed: Any = None, **settings: Any) -> ScanResult:
    """`scan`, on rows that are already checked. The settings are those of `Scanner`."""
    answers = answers_of(reviewed, data)
    scanner = Scanner(data, **settings)
    return scanner.result(answers, scanner.posterior(answers))


def loss_changes(model: Any, data: Dataset, trusted: Any, seed: int) -> dict[str, np.ndarray]:
    """The column `loss_change`. Without a model, only for tables on which it is quick to count."""
    is_slow = len(data) > _MOST_COUNTED or data.X.ndim == 1 or sparse.issparse(data.X)
    if trusted is None or (model is None and is_slow):
        return {}
    # Imported here, because a scan without trusted rows has no need to load the compiled engine.
    from timberguard.diagnostics.effects import flip_effects
    from timberguard.trees.forest import ForestClassifier

    if model is None:
        model = ForestClassifier(n_estimators=15, max_depth=20, bootstrap=False, random_state=seed)
    data = data.without_role_columns()
    known = trusted_rows(data, trusted)
    effects = flip_effects(model, data.X, data.y, validation=(data.aligned(known.X), known.y))
    return {"loss_change": effects["loss_change"].to_numpy()}
