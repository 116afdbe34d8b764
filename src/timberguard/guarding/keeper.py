"""Every change to a guard's state. Each is worked out in full first, so an error changes nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from timberguard.data import Dataset
from timberguard.data.hashing import id_hashes
from timberguard.errors import InputError, check_count
from timberguard.geometry.one_thread import one_thread
from timberguard.guarding.judging.batch import judged
from timberguard.guarding.judging.questions import questions
from timberguard.guarding.judging.sample import Sample
from timberguard.guarding.judging.settling import settled
from timberguard.guarding.state.files import Files
from timberguard.guarding.state.intake import arrival_of, take_in
from timberguard.guarding.state.layout import Layout
from timberguard.guarding.state.ledger import Ledger, Positions
from timberguard.guarding.state.records import Standing, Step, verdicts_on
from timberguard.guarding.state.store import State
from timberguard.models.fitting import check_model, unfitted
from timberguard.storage import plain

CELLS = "-cells"
"""Ends the name of a part's twin, which holds the same rows with all the columns of their file."""


class Keeper:
    """What `Guard` and the command share. It takes rows that are already checked."""

    def __init__(self, model: Any, fit_params: Mapping[str, Any] | None, seed: int) -> None:
        self._model, self._fit_params = unfitted(model), dict(fit_params or {})
        self.state, self._files = State(seed), Files()
        self._now: tuple[Step, Ledger] | None = None
        self._sample: Sample | None = None

    @classmethod
    def load(cls, folder: Path, model: Any, fit_params: Mapping[str, Any] | None) -> Self:
        keeper = cls(model, fit_params, 0)
        keeper.state, keeper._files = State.load(folder), Files(folder.absolute())
        keeper._now = keeper.at(len(keeper.state.versions) - 1)
        return keeper

    def save(self, folder: Path) -> None:
        self.at(None)
        self.state.save(folder, self._files)
        self._files.now_in(folder.absolute())

    @property
    def is_started(self) -> bool:
        return self._now is not None

    @property
    def step(self) -> Step:
        return self.at(None)[0]

    @property
    def ledger(self) -> Ledger:
        return self.at(None)[1]

    @property
    def standings(self) -> dict[int, Standing]:
        """The user's word on a reporter comes before the guard's."""
        return self.step.standings | self.state.decisions

    def at(self, version: int | None) -> tuple[Step, Ledger]:
        """None stands for now."""
        if version is None:
            if self._now is None:
                raise InputError("The guard has no history yet. Call start first.")
            return self._now
        if check_count("version", version, 0) >= len(self.state.versions):
            raise InputError(f"There is no version {version}. The last is {len(self.state.versions) - 1}.")
        step = self.state.step(version, self._files)
        return step, Ledger(self._files, step.parts, step.layout)

    def take(
        self,
        data: Dataset,
        layout: Layout,
        ids: Any,
        *,
        is_history: bool,
        cells: pa.Table | None = None,
        reading: dict[str, Any] | None = None,
    ) -> Positions:
        """Store and judge the rows that are new, and give each row's position. A file has `cells`."""
        is_first = is_history and not self.is_started
        if is_first:
            check_model(self._model, replace(data, fit_params=self._fit_params))
            step, ledger = Step(layout, verdicts=verdicts_on([])), Ledger(self._files, [], layout)
        else:
            step, ledger = self.at(None)
        if self.state.reading and cells is None:
            raise InputError(
                "This guard writes a training table, so its batches must come through the command."
            )
        layout, state = step.layout.joined(layout), self.state.with_classes(data.classes)
        codes = state.codes_of(data.classes)[data.codes]
        intake = take_in(ledger, step, data, layout, codes, ids, may_overlap=cells is not None)
        if intake.entries.empty:
            return intake.positions
        if is_history and not is_first:
            raise InputError(
                "This guard has its history. Admit these rows as a batch, or start another guard."
            )

        entries, part = intake.entries, f"rows-{len(state.versions):05}"
        table = layout.to_arrow(data if len(entries) == len(data) else data.take(entries.index))
        for name, column in entries.items():
            table = table.append_column(name, pa.array(column))
        added = {part: table} | (
            {} if cells is None else {part + CELLS: cells.take(entries.index.to_numpy())}
        )
        for name, content in added.items():
            self._files.add(name, content)

        step = replace(
            step,
            layout=layout,
            parts=[*step.parts, part],
            arrivals=[*step.arrivals, arrival_of(intake, ledger)],
        )
        state, ledger = replace(state, reading=reading or {}), Ledger(self._files, step.parts, layout)
        with one_thread():
            step, sample = judged(step, ledger, state, self._model, self._fit_params)
        self._commit(state, step, ledger, sample, "history" if is_first else "batch", list(added))
        return intake.positions

    def ask(self, count: int) -> Positions:
        with one_thread():
            return questions(count, self.step, self.ledger, self._examined(), self.state)

    def record(self, answers: dict[int, list[int]]) -> None:
        """Replace what was said of the rows with these keys."""
        if (joined := self.state.answers | answers) != self.state.answers:
            self._settle(replace(self.state, answers=joined), self.at(None), self._examined(), "answers")

    def decide(self, reporters: list[Any], status: Literal["blocked", "cleared"]) -> None:
        names = np.array(reporters, object)
        if pd.isna(names).any():
            raise InputError("A reporter's id cannot be missing.")
        keys = id_hashes(names).tolist()
        decisions = {key: Standing(plain(name), status) for key, name in zip(keys, names, strict=True)}
        if (joined := self.state.decisions | decisions) != self.state.decisions:
            self._settle(replace(self.state, decisions=joined), self.at(None), self._examined(), status)

    def undo(self) -> None:
        if self.step.batch == 0:
            raise InputError("There is no batch to take back, only the history.")
        before = [
            number for number, each in enumerate(self.state.versions) if each.batch == self.step.batch - 1
        ]
        earlier = self.at(before[-1])
        self._settle(self.state, earlier, self._sample_of(*earlier), "undo")

    def _settle(self, state: State, at: tuple[Step, Ledger], sample: Sample, action: str) -> None:
        with one_thread():
            self._commit(state, settled(*at, sample, state), at[1], sample, action)

    def _examined(self) -> Sample:
        self._sample = self._sample or self._sample_of(*self.at(None))
        return self._sample

    def _sample_of(self, step: Step, ledger: Ledger) -> Sample:
        positions = step.verdicts.index[step.verdicts["examined"]].to_numpy()
        return Sample(ledger, positions, self.state, self._fit_params)

    def _commit(
        self, state: State, step: Step, ledger: Ledger, sample: Sample, action: str, added: Sequence[str] = ()
    ) -> None:
        size = len(ledger) - len(np.union1d(step.held, ledger.superseded(step.held)))
        self.state = state.with_step(step, action, size, list(added), self._files)
        self._now, self._sample = (step, ledger), sample
