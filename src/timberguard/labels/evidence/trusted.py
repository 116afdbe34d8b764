"""Do the labels differ from those of rows that are known to be right?"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from timberguard.data import Dataset
from timberguard.labels.evidence.change import Change
from timberguard.labels.evidence.difference import Difference, Sides, compare
from timberguard.labels.evidence.finding import FALSE_ALARMS, Evidence, Outcome
from timberguard.labels.evidence.overlap import comparisons, separating_columns, unmatched
from timberguard.labels.evidence.power import uncovered, undetectable
from timberguard.labels.predictions import OutOfFoldPredictor

# Finding no difference counts only if flips of this share of any class would have been found,
_MOST_UNDETECTABLE = 0.5
# and the trusted rows cover all but this share of the other rows, or a negligible share of the table.
_MOST_UNCOVERED, _NEGLIGIBLE = 0.2, 0.02


def trusted_evidence(data: Dataset, trusted: Dataset, seed: int) -> Evidence:
    """A difference is only disputed, because labels that changed honestly look the same."""
    codes, own = np.concatenate([data.codes, trusted.codes]), slice(len(data))
    is_new = np.arange(len(codes)) < len(data)
    X_trusted = data.aligned(trusted.X)
    X = _stacked(data.X, X_trusted)
    predictor, left_out, separating = _on_common_columns(X, codes, is_new, len(data.classes), seed)
    parts = comparisons(predictor.point, codes, is_new, seed)
    compared = [(sides, compare(predictor, codes, sides, seed)) for sides in parts]
    # Where most rows are not covered, a difference is only one between extrapolations.
    sound = [pair for pair in compared if uncovered(*pair).sum() <= pair[0].new.sum() / 2]
    # Bonferroni's correction, for the comparisons in which any label differs.
    p_values = [difference.p_value for _, difference in sound if difference.p_value < 1]
    p_value = min(1.0, min(p_values) * len(p_values)) if p_values else 1.0
    details: dict[str, Any] = {"trusted_rows": len(trusted), "left_out": left_out, "separating": separating}
    details |= {"p_value": p_value, "false_alarm_rate": FALSE_ALARMS, "conclusive": True}
    note = f" Left out, as they only tell the files apart: {', '.join(left_out)}." if left_out else ""
    if p_value > FALSE_ALARMS:
        details |= _power(data, predictor, codes, compared)
        return Evidence.none("trusted", _no_difference(details) + note, data.codes, **details)
    risk, likely = np.zeros(len(data)), data.codes
    for sides, difference in sound:
        if difference.p_value <= FALSE_ALARMS:
            change = Change.between(predictor, codes, sides, difference)
            risk, likely = risk + change.risk[own], np.where(sides.new[own], change.likely[own], likely)
    summary = f"The labels differ from those of the {len(trusted):,} trusted rows."
    return Evidence("trusted", Outcome.DISPUTED, summary + note, risk, likely, details, is_new[own])


def _on_common_columns(
    X: Any, codes: NDArray[np.intp], is_new: NDArray[np.bool_], n_classes: int, seed: int
) -> tuple[OutOfFoldPredictor, list[str], list[str]]:
    """Without the columns that only tell the files apart. Also their names, and those of such that stay.

    One that bears on the labels stays, since honest labels would seem to have changed without it.
    """
    predictor = OutOfFoldPredictor(X, codes, n_classes, seed)
    added = ~np.isin(predictor.point, predictor.point[~is_new])
    if sparse.issparse(X) or X.ndim == 1 or not added.any():
        return predictor, [], []
    table = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).infer_objects().add_prefix("column ")
    bears_on_labels = separating_columns(table, codes, Sides(added, ~is_new), seed)
    leaving = [position for position, bears in bears_on_labels.items() if not bears]
    if 0 < len(leaving) < table.shape[1]:
        predictor = OutOfFoldPredictor(
            table.iloc[:, np.delete(np.arange(table.shape[1]), leaving)], codes, n_classes, seed
        )
    else:
        leaving = []
    staying = [position for position in bears_on_labels if position not in leaving]
    return predictor, list(map(str, table.columns[leaving])), list(map(str, table.columns[staying]))


def _power(
    data: Dataset,
    predictor: OutOfFoldPredictor,
    codes: NDArray[np.intp],
    compared: list[tuple[Sides, Difference]],
) -> dict[str, Any]:
    """The share of each class that could be flipped unnoticed. Rows that are not covered may be of any."""
    is_new = np.arange(len(codes)) < len(data)
    in_doubt = is_new & unmatched(predictor.point, codes, is_new)
    outside, unnoticed = np.zeros(len(codes), bool), np.zeros(len(data.classes))
    for sides, difference in compared:
        outside |= uncovered(sides, difference)
        unnoticed += undetectable(codes, predictor.point, sides, difference).clip(
            max=in_doubt[sides.new].sum()
        )
    covered = np.bincount(codes, is_new & ~outside)
    shares = ((unnoticed + outside.sum()) / (covered + outside.sum()).clip(1)).clip(max=1)
    is_covered = outside.sum() <= max(_MOST_UNCOVERED * in_doubt.sum(), _NEGLIGIBLE * len(data))
    return {
        "conclusive": bool(is_covered and shares.max() <= _MOST_UNDETECTABLE),
        "uncovered_rows": int(outside.sum()),
        "undetectable_share": float(shares.max()),
        "weakest_class": data.classes.tolist()[shares.argmax()],
    }


def _no_difference(details: Mapping[str, Any]) -> str:
    trusted = f"the {details['trusted_rows']:,} trusted rows"
    doubt = (
        f"{details['undetectable_share']:.0%} of class {details['weakest_class']} could be flipped unnoticed"
    )
    if details["conclusive"]:
        return f"The labels do not differ from those of {trusted} by more than chance. Up to {doubt}."
    cause = "There are too few rows of that class on one side or both."
    if details["uncovered_rows"]:
        cause = f"Rows with no trusted rows like them: {details['uncovered_rows']:,}."
    if details["separating"]:
        cause += f" The files differ in the values of {', '.join(details['separating'])}."
    return f"The comparison with {trusted} is inconclusive: {doubt}. {cause}"


def _stacked(X: Any, other: Any) -> Any:
    """The rows of both, in the container of X."""
    if sparse.issparse(X):
        return sparse.vstack([X, sparse.csr_array(other)], format="csr")
    other = other.toarray() if sparse.issparse(other) else other
    if isinstance(X, pd.DataFrame):
        return pd.concat(
            [X, pd.DataFrame(other).infer_objects().set_axis(X.columns, axis=1)], ignore_index=True
        )
    if isinstance(X, pd.Series):
        return pd.concat([X, pd.Series(np.ravel(other))], ignore_index=True)
    return np.concatenate([X, other])
