"""An audit's result.json, with the look-ups that the verdict and the sections share."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from timberguard.evaluation.cells import CLEAN
from timberguard.report.formatting import counted, quoted

Line = Mapping[str, Any]

_RARE_SHARE = 1 / 3
_LEAST_USEFUL_SCORE = 0.5


def of_class(title: str, label: Any) -> str:
    return title if label is None else f"{title} of class {quoted(label)}"


@dataclass(frozen=True, eq=False)
class AuditResult:
    stored: Mapping[str, Any]

    def __getitem__(self, key: str) -> Any:
        """None for what only some audits have."""
        return self.stored.get(key)

    @property
    def metric(self) -> str:
        return self["measure"]["metric"]

    @property
    def label(self) -> Any:
        """The class that the report is about, or None if its metric is counted over all rows."""
        return self["measure"]["class"]

    @property
    def title(self) -> str:
        return of_class(self["measure"]["title"], self.label)

    @property
    def sign(self) -> int:
        return 1 if self["measure"]["higher_is_better"] else -1

    @property
    def budget(self) -> int:
        """The one that is judged, in rows."""
        return self["plan"]["budget_rows"]

    @cached_property
    def classes(self) -> dict[Any, Line]:
        return {line["class"]: line for line in self["split"]["classes"]}

    @property
    def adds(self) -> bool:
        return self["threat"]["action"] == "add"

    @property
    def change(self) -> str:
        """What a budget counts."""
        return "added row" if self.adds else "flipped label"

    def changes(self, rows: int) -> str:
        return counted(rows, self.change)

    def share(self, rows: int) -> float:
        return rows / self["plan"]["train_rows"]

    def share_of_rare(self, rows: int, source: Any) -> float | None:
        """These rows as a share of their class, if it is so rare that a share of all rows would mislead."""
        size = 0 if source is None else self.classes[source]["train_rows"]
        return rows / size if 0 < self.share(size) < _RARE_SHARE else None

    @property
    def judged(self) -> Line | None:
        """The worst attack within the budget that is judged."""
        return next((line for line in reversed(self["worst"]) if line["budget"] <= self.budget), None)

    @cached_property
    def damage(self) -> list[Line]:
        """A line for each poisoning that was measured, with the scores of the report's class."""
        tested = [line["class"] for line in self["damage"]]
        labels = [self.label, *(line["class"] for line in self["worst"]), *tested]
        label = next((each for each in labels if each in tested), None)
        return [line for line in self["damage"] if line["class"] == label and line[self.metric] is not None]

    @property
    def class_metric(self) -> tuple[str, str]:
        """The name and title of the metric by which classes are compared. Two share one ranking."""
        is_own = self.label is not None and (len(self.classes) > 2 or self.metric in ("precision", "recall"))
        return (self.metric, self["measure"]["title"]) if is_own else ("f1", "F1")

    @cached_property
    def worst_by_class(self) -> list[Line]:
        """For each class its `clean` and lowest `score` within the judged budget, the largest loss first."""
        metric, _ = self.class_metric
        scored = [
            line for line in self["damage"] if line[metric] is not None and line["budget"] <= self.budget
        ]
        clean = {line["class"]: line[metric] for line in scored if line["attack"] == CLEAN.attack}
        lowest: dict[Any, Line] = {}
        for line in sorted(scored, key=lambda each: (each[metric], each["flips"])):
            if line["attack"] != CLEAN.attack and line["class"] in clean:
                lowest.setdefault(line["class"], line)
        lines = [
            {**line, **self.classes[label], "clean": clean[label], "score": line[metric]}
            for label, line in lowest.items()
        ]
        return sorted(lines, key=lambda line: line["score"] - line["clean"])

    @cached_property
    def failing_classes(self) -> list[Any]:
        """Those on which the model does poorly with no attack, and so has little left to lose."""
        clean = [line for line in self["damage"] if line["attack"] == CLEAN.attack]
        scores = [(line["class"], line["f1"]) for line in clean]
        scores += [
            (line["class"], line[f"clean_{self.metric}"]) for line in self["worst"] if self.label is not None
        ]
        return list(dict.fromkeys(label for label, score in scores if score < _LEAST_USEFUL_SCORE))

    def threshold(self, label: Any) -> float | None:
        """The gate's strictest threshold on the report's metric for this class."""
        limits = [
            check["threshold"]
            for check in (self["gate"] or {}).get("checks", [])
            if check["metric"] == self.metric and check["named_class"] in (None, label)
        ]
        return max(limits, key=lambda limit: self.sign * limit, default=None)

    @property
    def floor(self) -> Line | None:
        """The certificate's line for the threat that is judged."""
        key, limit = ("compromised", self["threat"]["compromised"])
        key, limit = ("budget", self.budget) if limit is None else (key, limit)
        return next((line for line in self["certificate"] or [] if line[key] == limit), None)
