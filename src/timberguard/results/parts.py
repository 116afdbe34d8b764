"""The parts of an audit's result. Their fields are the keys that result.schema.json describes."""

import math
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from timberguard.storage import plain

Label = Annotated[Any, BeforeValidator(plain)]
"""A class, as JSON can hold it. None stands for any class, or for all rows."""
ClassLabel = Annotated[Label, Field(alias="class")]
Score = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]
"""NaN if it was not measured, which is null in JSON."""

FLIPPED, SPARED, OTHER = "flipped", "spared", "other"
"""The groups of training rows: those attacked, the rest of their class, and the other classes."""


class ResultPart(BaseModel):
    """A key that no field names is kept as it is, so that a stored result is read and written whole."""

    model_config = ConfigDict(frozen=True, extra="allow", validate_by_name=True)

    @property
    def others(self) -> dict[str, Any]:
        """The values under those keys, such as scores, which go by the name of their metric."""
        return self.model_extra or {}

    def to_plain(self) -> dict[str, Any]:
        return plain(self.model_dump(by_alias=True, exclude_unset=True))


class ThreatSummary(ResultPart):
    action: Literal["flip", "add"]
    compromised: int | None
    reachable_rows: int


class ClassSize(ResultPart):
    label: ClassLabel
    train_rows: int
    test_rows: int


class SplitSummary(ResultPart):
    rows: int
    features: int
    trusted_test: bool
    by: list[str]
    unused: int
    classes: list[ClassSize]
    thin: list[Label]
    sampled: bool


class PlanSummary(ResultPart):
    train_rows: int
    sources: list[Label]
    budget_rows: int
    budgets_rows: list[int]
    attacks: list[str]
    left_out: list[str]
    time_limit: float
    estimated_seconds: float


class FileSummary(ResultPart):
    file: str
    rows: int
    label: Label
    features: dict[str, list[Any]]
    ids: list[Any]
    left_out: dict[str, str]
    notes: list[str]


class ReportedMeasure(ResultPart):
    metric: str
    title: str
    label: ClassLabel
    higher_is_better: bool


class AttackScores(ResultPart):
    """One class's test scores after one poisoning."""

    source: Label
    attack: str
    budget: int
    flips: int
    label: ClassLabel

    def score(self, metric: str) -> float:
        value = self.others[metric]
        return math.nan if value is None else value

    def spread(self, metric: str) -> float:
        """The standard deviation over the seeds."""
        return self.score(f"{metric}_sd")

    def error(self, metric: str) -> float:
        """The standard error from the test rows, which format 1 did not have."""
        return self.score(f"{metric}_se") if f"{metric}_se" in self.others else math.nan


class WorstCase(AttackScores):
    """The attack that does most harm within `budget`."""

    def clean(self, metric: str) -> float:
        return self.score(f"clean_{metric}")


class SliceHarm(ResultPart):
    """`score_before` and `score_after` are the whole model's mean F1, here and for a backdoor."""

    rule: str
    source: Label
    target: Label
    flips: int
    test_rows: int
    recall_before: Score
    recall_after: Score
    score_before: Score
    score_after: Score


class BackdoorHarm(ResultPart):
    """`passed` is the attack success rate, and `passed_clean` that of the trigger without any poison."""

    trigger: dict[str, Any]
    source: Label
    target: Label
    changes: int
    test_rows: int
    passed: Score
    passed_clean: Score
    score_before: Score
    score_after: Score


class DefenseScores(ResultPart):
    """A line of `DefenseComparison.table`. Its `others` are the scores under each attack."""

    defense: str
    clean: Annotated[Score, Field(alias="Clean")]
    clean_cost: Score
    worst: Score
    benefit: Score
    residual: Score
    validation_worst: Score

    @property
    def is_finished(self) -> bool:
        return not math.isnan(self.worst)


class AttackOnDefense(ResultPart):
    defense: str
    shape: str | None = None
    flips: int | None = None


class DefenseSummary(ResultPart):
    share: float
    positive: Label
    recommended: str | None
    review: str | None
    code: str | None
    dropped: list[str]
    """Those whose search for attacks ended early, because they had already lost."""
    table: list[DefenseScores]
    worst_attacks: list[AttackOnDefense]

    def named(self, name: str | None) -> DefenseScores | None:
        return next((line for line in self.table if line.defense == name), None)


class ProvenFloor(ResultPart):
    """A certificate against `budget` flips, or else against `compromised` reporters."""

    budget: int = 0
    compromised: int | None = None
    accuracy: Score
    balanced_accuracy: Score
    constant_accuracy: Score
    exact: bool
    attacked_accuracy: Score

    @property
    def count(self) -> int:
        return self.budget if self.compromised is None else self.compromised

    @property
    def beats_a_constant(self) -> bool:
        return round(self.accuracy, 3) > round(self.constant_accuracy, 3)


class LowestScore(ResultPart):
    """The worst score of one class or slice. `sd` is its spread over seeds, and `se` its standard error."""

    source: Label
    attack: str
    flips: int
    label: ClassLabel
    score: Score
    clean: Score
    sd: Score = math.nan
    se: Score = math.nan
    test_rows: int = 0
    rule: str | None = None


class GateCheck(ResultPart):
    metric: str
    title: str
    higher_is_better: bool
    threshold: float
    named_class: Label
    lowest: LowestScore | None
    missed: bool
    within_error: bool = False


class GateResult(ResultPart):
    outcome: Literal["passed", "missed", "unfinished"]
    checks: list[GateCheck]
    poisoned: list[str]
    """What shows that the labels are poisoned already."""
    untried: list[str]
    """What could not be measured, each with its cause."""


class ScanFindings(ResultPart):
    """What the scan concluded. Its details are plain data, in the form that the scan gives them."""

    outcome: Literal["no evidence", "disputed", "poisoned"]
    summary: str
    rows: int
    flagged: int
    estimated_flips: int
    flips_range: tuple[int, int] | None = None
    directions: list[dict[str, Any]]
    regions: list[dict[str, Any]]
    evidence: dict[str, dict[str, Any]]
    roles: dict[str, Any]
    riskiest: list[dict[str, Any]]


class FlipLocations(ResultPart):
    """Where the worst attack's flips lie: `points` on a map, and the `features` that set them apart."""

    source: Label
    attack: str
    flips: int
    reporters: list[Label] = Field(default_factory=list)
    points: list[dict[str, Any]]
    features: list[dict[str, Any]]
