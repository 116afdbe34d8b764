"""`Guard`: what the user calls."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from timberguard.data import Dataset
from timberguard.data.guessing import with_guessed_roles
from timberguard.data.hashing import id_hashes
from timberguard.errors import InputError, check_count, unknown
from timberguard.geometry.one_thread import one_thread
from timberguard.guarding.judging.batch import judged
from timberguard.guarding.judging.questions import questions
from timberguard.guarding.judging.sample import Sample
from timberguard.guarding.judging.settling import settled
from timberguard.guarding.state.files import Files
from timberguard.guarding.state.intake import Intake, take_in
from timberguard.guarding.state.layout import Layout
from timberguard.guarding.state.ledger import NOBODY, Ledger, Positions, among
from timberguard.guarding.state.records import NO_ANSWER, Arrival, Incident, Standing, Step, verdicts_on
from timberguard.guarding.state.store import State
from timberguard.guarding.wording import summary_of
from timberguard.labels.answers.coding import Answers, as_list, checked_rows, with_answers
from timberguard.models.fitting import check_model, unfitted
from timberguard.models.seeds import resolve_seed
from timberguard.storage import plain

CELLS = "-cells"
"""Ends the name of a part's twin, which holds the same rows as the command's file had them."""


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
        self._model, self._fit_params = unfitted(model), dict(fit_params or {})
        self.state, self._files = State(resolve_seed(random_state)), Files()
        self._now: tuple[Step, Ledger] | None = None
        self._sample: Sample | None = None

    @classmethod
    def load(cls, folder: str | PathLike, model: Any, *, fit_params: Mapping[str, Any] | None = None) -> Self:
        """The rows stay in the folder, and are read when they are needed."""
        guard = cls(model, fit_params=fit_params)
        guard.state, guard._files = State.load(Path(folder)), Files(Path(folder).absolute())
        guard._now = guard._at(len(guard.state.versions) - 1)
        return guard

    def save(self, folder: str | PathLike) -> None:
        """A crash leaves the guard as it was, or as it is. A folder that has moved on is refused."""
        self._at(None)
        self.state.save(Path(folder), self._files)
        self._files.now_in(Path(folder).absolute())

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
        return self.take(data, Layout.of(data, X, y), ids, is_history=True)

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
        layout = self.step.layout
        data = Dataset.of(X, y, reporters=reporters, times=times, groups=groups)
        features = [
            name
            for name in layout.names
            if name not in layout.left_out and name in getattr(data.X, "columns", ())
        ]
        data = with_guessed_roles(data, [*features, *as_list(keep)])
        return self.take(data, Layout.of(data, X, y), ids)

    def take(
        self,
        data: Dataset,
        layout: Layout,
        ids: Any,
        *,
        is_history: bool = False,
        cells: pa.Table | None = None,
    ) -> Batch:
        """`start` or `admit`, for checked rows. With `cells` they are a file's, and may overlap the last."""
        if is_history and self._now is None:
            data.check_features()
            check_model(self._model, replace(data, fit_params=self._fit_params))
            step, ledger = Step(layout, verdicts=verdicts_on([])), Ledger(self._files, [], layout)
        else:
            step, ledger = self.step, self.ledger
        layout, state = step.layout.joined(layout), self._with_classes(data)
        codes = state.codes_of(data.classes)[data.codes]
        intake = take_in(ledger, step, data, layout, codes, ids, may_overlap=cells is not None)
        if len(intake.entries):
            if is_history and self._now is not None:
                raise InputError("This guard has its history. Admit these rows, or start another guard.")
            self._add(step, ledger, state, data, layout, intake, cells)
        return self._batch(intake.positions)

    def ask(self, n: int = 10) -> Positions:
        """Up to `n` rows to re-check, by their positions in the order of arrival, the history first."""
        with one_thread():
            return questions(check_count("n", n, 0), self.step, self.ledger, self._examined(), self.state)

    def tell(self, rows: Any, labels: Any, *, again: bool = False) -> None:
        """Record the right labels of these rows, as `Review.tell` does. Only this ever changes a label."""
        keys, classes = list(self.state.answers), self.state.classes
        positions = self.ledger.latest(np.array(keys, np.int64)).tolist()
        known = {
            row: tuple(self.state.answers[key]) for row, key in zip(positions, keys, strict=True) if row >= 0
        }

        def code_of(label: Any) -> int:
            if np.ndim(label) != 0 or label not in classes:
                raise unknown("class", label, map(repr, classes))
            return classes.index(label)

        told = with_answers(Answers(known), rows, labels, len(self.ledger), code_of, again=again).opinions
        self.record(
            {int(self.ledger.key[row]): list(codes) for row, codes in told.items() if known.get(row) != codes}
        )

    def record(self, answers: dict[int, list[int]]) -> None:
        """Replace what was said of the rows with these keys."""
        if (joined := self.state.answers | answers) != self.state.answers:
            self._settle(replace(self.state, answers=joined), "answers")

    def block(self, reporters: Any) -> None:
        """Hold every row of these reporters, past and future, but for those with an answer."""
        self._decide(reporters, "blocked")

    def clear(self, reporters: Any) -> None:
        """Never hold a row for being from these reporters. Their rows are still judged like any other."""
        self._decide(reporters, "cleared")

    def undo(self) -> None:
        """Take back the last batch. Its answers count again if its rows return."""
        if self.step.batch == 0:
            raise InputError("There is no batch to take back, only the history.")
        versions = self.state.versions
        version = max(at for at, each in enumerate(versions) if each.batch == self.step.batch - 1)
        step, ledger = self._at(version)
        sample = self._sample_of(step, ledger)
        with one_thread():
            self._commit(self.state, settled(step, ledger, sample, self.state), ledger, sample, "undo")

    def training_set(self, version: int | None = None) -> tuple[Any, Any]:
        """X and y of all the rows that are not held, in the caller's types. `version` gives an earlier one."""
        step, ledger = self._at(version)
        rows = _training_rows(step, ledger)
        if not len(rows):
            raise InputError("Every row is held, so there is nothing to train on.")
        data = ledger.read(rows)
        y, answers = data.y, step.verdicts["answer"].reindex(rows, fill_value=NO_ANSWER).to_numpy()
        for code in np.unique(answers[answers != NO_ANSWER]):
            if isinstance(y.dtype, pd.CategoricalDtype) and self.state.classes[code] not in y.cat.categories:
                y = y.cat.add_categories([self.state.classes[code]])
            y = y.mask(answers == code, self.state.classes[code])
        return step.layout.as_given(data.X, y)

    def training_rows(self, version: int | None = None) -> Positions:
        """The positions of the training set's rows, by which to find their weights."""
        return _training_rows(*self._at(version))

    def training_cells(self, version: int | None = None) -> Iterator[tuple[pa.Table, np.ndarray]]:
        """The training set as its files had it, in chunks. Each comes with its relabelled rows' codes."""
        step, ledger = self._at(version)
        rows, done = ledger.in_stored_order(_training_rows(step, ledger)), 0
        answers = step.verdicts["answer"]
        changed = answers[(answers != NO_ANSWER) & (answers != ledger.code[answers.index])]
        for _, chunk in ledger.chunks(rows, CELLS):
            yield chunk, changed.reindex(rows[done : done + len(chunk)], fill_value=NO_ANSWER).to_numpy()
            done += len(chunk)

    def rows(self, positions: Any) -> tuple[Any, Any]:
        """X and y of the rows at these positions, as they were given."""
        distinct, order = np.unique(checked_rows(positions, len(self.ledger)), return_inverse=True)
        if not len(distinct):
            raise InputError("Name at least one row.")
        data = self.ledger.read(distinct).take(order)
        return self.step.layout.as_given(data.X, data.y)

    @property
    def held(self) -> Positions:
        """The positions of all the rows that are held."""
        return np.setdiff1d(self.step.held, self.ledger.superseded(self.step.held))

    @property
    def incidents(self) -> list[Incident]:
        return list(self.step.incidents)

    @property
    def reporters(self) -> pd.DataFrame:
        """A line for each reporter who is or was accused, or whom you have blocked or cleared."""
        standings = self.step.standings | self.state.decisions
        theirs = self.ledger.reporter[among(self.ledger.reporter, list(standings))]
        lines = pd.DataFrame(
            map(vars, standings.values()), list(standings), ["reporter", "status", "incident"]
        )
        for name, hashes in ("rows", theirs), ("held", self.ledger.reporter[self.held]):
            lines[name] = pd.Series(hashes).value_counts().reindex(lines.index, fill_value=0)
        return lines.set_index("reporter")

    @property
    def versions(self) -> pd.DataFrame:
        """A line for each training set so far: what led to it, its last batch and its rows."""
        lines = pd.DataFrame(map(vars, self.state.versions), columns=["action", "batch", "rows"])
        return lines.rename_axis("version")

    @property
    def step(self) -> Step:
        return self._at(None)[0]

    @property
    def ledger(self) -> Ledger:
        return self._at(None)[1]

    def _at(self, version: int | None) -> tuple[Step, Ledger]:
        if version is None:
            if self._now is None:
                raise InputError("The guard has no history yet. Call start first.")
            return self._now
        if check_count("version", version, 0) >= len(self.state.versions):
            raise InputError(f"There is no version {version}. The last is {len(self.state.versions) - 1}.")
        step = self.state.step(version, self._files)
        return step, Ledger(self._files, step.parts, step.layout)

    def _with_classes(self, data: Dataset) -> State:
        known, labels = self.state.classes, data.classes.tolist()
        if plain(labels) != labels:
            raise InputError("A guard takes labels that are texts, numbers or booleans.")
        new = [label for label in labels if label not in known]
        is_foreign = len(new) == len(labels) > 1 or isinstance(labels[0], str) != isinstance(
            (known or labels)[0], str
        )
        if known and is_foreign:
            raise InputError(
                f"The batch has the label {new[0]!r}, and the guard's classes are {known!r:.200}."
            )
        return replace(self.state, classes=known + new)

    def _add(
        self,
        step: Step,
        ledger: Ledger,
        state: State,
        data: Dataset,
        layout: Layout,
        intake: Intake,
        cells: Any,
    ) -> None:
        entries, part = intake.entries, f"rows-{len(state.versions):05}"
        table = layout.to_arrow(data if len(entries) == len(data) else data.take(entries.index))
        for name, column in entries.items():
            table = table.append_column(name, pa.array(column))
        self._files.add(part, table)
        if cells is not None:
            self._files.add(part + CELLS, cells.take(entries.index.to_numpy()))

        new = entries[entries["position"] >= len(ledger)]
        reporters = np.setdiff1d(new["reporter"], [NOBODY])
        returning = len(np.unique(ledger.reporter[among(ledger.reporter, reporters)]))
        counts = len(new), int(new["is_revision"].sum()), len(reporters), len(reporters) - returning
        arrivals = [*step.arrivals, Arrival(intake.digest, len(ledger), *counts)]
        step = replace(step, layout=layout, parts=[*step.parts, part], arrivals=arrivals)
        ledger = Ledger(self._files, step.parts, layout)
        with one_thread():
            step, sample = judged(step, ledger, state, self._model, self._fit_params)
        added = [part] if cells is None else [part, part + CELLS]
        self._commit(state, step, ledger, sample, "batch" if step.batch else "history", added)

    def _decide(self, reporters: Any, status: Literal["blocked", "cleared"]) -> None:
        names = as_list(reporters)
        if pd.isna(np.array(names, object)).any():
            raise InputError("A reporter's id cannot be missing.")
        keys = id_hashes(np.array(names, object)).tolist()
        decisions = {key: Standing(plain(name), status) for key, name in zip(keys, names, strict=True)}
        if (joined := self.state.decisions | decisions) != self.state.decisions:
            self._settle(replace(self.state, decisions=joined), status)

    def _settle(self, state: State, action: str) -> None:
        sample = self._examined()
        with one_thread():
            self._commit(state, settled(self.step, self.ledger, sample, state), self.ledger, sample, action)

    def _examined(self) -> Sample:
        self._sample = self._sample or self._sample_of(self.step, self.ledger)
        return self._sample

    def _sample_of(self, step: Step, ledger: Ledger) -> Sample:
        positions = step.verdicts.index[step.verdicts["examined"]].to_numpy()
        return Sample(ledger, positions, self.state, self._fit_params)

    def _commit(
        self,
        state: State,
        step: Step,
        ledger: Ledger,
        sample: Sample,
        action: str,
        added: Collection[str] = (),
    ) -> None:
        """Nothing changes before this, so an error leaves the guard as it was."""
        size = len(ledger) - len(np.union1d(step.held, ledger.superseded(step.held)))
        self.state = state.with_step(step, action, size, list(added), self._files)
        self._now, self._sample = (step, ledger), sample

    def _batch(self, positions: Positions) -> Batch:
        step, standings = self.step, self.step.standings | self.state.decisions
        return Batch(
            number=step.batch,
            held=np.isin(positions, step.held),
            positions=positions,
            incident=any(each.opened == step.batch and each.needs_answers for each in step.incidents),
            incidents=[each for each in step.incidents if each.status != "honest"],
            accused=[each.reporter for each in standings.values() if each.status == "accused"],
            summary=summary_of(step, self.ledger, self.held, self.state),
        )


def _training_rows(step: Step, ledger: Ledger) -> Positions:
    return np.delete(np.arange(len(ledger)), np.append(step.held, ledger.superseded(step.held)))
