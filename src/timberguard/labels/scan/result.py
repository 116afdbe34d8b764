"""What a scan found."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timberguard.data import Dataset
from timberguard.errors import unknown
from timberguard.labels.evidence import Evidence, Outcome
from timberguard.labels.model.given import SMALLEST_CLASS
from timberguard.labels.model.items import Items
from timberguard.labels.scan.beliefs import Beliefs
from timberguard.labels.scan.story import MOST_LISTED, DisputedRegion
from timberguard.storage import plain

ACTIONS = ("auto", "relabel", "drop")
NO_EVIDENCE = (
    "No evidence of flipped labels. That is not proof of clean data: flips that hug the class boundary, "
    "or take a whole region, look like honest labels until some are re-checked."
)


@dataclass(frozen=True, eq=False)
class ScanResult:
    """Arrays have an entry per row, in input order."""

    data: Dataset
    beliefs: Beliefs
    items: Items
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
    def risk(self) -> NDArray[np.float64]:
        return self.beliefs.posterior.risk

    @cached_property
    def likely(self) -> NDArray[np.intp]:
        """A class code. It differs from the given one on flagged rows."""
        return np.where(self.flagged, self.beliefs.posterior.likely, self.data.codes)

    @property
    def item(self) -> NDArray[np.intp]:
        """A number that the votes for one item share."""
        return self.items.number

    @property
    def consensus(self) -> NDArray[np.intp]:
        """The code of the likeliest true class of each row's item."""
        return self.beliefs.truth.argmax(axis=1)

    @property
    def confidence(self) -> NDArray[np.float64]:
        return self.beliefs.truth.max(axis=1).astype(np.float64)

    @property
    def outcome(self) -> Outcome:
        outcomes = {found.outcome for found in self.evidence.values()}
        if Outcome.POISONED in outcomes and (self.relabelled.any() or self.dropped.any()):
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
        """Each pair of classes between which rows look flipped, the most flips first."""
        classes, codes, rows = self.data.classes.tolist(), self.data.codes, self._flips
        flagged = pd.Series(1, [self.likely[rows], codes[rows]]).groupby(level=[0, 1]).sum()
        # A label's expected flips are shared among their sources as its flagged rows are.
        per_flag = np.bincount(codes, self.beliefs.flipped) / np.bincount(codes, rows).clip(1)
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
    def flips_range(self) -> tuple[int, int]:
        """Two standard errors to each side. They allow for the rate being estimated too (Louis 1982)."""
        chances = self.beliefs.flipped[np.isin(self.data.codes, self.data.codes[self._flips])]
        margin = 2 * np.sqrt(chances @ (1 - chances) * chances.sum() / max(chances @ chances, 1e-12))
        return max(0, round(self.estimated_flips - margin)), round(self.estimated_flips + margin)

    @property
    def summary(self) -> str:
        told = [found for found in self.evidence.values() if found.found or found.kind != "backdoor"]
        sentences = [self._verdict(), *(found.summary for found in told)]
        if outvoted := self.beliefs.outvoted.sum():
            sentences.append(f"Votes that differ from their item's consensus: {outvoted:,}.")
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
        if self.items.is_pooled.any():
            columns |= {"consensus": self.data.labels.decode(self.consensus), "confidence": self.confidence}
        roles = {"reporter": self.data.reporters, "time": self.data.times}
        columns |= {name: values for name, values in roles.items() if values is not None}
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
                "flips_range": self.flips_range,
                "flagged": int(self.flagged.sum()),
                "directions": self.directions,
                "regions": self.regions[:MOST_LISTED],
                "conflicts": [rows[:MOST_LISTED] for rows in self.conflicts[:MOST_LISTED]],
                "evidence": self.evidence,
                "roles": self.data.guessed_roles,
                "left_out": self.data.guesses.left_out if self.data.guesses else {},
                "seed": self.seed,
            }
        )

    @property
    def _flips(self) -> NDArray[np.bool_]:
        return self.flagged & (self.beliefs.flipped > 1 / 2)

    def _verdict(self) -> str:
        if self.outcome == Outcome.NO_EVIDENCE:
            return NO_EVIDENCE
        if self.outcome == Outcome.POISONED:
            return (
                self._count("flipped") or f"Some labels look flipped. Rows to drop: {self.dropped.sum():,}."
            )
        advice = "That is disputed: an attack, or the truth. No label is changed for it, so re-check some."
        rows = f"{self.disputed.sum():,} rows" if self.regions else "Some labels"
        return f"{self._count('changed') or f'{rows} are in doubt.'} {advice}"

    def _count(self, verb: str) -> str:
        if not self.directions:
            return ""
        first, (low, high) = self.directions[0], self.flips_range
        share = "all" if len(self.directions) == 1 else f"{first['estimated_flips']:,} of them"
        return (
            f"About {self.estimated_flips:,} labels ({low:,} to {high:,}) look {verb}, {share} from "
            f"{first['source']} to {first['target']}."
        )


def check_action(action: str) -> None:
    if action not in ACTIONS:
        raise unknown("action", action, ACTIONS)


def repair_actions(suspects: pd.DataFrame, action: str) -> pd.Series:
    """What to do with each row: the scan's advice ("auto"), or one action for all flagged rows."""
    check_action(action)
    return suspects["action"] if action == "auto" else suspects["flagged"].map({True: action, False: "keep"})
