"""What a guard has concluded. Each change is a new `Step`, and every step is kept."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from timberguard.guarding.state.layout import Layout
from timberguard.guarding.state.ledger import Positions

Kind = Literal["ring", "reporter", "change", "burst", "trigger", "class", "flips"]
Status = Literal["open", "attack", "honest"]
NO_INCIDENT, NO_ANSWER = 0, -1
_ANSWERS_TO_STOP_CALLING = 5

UNSUSPECTED: dict[str, Any] = {
    "risk": 0.0,  # that the label is wrong, before any answer
    "likely": 0,  # the row's class in that case
    "posterior": 0.0,  # the risk after the answers
    "incident": NO_INCIDENT,
    "answer": NO_ANSWER,
    "held": False,
    "examined": False,  # the row was in the sample of the last batch
}
"""The columns of a step's verdicts, with the values of a row that has no line there."""


@dataclass(frozen=True)
class Effect:
    """From two fits of the user's model, without an incident's rows and with them."""

    score: tuple[float, float]
    """Macro F1 on settled rows that neither fit saw."""
    taken: tuple[float, float] | None
    """Of the incident's own rows that neither fit saw, the share that the model gives their label."""


@dataclass(frozen=True)
class Incident:
    """Labels that need a person. It is "open" until answers show an "attack" or an "honest" change."""

    number: int
    kind: Kind
    opened: int
    last_seen: int
    """These two are batches."""
    source: Any
    target: Any
    status: Status = "open"
    first_batch: int = 0
    since: str | float | None = None
    accounts: list[Any] = field(default_factory=list)
    core: int = 0
    """Its most suspect rows, which the rule is about."""
    rule: str | None = None
    rule_share: float | None = None
    effect: Effect | None = None
    rows: int = 0
    answers: int = 0
    wrong: int = 0

    @property
    def needs_answers(self) -> bool:
        return self.status == "open" and self.answers < min(self.rows, _ANSWERS_TO_STOP_CALLING)


@dataclass(frozen=True)
class Standing:
    """The rows of a reporter who is "accused" (by the guard) or "blocked" (by the user) are held."""

    reporter: Any
    status: Literal["accused", "blocked", "cleared"]
    since: int = 0
    """The first batch whose rows are held."""
    incident: int = NO_INCIDENT


@dataclass(frozen=True)
class Arrival:
    """A batch as it came."""

    digest: str
    first: int
    rows: int
    revisions: int
    reporters: int
    new_reporters: int
    score: float | None = None
    """Macro F1 on its accepted rows, of the model that is fitted on the earlier ones."""


@dataclass(frozen=True)
class Step:
    layout: Layout
    parts: list[str] = field(default_factory=list)
    """The files that hold the ledger."""
    arrivals: list[Arrival] = field(default_factory=list)
    anchor: int = 0
    """The last batch that is taken as honest: the history, or one whose change the answers confirmed."""
    incidents: list[Incident] = field(default_factory=list)
    standings: dict[int, Standing] = field(default_factory=dict)
    """By the hashes of the reporters."""
    verdicts: Any = field(default=None, repr=False, compare=False)
    """A DataFrame by position, with the columns of `UNSUSPECTED`."""

    @property
    def batch(self) -> int:
        return len(self.arrivals) - 1

    @property
    def held(self) -> Positions:
        return self.verdicts.index[self.verdicts["held"]].to_numpy()


def verdicts_on(rows: Any, verdicts: pd.DataFrame | None = None) -> pd.DataFrame:
    """A copy of the verdicts that has a line for each of these rows too."""
    index = pd.Index(
        np.union1d(rows, [] if verdicts is None else verdicts.index).astype(np.intp), name="position"
    )
    if verdicts is None:
        return pd.DataFrame(UNSUSPECTED, index)
    return pd.DataFrame(
        {name: verdicts[name].reindex(index, fill_value=usual) for name, usual in UNSUSPECTED.items()}
    )
