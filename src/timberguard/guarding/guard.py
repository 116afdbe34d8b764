"""`Guard`: what the user calls."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timberguard.data import Dataset
from timberguard.data.guessing import with_guessed_roles
from timberguard.errors import InputError, check_count
from timberguard.guarding.findings import new_incidents, reporters_of, summary_of, trend_of
from timberguard.guarding.keeper import Keeper
from timberguard.guarding.state.layout import Layout
from timberguard.guarding.state.ledger import Positions
from timberguard.guarding.state.records import Incident
from timberguard.guarding.state.training import held_rows, training_codes, training_rows
from timberguard.labels.answers.coding import Answers, as_list, checked_rows, with_answers
from timberguard.models.seeds import resolve_seed


@dataclass(frozen=True, eq=False)
class Batch:
    """What became of a batch."""

    number: int
    """The history is batch 0."""
    held: NDArray[np.bool_]
    """For each row that was given."""
    positions: Positions
    """For each row that was given, its place in the order of arrival."""
    incident: bool
    """Something new needs a person."""
    incidents: list[Incident]
    """All that no answers have shown to be honest, old ones too."""
    accused: list[Any]
    """The reporters who stand accused, from this batch or an earlier one."""
    summary: str


class Guard:
    """Holds doubtful new labels out of each retrain, by comparing them with the accepted past.

    Parameters
    ----------
    model : any classifier or Pipeline
        Copies of it are fitted, to see what it would learn from the new rows.
    fit_params : dict, optional
        Further arguments of its `fit`.
    """

    def __init__(
        self, model: Any, random_state: Any = 0, *, fit_params: Mapping[str, Any] | None = None
    ) -> None:
        self._keeper = Keeper(model, fit_params, resolve_seed(random_state))

    @classmethod
    def load(cls, folder: str | PathLike, model: Any, *, fit_params: Mapping[str, Any] | None = None) -> Self:
        """The rows stay in the folder, and are read when they are needed."""
        guard = cls.__new__(cls)
        guard._keeper = Keeper.load(Path(folder), model, fit_params)
        return guard

    def save(self, folder: str | PathLike) -> None:
        """A crash leaves the guard as it was, or as it is. A folder that has moved on is refused."""
        self._keeper.save(Path(folder))

    def start(
        self,
        X: Any,
        y: Any,
        *,
        reporters: Any = None,
        times: Any = None,
        groups: Any = None,
        ids: Any = None,
        keep: Collection[Hashable] = (),
    ) -> Batch:
        """Take the history. It is scanned, and what looks poisoned is held. The arguments are `admit`'s."""
        data = with_guessed_roles(Dataset.of(X, y, reporters=reporters, times=times, groups=groups), keep)
        data.check_features()
        return self._batch(self._keeper.take(data, Layout.of(data, X, y), ids, is_history=True))

    def admit(
        self,
        X: Any,
        y: Any,
        *,
        reporters: Any = None,
        times: Any = None,
        groups: Any = None,
        ids: Any = None,
        keep: Collection[Hashable] = (),
    ) -> Batch:
        """Accept or hold each new row, and judge those of the last two batches afresh.

        Parameters
        ----------
        reporters, times, groups, keep : as in `scan`
        ids : a value per row, optional
            With them, the batch may repeat earlier rows, and one whose label has changed counts as new.
            Without them every row is new, unless the very same batch was admitted before.
        """
        if X is not None and hasattr(y, "__len__") and len(y) == 0 == np.shape(X)[0]:
            return self._batch(np.zeros(0, np.intp))
        data = Dataset.of(X, y, reporters=reporters, times=times, groups=groups)
        known = self._keeper.step.layout.features
        features = [name for name in getattr(data.X, "columns", []) if name in known]
        data = with_guessed_roles(data, [*features, *as_list(keep)])
        return self._batch(self._keeper.take(data, Layout.of(data, X, y), ids, is_history=False))

    def ask(self, n: int = 10) -> Positions:
        """Up to `n` rows to re-check, by their positions in the order of arrival, the history first."""
        return self._keeper.ask(check_count("n", n, 0))

    def tell(self, rows: Any, labels: Any, *, again: bool = False) -> None:
        """Record the right labels of these rows, as `Review.tell` does. Only this ever changes a label."""
        state, ledger, rows = self._keeper.state, self._keeper.ledger, as_list(rows)
        keys = {row: int(ledger.key[row]) for row in checked_rows(rows, len(ledger)).tolist()}
        known = Answers({row: tuple(state.answers[key]) for row, key in keys.items() if key in state.answers})
        told = with_answers(known, rows, labels, len(ledger), state.code_of, again=again)
        self._keeper.record({keys[row]: list(codes) for row, codes in told.opinions.items()})

    def block(self, reporters: Any) -> None:
        """Hold every row of these reporters, past and future, but for those with an answer."""
        self._keeper.decide(as_list(reporters), "blocked")

    def clear(self, reporters: Any) -> None:
        """Never hold a row for being from these reporters. Their rows are still judged like any other."""
        self._keeper.decide(as_list(reporters), "cleared")

    def undo(self) -> None:
        """Take back the last batch. Its answers count again if its rows return."""
        self._keeper.undo()

    def training_set(self, version: int | None = None) -> tuple[Any, Any]:
        """X and y of the rows that are not held, in the caller's types. `version` gives an earlier one."""
        step, ledger = self._keeper.at(version)
        if not len(rows := training_rows(step, ledger)):
            raise InputError("Every row is held, so there is nothing to train on.")
        data, codes = ledger.read(rows), training_codes(step, ledger, rows)
        y, is_changed = data.y, codes != ledger.code[rows]
        for code in np.unique(codes[is_changed]):
            label = self._keeper.state.classes[code]
            if y.dtype == "category" and label not in y.cat.categories:
                y = y.cat.add_categories([label])
            y = y.mask(is_changed & (codes == code), label)
        return step.layout.as_given(data.X, y)

    def training_rows(self, version: int | None = None) -> Positions:
        """The positions of the training set's rows, by which to find their weights."""
        return training_rows(*self._keeper.at(version))

    def rows(self, positions: Any) -> tuple[Any, Any]:
        """X and y of the rows at these positions, as they were given."""
        ledger = self._keeper.ledger
        distinct, order = np.unique(checked_rows(positions, len(ledger)), return_inverse=True)
        data = ledger.read(distinct if len(distinct) else np.zeros(1, np.intp)).take(order)
        return ledger.layout.as_given(data.X, data.y)

    @property
    def held(self) -> Positions:
        """The positions of all the rows that are held."""
        return held_rows(*self._keeper.at(None))

    @property
    def incidents(self) -> list[Incident]:
        return list(self._keeper.step.incidents)

    @property
    def reporters(self) -> pd.DataFrame:
        """A line for each reporter who is or was accused, or whom you have blocked or cleared."""
        return reporters_of(self._keeper)

    @property
    def trend(self) -> pd.DataFrame:
        """A line for each batch: its rows, those still held, its reporters and the model's score on it."""
        return trend_of(self._keeper)

    @property
    def versions(self) -> pd.DataFrame:
        """A line for each training set so far: what led to it, its last batch and its rows."""
        lines = pd.DataFrame(map(vars, self._keeper.state.versions), columns=["action", "batch", "rows"])
        return lines.rename_axis("version")

    def _batch(self, positions: Positions) -> Batch:
        keeper = self._keeper
        return Batch(
            number=keeper.step.batch,
            held=np.isin(positions, keeper.step.held),
            positions=positions,
            incident=bool(new_incidents(keeper)),
            incidents=[incident for incident in self.incidents if incident.status != "honest"],
            accused=[each.reporter for each in keeper.standings.values() if each.status == "accused"],
            summary=summary_of(keeper),
        )
