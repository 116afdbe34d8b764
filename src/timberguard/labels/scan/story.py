"""When and where an incident took place, told from the one posterior, so that all of its counts agree."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timberguard.data import Dataset
from timberguard.labels.evidence import Evidence
from timberguard.labels.model.given import SMALLEST_CLASS, GivenLabels
from timberguard.labels.scan.beliefs import Beliefs
from timberguard.rules.describing import Description, describe, rule_details
from timberguard.storage import plain

DISPUTED_ABOVE = 1 / 3
MOST_LISTED = 100
"""Plain results list this many conflicts and regions, and this many rows of each."""
_REGIONS_DESCRIBED = 3


class DisputedRegion(NamedTuple):
    """Rows that could be an attack or the truth."""

    kind: str
    """Of the evidence that disputes them."""
    rule: str | None
    """For `DataFrame.eval`. None if no short rule covers most of the rows."""
    rule_share: float | None
    label: Any
    likely_label: Any
    rows: NDArray[np.intp]
    """The most suspect first."""

    def to_plain(self) -> dict[str, Any]:
        return plain(self._asdict() | {"size": len(self.rows), "rows": self.rows[:MOST_LISTED]})


def disputed_regions(labels: GivenLabels, found: Evidence, mask: NDArray[np.bool_]) -> list[DisputedRegion]:
    """The rows under the mask, by direction, the most first."""
    data, rows, regions = labels.data, np.flatnonzero(mask), list[DisputedRegion]()
    rows = rows[np.lexsort((labels.point[rows], -found.risk[rows]))]
    parts = pd.Series(rows).groupby([data.codes[rows], found.likely[rows]])
    for (code, likely), part in sorted(parts, key=lambda entry: -len(entry[1])):
        where = rule_details(None)
        if found.kind == "backdoor":
            where = {"rule": found.details["rule"], "rule_share": 1.0}
        elif len(regions) < _REGIONS_DESCRIBED and len(part) >= SMALLEST_CLASS:
            where = rule_details(describe(data, np.isin(np.arange(len(data)), part), data.codes == code))
        label, other = data.classes[[code, likely]].tolist()
        regions.append(
            DisputedRegion(found.kind, **where, label=label, likely_label=other, rows=part.to_numpy())
        )
    return regions


def with_its_place(found: Evidence, data: Dataset, beliefs: Beliefs, trusted: Dataset | None) -> Evidence:
    """A change over time or against trusted rows, with its direction, its place and its count."""
    if found.scope is None:
        return found
    flipped, likely = beliefs.flipped * found.scope, beliefs.posterior.likely
    flows = np.bincount(likely * len(data.classes) + data.codes, flipped**2)
    if not flows.any():
        flows = np.bincount(found.likely * len(data.classes) + data.codes, found.risk**2)
    source, target = divmod(int(flows.argmax()), len(data.classes))
    taken = (likely == source) & (data.codes == target) & (flipped > min(DISPUTED_ABOVE, flipped.max() / 2))
    where = describe(data, taken, found.scope & (taken | (data.codes == source)))

    names = dict(zip(("source", "target"), plain(data.classes[[source, target]]), strict=True))
    details = {**found.details, **names, **rule_details(where), "estimated_wrong": round(flipped.sum())}
    if found.period is not None:
        known = found.period >= 0
        counts = np.bincount(found.period[known], beliefs.flipped[known]).round(1).tolist()
        lines = zip(details["periods"], counts, strict=True)
        details["periods"] = [line | {"estimated_wrong": count} for line, count in lines]
        old = data.take(known & ~found.scope)
    else:
        assert trusted is not None
        old = Dataset(data.aligned(trusted.X), trusted.labels)
    details["shares"] = _target_shares(where, target, old=old, new=data.take(found.scope))

    place = "" if where is None else f", {where.phrase()}"
    summary = f"{found.summary} Most changed from {names['source']} to {names['target']}{place}."
    return replace(found, summary=summary, details=details)


def _target_shares(where: Description | None, target: int, **sides: Dataset) -> list[dict[str, Any]]:
    """The rows of each side inside the rule and outside, and the share that has the target label."""
    lines = []
    for side, data in sides.items():
        inside = np.ones(len(data), dtype=bool) if where is None else where.rule.mask(data.X)
        for is_inside in True, False:
            labels = data.codes[inside == is_inside] == target
            share = float(labels.mean()) if len(labels) else None
            lines.append({"side": side, "inside": is_inside, "rows": len(labels), "target_share": share})
    return lines
