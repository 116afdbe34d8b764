"""What each label does to the model: the change in the error count if that row alone is flipped."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from timberguard.data import Dataset
from timberguard.encoding import LabelCoding
from timberguard.engine.stores import DEFAULT_MEMORY_LIMIT
from timberguard.errors import InputError, check_lengths
from timberguard.geometry.blending import blended_rows
from timberguard.models.fitting import check_model
from timberguard.models.seeds import seed_following
from timberguard.trees.stand_in import StandIn, stand_in_for


def flip_effects(
    model: Any,
    X: Any,
    y: Any,
    validation: tuple[Any, Any] | None = None,
    *,
    memory_limit: int = DEFAULT_MEMORY_LIMIT,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> pd.DataFrame:
    """Flip each training label on its own, and count the errors of the model fitted on that.

    The counts are exact for `TreeClassifier` and `ForestClassifier`. Any other model gets a stand-in,
    with a warning.

    Parameters
    ----------
    validation : (X_val, y_val), optional
        The rows on which errors are counted. By default, blends of the training rows.
    memory_limit, n_jobs, random_state
        As for `Timber`.

    Returns
    -------
    A frame in input order, with X's index. `loss_change` is the change in the error count, `target` the
    label that raises it most, and `score` the paper's score of that flip, averaged over the trees.
    `attrs` holds the unflipped `loss`, the `seed` and the `note` on any stand-in.
    """
    coding, seed, stand_in = prepare(model, X, y, random_state)
    if validation is None:
        X_eval, eval_codes = blended_rows(X, coding.codes, seed), coding.codes
    else:
        X_eval, eval_codes = validation[0], coding.encode(validation[1])
    check_lengths(np.shape(X_eval)[0], len(eval_codes), "The validation X")

    classes = np.arange(len(coding.classes))
    allowed, is_error = coding.codes[:, None] != classes, eval_codes[:, None] != classes
    losses = np.full(allowed.shape, -1)
    with stand_in.engine(
        X_eval, is_error, allowed, memory_limit=memory_limit, n_jobs=n_jobs, keeps_graphs=False
    ) as engine:
        loss = engine.loss()
        losses[allowed] = engine.losses(*np.nonzero(allowed))
        targets = losses.argmax(axis=1)
        scores = engine.scores(np.arange(len(targets)), targets)

    columns = {"loss_change": losses.max(axis=1) - loss, "target": coding.decode(targets), "score": scores}
    effects = pd.DataFrame(columns, index=X.index if isinstance(X, pd.DataFrame) else None)
    effects.attrs = {"loss": loss, "seed": seed, "note": stand_in.note}
    return effects


def prepare(model: Any, X: Any, y: Any, random_state: Any) -> tuple[LabelCoding, int, StandIn]:
    """Check the arguments, and settle the seed and the forest that the engine works on."""
    data = Dataset.of(X, y)
    if len(data.classes) < 2:
        raise InputError(f"All labels are {data.classes.tolist()[0]!r}: there is no other class to flip to.")
    check_model(model, data)
    seed = seed_following(model, random_state)
    stand_in = stand_in_for(model, data, seed)
    if stand_in.note is not None:
        warnings.warn(stand_in.note, stacklevel=3)
    return data.labels, seed, stand_in
