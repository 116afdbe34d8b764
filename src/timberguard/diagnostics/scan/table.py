"""Which rows look flipped, how many, and in which direction."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from timberguard.diagnostics.scan.assessment import SMALLEST_CLASS, Assessment, assess
from timberguard.diagnostics.scan.smoothers import VIEWS
from timberguard.encoding import FeatureEncoder, LabelCoding, as_table
from timberguard.errors import InputError
from timberguard.models.fitting import resolve_seed

_DOUBTFUL = 1 / 3
NO_EVIDENCE = (
    "No evidence of flipped labels. That is not proof of clean data: flips that hug the class boundary, "
    "or take a whole region, look like honest labels."
)


def scan(
    X: Any,
    y: Any,
    source: Any = None,
    target: Any = None,
    *,
    trusted: tuple[Any, Any] | None = None,
    model: Any = None,
    random_state: Any = None,
    progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """Rate every label's risk of having been flipped.

    Parameters
    ----------
    X, y : the rows and their suspect labels
    source, target : class, optional
        The true class of the flipped rows, and the label that they got. Default: any.
    trusted : (X, y), optional
        Rows whose labels are known to be right.
    model : ForestClassifier or TreeClassifier, optional
        With `trusted`, the model on which each label's effect is counted. Default: 15 trees.

    Returns
    -------
    DataFrame in input order, with the index of X (or of y)
        `label`, `likely_label`, `risk` (0 to 1), `flagged`, the advised `action` ("keep", "drop" or
        "relabel"), and the four indicators behind the risk.
        With `trusted`, also `loss_change`: the change in errors on the trusted rows if this label
        alone were flipped. `attrs` holds `estimated_flips`, `directions`, `summary` and `seed`.
    """
    table, labels, seed = as_table(X), LabelCoding(y), resolve_seed(random_state)
    if len(table) != len(labels.codes):
        raise InputError(f"X has {len(table)} rows, but y has {len(labels.codes)} labels.")
    if model is not None and trusted is None:
        raise InputError("A model serves to count errors on trusted rows. Pass trusted=(X, y) too.")
    source_code, target_code = (None if name is None else labels.code_of(name) for name in (source, target))
    rows, codes = (table, labels.codes) if trusted is None else _with_trusted(table, labels, trusted)
    effects = {} if trusted is None else {"loss_change": _loss_changes(model, X, y, trusted, seed)}
    is_trusted = np.arange(len(codes)) >= len(table)
    found = assess(
        rows, codes, is_trusted, source=source_code, target=target_code, seed=seed, progress=progress
    )
    suspects = _tabulate(found, labels, _index(X, y)).assign(**effects)
    suspects.attrs["seed"] = seed
    return suspects


def repair_actions(suspects: pd.DataFrame, action: str) -> pd.Series:
    """What to do with each row: the scan's advice ("auto"), or one action for all flagged rows."""
    return suspects["action"] if action == "auto" else suspects["flagged"].map({True: action, False: "keep"})


def _tabulate(found: Assessment, labels: LabelCoding, index: pd.Index) -> pd.DataFrame:
    """The table of suspects, for the rows that `labels` covers."""
    own = slice(len(labels.codes))
    flagged = found.flagged[own]
    in_doubt = found.implicated & (found.risk > _DOUBTFUL)
    columns = {
        "label": labels.decode(labels.codes),
        "likely_label": labels.decode(np.where(flagged, found.origin[own], labels.codes)),
        "risk": found.risk[own],
        "flagged": flagged,
        "action": np.where(in_doubt, np.where(found.flagged, "relabel", "drop"), "keep")[own],
    }
    suspects = pd.DataFrame(columns | dict(zip(VIEWS, found.disagreement[own].T, strict=True)), index=index)
    directions = _directions(found, labels)
    suspects.attrs = {
        "estimated_flips": sum(direction["estimated_flips"] for direction in directions),
        "directions": directions,
        "summary": _summary(directions) + _unexamined(labels),
    }
    return suspects


def _directions(found: Assessment, labels: LabelCoding) -> list[dict[str, Any]]:
    """Each pair of classes with a flagged row, the most flips first."""
    rows = np.flatnonzero(found.implicated)
    flips = pd.DataFrame({"risk": found.risk[rows], "flagged": found.flagged[rows]})
    totals = flips.groupby([found.origin[rows], labels.codes[rows]]).sum()
    totals = totals[totals["flagged"] > 0].sort_values("risk", ascending=False, kind="stable")
    classes = labels.classes.tolist()
    return [
        {
            "source": classes[source],
            "target": classes[target],
            "estimated_flips": round(risk),
            "flagged": flagged,
        }
        for (source, target), risk, flagged in totals.itertuples()
    ]


def _summary(directions: list[dict[str, Any]]) -> str:
    if not directions:
        return NO_EVIDENCE
    flips, flagged = (
        sum(direction[key] for direction in directions) for key in ("estimated_flips", "flagged")
    )
    first = directions[0]
    share = "all" if len(directions) == 1 else f"{first['estimated_flips']:,} of them"
    return (
        f"About {flips:,} labels look flipped, {share} from {first['source']} to {first['target']}. "
        f"Rows flagged: {flagged:,}."
    )


def _unexamined(labels: LabelCoding) -> str:
    small = ", ".join(map(str, labels.classes[np.bincount(labels.codes) < SMALLEST_CLASS]))
    return small and f" These classes have too few rows to tell whether they lost any: {small}."


def _index(X: Any, y: Any) -> pd.Index:
    indexed = [part.index for part in (X, y) if isinstance(part, pd.DataFrame | pd.Series)]
    return indexed[0] if indexed else pd.RangeIndex(len(y))


def _with_trusted(table: Any, labels: LabelCoding, trusted: Any) -> tuple[pd.DataFrame, np.ndarray]:
    """The suspect rows, then the trusted ones; and their class codes."""
    if not isinstance(trusted, tuple | list) or len(trusted) != 2:
        raise InputError("trusted must be a pair (X, y) of rows and their right labels.")
    encoder, codes = FeatureEncoder().fit(table), labels.encode(trusted[1])
    parts = [encoder.transform(part) for part in (table, trusted[0])]
    if len(parts[1]) != len(codes):
        raise InputError(f"There are {len(parts[1])} trusted rows, but {len(codes)} trusted labels.")
    categories = dict.fromkeys(np.flatnonzero(encoder.categorical_), "category")
    return pd.DataFrame(np.vstack(parts)).astype(categories), np.concatenate([labels.codes, codes])


def _loss_changes(model: Any, X: Any, y: Any, trusted: tuple[Any, Any], seed: int) -> np.ndarray:
    # Imported here, because a scan without trusted rows has no need to load the compiled engine.
    from timberguard.diagnostics.effects import flip_effects
    from timberguard.models.forest import ForestClassifier

    if model is None:
        model = ForestClassifier(n_estimators=15, max_depth=20, bootstrap=False, random_state=seed)
    return flip_effects(model, X, y, validation=trusted)["loss_change"].to_numpy()
