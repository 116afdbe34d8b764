"""The user's model, rows, split and threat: what every command measures on."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timberguard.data import Dataset
from timberguard.data.split import Split, is_split_by_time, split, split_by_unit, units
from timberguard.errors import InputError
from timberguard.models.cost import Size
from timberguard.models.fitting import unfitted
from timberguard.models.seeds import SEED_LIMIT, resolve_seed
from timberguard.readers.limits import LIMITS
from timberguard.scoring.measure import Measure
from timberguard.scoring.metrics import STANDARD, Metric
from timberguard.threat import Threat

TEST_SIZE = 0.2
FEW_ROWS = 20
"""With fewer rows of a class than this, its scores jump by chance."""
_VALIDATION_SIZE = 0.25
# Enough rows to rank attacks, in all and of the rarest class. More would only cost time.
_HOLDOUT_ROWS, _HOLDOUT_ROWS_OF_A_CLASS = 15_000, 200
_TEST_BLOCKS = 20


class Holdout(NamedTuple):
    """The training rows, split again. Validation fits on these rank attacks and defenses."""

    kept: NDArray[np.intp]
    """The positions of `train` among the experiment's training rows."""
    train: Dataset
    validation: Dataset


@dataclass(frozen=True, eq=False)
class Experiment:
    """Only refits read `test`. An attack or a defense is never given it."""

    model: Any
    data: Dataset
    """All rows whose labels others supplied."""
    split: Split
    threat: Threat
    """To the training rows."""
    seed: int
    given_test: Dataset | None = None
    given_validation: Dataset | None = None
    metrics: tuple[Metric, ...] = STANDARD

    @classmethod
    def of(
        cls,
        model: Any,
        data: Dataset,
        threat: Threat,
        test: tuple[Any, Any] | None = None,
        *,
        validation: tuple[Any, Any] | None = None,
        test_size: float = TEST_SIZE,
        cv: Any = None,
        random_state: Any = 0,
    ) -> Self:
        """Check the parts against each other, and split the rows unless test rows are given."""
        if not isinstance(threat, Threat):
            raise InputError(f"threat must be a Threat, such as Threat(0.1), not {type(threat).__name__}.")
        if test is not None and cv is not None:
            raise InputError("Give test rows or a splitter, not both.")
        data.check_features()
        _check_classes(data)
        seed, everything = resolve_seed(random_state), np.arange(len(data))
        for resolve in (threat.budget_on, threat.eligible, threat.targets, threat.editable_columns):
            resolve(data)
        data.encoder  # noqa: B018 (refuses values that cannot be read)
        parts = split(data, test_size, seed, cv) if test is None else Split(everything, everything[:0])
        experiment = cls(
            unfitted(model),
            data,
            parts,
            threat.on_rows(parts.kept),
            seed,
            None if test is None else data.alike("test", test),
            None if validation is None else data.alike("validation", validation),
        )
        if np.count_nonzero(experiment.train.counts) < 2:
            raise InputError("The split leaves only one class to train on. Give test rows, or another seed.")
        return experiment

    def scored_by(self, metrics: Iterable[Metric]) -> Self:
        named = {metric.name: metric for metric in self.metrics}
        for metric in metrics:
            if named.setdefault(metric.name, metric) != metric:
                raise InputError(
                    f"Two scorers are called {metric.name}. Wrap one in a function of another name."
                )
        return replace(self, metrics=tuple(named.values()))

    def sampled(self, rows: int) -> Self:
        """The experiment on this many of its training rows."""
        chosen = self._sample(len(self.split.kept), rows)
        parts = self.split._replace(kept=self.split.kept[chosen])
        return replace(self, split=parts, threat=self.threat.on_rows(chosen))

    @cached_property
    def train(self) -> Dataset:
        return self.data if len(self.split.kept) == len(self.data) else self.data.take(self.split.kept)

    @cached_property
    def test(self) -> Dataset:
        return self.data.take(self.split.held) if self.given_test is None else self.given_test

    @cached_property
    def test_blocks(self) -> NDArray[np.intp]:
        """The test rows dealt into blocks. Copies and groups are no independent draws, so they share one."""
        return units(self.test)[0] % _TEST_BLOCKS

    @cached_property
    def holdout(self) -> Holdout:
        train, validation = self.train, self.given_validation
        rarest = train.counts[train.counts > 0].min() / len(train)
        most = int(max(_HOLDOUT_ROWS, _HOLDOUT_ROWS_OF_A_CLASS / max(rarest, 1 / _HOLDOUT_ROWS_OF_A_CLASS)))
        kept = np.arange(len(train))
        if validation is None:
            kept, held = split_by_unit(train, _VALIDATION_SIZE, self.seed)
            validation = train.take(held[self._sample(len(held), 2 * most)])
        kept = kept[self._sample(len(kept), most)]
        return Holdout(kept, train.take(kept), validation)

    @cached_property
    def size(self) -> Size:
        return Size.of(self.train)

    @property
    def class_sizes(self) -> pd.DataFrame:
        """The `train_rows` and `test_rows` of each class."""
        classes = pd.Index(self.data.classes.tolist(), dtype=object, name="class")
        return pd.DataFrame({"train_rows": self.train.counts, "test_rows": self.test.counts}, index=classes)

    def refit_seeds(self, count: int) -> list[int]:
        """Seeds for refits, which no attack has seen."""
        return np.random.default_rng([self.seed, 1]).integers(SEED_LIMIT, size=count).tolist()

    def measure(self, metric: Any) -> Measure:
        """A metric or its name, with the class at stake under this threat."""
        measure = Measure.named(metric, self.data).under(self.threat.source, self.data)
        self.check_measurable(measure.label)
        return measure

    def check_budget(self, rows: int) -> None:
        if rows == 0:
            raise InputError(f"The budget allows no flip among {len(self.train):,} training rows.")

    def check_measurable(self, label: Any) -> None:
        if label is not None and not self.test.counts[self.data.labels.code_of(label)]:
            raise InputError(f"No test row is of the class {label!r}, so its scores cannot be measured.")

    def describe_split(self) -> dict[str, Any]:
        """The split as plain data. `thin` names the classes with too few rows on either side."""
        sizes = self.class_sizes
        roles = {"times": is_split_by_time(self.data), "groups": self.data.groups is not None}
        return {
            "rows": len(self.data),
            "features": self.data.features.shape[1],
            "trusted_test": self.given_test is not None,
            "by": [role for role, is_used in roles.items() if is_used],
            "unused": len(self.data) - len(self.split.kept) - len(self.split.held),
            "classes": sizes.reset_index(),
            "thin": sizes.index[sizes.min(axis=1) < FEW_ROWS].tolist(),
        }

    def describe_threat(self) -> dict[str, Any]:
        threat = self.threat
        limits = {
            name: getattr(threat, name) for name in ("source", "target", "action", "editable", "compromised")
        }
        return limits | {"reachable_rows": int(threat.reach(len(self.train)).sum())}

    def _sample(self, among: int, count: int) -> NDArray[np.intp]:
        return np.sort(np.random.default_rng([self.seed, 2]).permutation(among)[:count])

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached, which would travel to workers and count as changed data."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def _check_classes(data: Dataset) -> None:
    if len(data.classes) < 2:
        raise InputError(f"All labels are {data.classes.tolist()[0]!r}: one class is too few to attack.")
    if len(data.classes) > LIMITS["classes"]:
        raise InputError(
            f"y has {len(data.classes):,} different values, above the limit of {LIMITS['classes']} classes. "
            "Is it a regression target?"
        )
