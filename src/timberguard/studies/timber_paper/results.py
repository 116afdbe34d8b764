"""What the cells found, and the names under which it is shown."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from timberguard.studies.timber_paper import published
from timberguard.studies.timber_paper.cells import DEFENSES, Splits, Victim

KINDS = {"forest": "random forest", "tree": "single tree"}
METRICS = {"f1": "F1", "accuracy": "Accuracy"}
PROPOSED = ("Timber", "TES")
"""The attacks that the paper proposes. The others are its baselines."""


@dataclass(frozen=True)
class Results:
    splits: Splits
    victims: list[Victim]
    attacks: Mapping[tuple[Victim, str], Any]
    later: Mapping[tuple[Victim, str, str], Any]
    """What followed an attack: a defense by name, or "refits" for its twin that refits the model."""

    def of_kind(self, kind: str) -> list[Victim]:
        return [victim for victim in self.victims if victim.kind == kind]

    def poisoned(self, victim: Victim, attack: str, metric: str = "f1") -> float:
        return self.attacks[victim, attack]["curve"][-1][metric]

    def clean(self, victim: Victim, metric: str = "f1") -> float:
        return self.attacks[victim, "Timber"]["curve"][0][metric]

    def stages(self, victim: Victim, attack: str, metric: str = "f1") -> list[float]:
        """The score at each of `published.STAGES`."""
        defended = [self.later[victim, attack, defense][metric] for defense in DEFENSES]
        return [self.clean(victim, metric), self.poisoned(victim, attack, metric), *defended]


def who(victim: Victim) -> dict[str, str]:
    return {"Data set": published.NAMES[victim.dataset], "Model": KINDS[victim.kind]}


def papers_stages(victim: Victim, attack: str, metric: str = "f1") -> tuple[float, ...]:
    return published.DEFENDED[metric][victim.dataset][attack]


def attack_name(attack: str) -> str:
    return "Timber and Greedy" if attack == "Timber" else attack
