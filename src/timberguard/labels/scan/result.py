"""What a scan found."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timberguard.data import Dataset
from timberguard.errors import unknown
from timberguard.labels.evidence import Evidence, Outcome
from timberguard.labels.model.given import SMALLEST_CLASS
from timberguard.storage import plain

ACTIONS = ("auto", "relabel", "drop")
NO_EVIDENCE = (
    "No evidence of flipped labels. That is not proof of clean data: flips that hug the class boundary, "
    "or take a whole region, look like honest labels until some are re-checked."
)
_MOST_LISTED = 100
"""Plain results list this many conflicts and regions, and this many rows of each."""


class DisputedRegion(NamedTuple):
    """Rows that could be an attack or the truth."""

    kind: str
    """Of the evidence that disputes them."""
    rule: str | None
    """For `DataFrame.eval`. It describes the rows roughly; None if no short rule does."""
    label: Any
    likely_label: Any
    rows: NDArray[np.intp]
    """The most suspect first."""

    def to_plain(self) -> dict[str, Any]:
        return plain(self._asdict() | {"size": len(self.rows), "rows": self.rows[:_MOST_LISTED]})


@dataclass(frozen=True, eq=False)
class ScanResult:
    """Arrays have an entry per row, in input order."""

    data: Dataset
    risk: NDArray[np.float64]
    likely: NDArray[np.intp]
    """A class code. It differs from the given one on flagged rows."""
    flagged: NDArray[np.bool_]
    relabelled: NDArray[np.bool_]
    dropped: NDArray[np.bool_]
    reviewed: NDArray[np.bool_]
    disagreement: NDArray[np.floating]
    regions: list[DisputedRegion]
    conflicts: list[NDArray[np.intp]]
    """Sets of identical rows whose labels differ."""
    evidence: Mapping[str, Evidence]
    seed: int

    @property
    def outcome(self) -> Outcome:
        outcomes = {found.outcome for found in self.evidence.values()}
        if self.relabelled.any() or self.dropped.any():
            return Outcome.POISONED
        # Evidence of poison that points at no row still calls for a look.
        return Outcome.DISPUTED if outcomes - {Outcome.NO_EVIDENCE} else Outcome.NO_EVIDENCE

    @property
    def action(self) -> NDArray[np.object_]:
        return np.array(["keep", "drop", "relabel"], object)[self.dropped + 2 * self.relabelled]

    @property
    def disputed(self) -> NDArray[np.bool_]:
        mask = np.zeros(len(self.data), bool)
        for region in self.regions:
            mask[region.rows] = True
        return mask

    @cached_property
    def directions(self) -> list[dict[str, Any]]:
        """Each pair of classes between which rows are relabelled, the most flips first."""
        classes, codes, rows = self.data.classes.tolist(), self.data.codes, self.relabelled
        flagged = pd.Series(1, [self.likely[rows], codes[rows]]).groupby(level=[0, 1]).sum()
        # A label's expected errors are shared among their sources as its flagged rows are.
        per_flag = np.bincount(codes, self.risk) / np.bincount(codes, rows).clip(1)
        found = [
            {
                "source": classes[source],
                "target": classes[target],
                "estimated_flips": round(count * per_flag[target]),
                "flagged": int(count),
            }
            for (source, target), count in flagged.items()
        ]
        return sorted(found, key=lambda direction: -direction["estimated_flips"])

    @property
    def estimated_flips(self) -> int:
        return sum(direction["estimated_flips"] for direction in self.directions)

    @property
    def summary(self) -> str:
        told = [found for found in self.evidence.values() if found.found or found.kind != "backdoor"]
        sentences = [self._verdict(), *(found.summary for found in told)]
        if self.conflicts:
            sentences.append(f"Sets of identical rows whose labels differ: {len(self.conflicts):,}.")
        if small := ", ".join(map(str, self.data.classes[self.data.counts < SMALLEST_CLASS])):
            sentences.append(f"These classes have too few rows to tell whether they lost any: {small}.")
        return " ".join(filter(None, sentences))

    def table(self) -> pd.DataFrame:
        """The public table of suspects."""
        columns = {
            "label": self.data.labels.decode(self.data.codes),
            "likely_label": self.data.labels.decode(self.likely),
            "risk": self.risk,
            "flagged": self.flagged,
            "action": self.action,
            "disputed": self.disputed,
            "reviewed": self.reviewed,
            "disagreement": self.disagreement,
        }
        suspects = pd.DataFrame(columns, index=self.data.index)
        suspects.attrs = self.to_plain()
        return suspects

    def repaired(self, action: str = "auto") -> Dataset:
        """The rows to train on. "relabel" and "drop" do that to the flagged rows, instead of the advice."""
        actions = repair_actions(pd.DataFrame({"action": self.action, "flagged": self.flagged}), action)
        mended = self.data.relabelled(np.where(actions == "relabel", self.likely, self.data.codes))
        return mended.take((actions != "drop").to_numpy()) if (actions == "drop").any() else mended

    def to_plain(self) -> dict[str, Any]:
        return plain(
            {
                "outcome": self.outcome.value,
                "summary": self.summary,
                "estimated_flips": self.estimated_flips,
                "flagged": int(self.flagged.sum()),
                "directions": self.directions,
                "regions": self.regions[:_MOST_LISTED],
                "conflicts": [rows[:_MOST_LISTED] for rows in self.conflicts[:_MOST_LISTED]],
                "evidence": self.evidence,
                "roles": self.data.guessed_roles,
                "left_out": self.data.guesses.left_out if self.data.guesses else {},
                "seed": self.seed,
            }
        )

    def _verdict(self) -> str:
        if self.outcome == Outcome.NO_EVIDENCE:
            return NO_EVIDENCE
        if self.outcome == Outcome.DISPUTED:
            rows = f"{self.disputed.sum():,} rows are" if self.regions else "The labels are"
            return f"{rows} disputed: an attack, or the truth. Nothing is changed, so re-check some."
        if not self.directions:
            return f"Some labels look flipped. Rows to drop: {self.dropped.sum():,}."
        first = self.directions[0]
        share = "all" if len(self.directions) == 1 else f"{first['estimated_flips']:,} of them"
        return (
            f"About {self.estimated_flips:,} labels look flipped, {share} from {first['source']} to "
            f"{first['target']}. Rows flagged: {self.flagged.sum():,}."
        )


def check_action(action: str) -> None:
    if action not in ACTIONS:
        raise unknown("action", action, ACTIONS)


def repair_actions(suspects: pd.DataFrame, action: str) -> pd.Series:
    """What to do with each row: the scan's advice ("auto"), or one action for all flagged rows."""
    check_action(action)
    return suspects["action"] if action == "auto" else suspects["flagged"].map({True: action, False: "keep"})
