"""A person re-checks a few labels, and the scan learns from each answer."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd

from timberguard.data import Dataset
from timberguard.data.annotators import labelled_rows
from timberguard.errors import InputError
from timberguard.geometry.one_thread import one_thread
from timberguard.labels.answers.coding import (
    CANNOT_TELL,
    Answers,
    answers_of,
    as_reviewed,
    checked_rows,
    with_answers,
)
from timberguard.labels.answers.covariance import Rows
from timberguard.labels.answers.model import AnswerModel
from timberguard.labels.scan.result import ScanResult
from timberguard.labels.scan.scanner import Scanner
from timberguard.models.seeds import resolve_seed
from timberguard.reviewing.bound import Draw, RandomChecks, sample_of
from timberguard.reviewing.effect import predictions_on_checked
from timberguard.threat import budget_in_rows

_RANDOM_EVERY = 5
"""Random rows find the regions that look honest, and give the bound."""
_MOST_AIMED = 1_000
_RECENT_ANSWERS = 30
_SETTLED = 0.05
"""The share of the repair that the recent answers may have changed, if the review is to count as done."""


class Review:
    """Chooses the labels to re-check, and repairs the table from the answers.

    It takes the arguments of `scan`, and two more.

    Parameters
    ----------
    first : positions, optional
        Rows to ask about before any other, such as those that `trace` blames.
    draws : optional
        To resume a review of the same table, pass its `draws`, its `reviewed` and its `seed` (as
        `random_state`). If the table has changed, leave `draws` out: only the bound starts afresh.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        source: Any = None,
        target: Any = None,
        *,
        reviewed: Any = None,
        reporters: Any = None,
        times: Any = None,
        groups: Any = None,
        trusted: tuple[Any, Any] | None = None,
        probabilities: Any = None,
        keep: Collection[Hashable] = (),
        first: Iterable[int] = (),
        draws: Iterable[tuple[int, int]] = (),
        random_state: Any = None,
        progress: Any = None,
    ) -> None:
        data = labelled_rows(X, y, keep, groups=groups, times=times, reporters=reporters)
        seed = resolve_seed(random_state)
        known = {"trusted": trusted, "probabilities": probabilities}
        self._open(
            data, reviewed, first, draws, source=source, target=target, seed=seed, progress=progress, **known
        )

    @classmethod
    def of(
        cls, data: Dataset, *, reviewed: Any = None, first: Any = (), draws: Any = (), **settings: Any
    ) -> Self:
        """A review of rows that are already checked. The settings are those of `Scanner`."""
        review = cls.__new__(cls)
        review._open(data, reviewed, first, draws, **settings)
        return review

    def _open(self, data: Dataset, reviewed: Any, first: Any, draws: Any, **settings: Any) -> None:
        self._answers, self._first = answers_of(reviewed, data), checked_rows(first, len(data))
        self._draws = _checked_draws(draws, list(self._answers), len(data))
        self._scanner = Scanner(data, **settings)
        self._repairs: dict[int, Rows] = {}

    @property
    def seed(self) -> int:
        return self._scanner.seed

    @property
    def reviewed(self) -> dict[int, Any]:
        """The answers by position, in the order told. None stands for "cannot tell".

        A row with second opinions has a list of all that was said.
        """
        names = dict(enumerate(self._scanner.data.classes.tolist()))
        return as_reviewed({row: list(map(names.get, said)) for row, said in self._answers.opinions.items()})

    @property
    def error_rate(self) -> float:
        """The estimated share of answers that are wrong."""
        return self._answer_model.error_rate

    @property
    def draws(self) -> list[Draw]:
        """The rows that were drawn at random, in order."""
        return list(self._draws)

    def ask(self, n: int = 10, *, at_random: bool = False) -> Rows:
        """The positions of `n` rows to re-check, or of all that have no answer if there are fewer.

        A fifth are drawn at random; with `at_random` all are, which tightens the bound fastest.
        """
        _check_count(n)
        told = len(self._answers)
        n_random = (
            n if at_random else max((told + n) // _RANDOM_EVERY - told // _RANDOM_EVERY, n - _MOST_AIMED)
        )
        drawn = self._draw(n_random)
        named = pd.unique(self._without(np.append(self._first, self._unchecked_regions()), ()))
        asked = pd.unique(np.append(named[: n - len(drawn)], drawn))
        if len(asked) == n:
            return asked
        rng, free = np.random.default_rng([self.seed, told]), self._without(self._order, asked)
        if self._scanner.labels.items.are_votes:
            return np.append(asked, self._unsettled_items(free, asked)[: n - len(asked)])
        with one_thread():
            aimed = self._answer_model.questions(n - len(asked), asked[:_MOST_AIMED], free, rng)
        return np.append(asked, aimed)

    def ask_again(self, n: int = 10) -> Rows:
        """Up to `n` answered rows for a second opinion: first those in doubt that would move many others.

        Put them to another person, and tell what they say with `again=True`. A row is settled once two agree.
        """
        _check_count(n)
        unsettled = [row for row, said in self._answers.opinions.items() if len(set(said)) == len(said)]
        rows = self._order[np.isin(self._order, unsettled)]
        rng = np.random.default_rng([self.seed, len(self._answers)])
        with one_thread():
            return self._answer_model.second_questions(n, rows, self._without(self._order, ()), rng)

    def tell(self, rows: Any, labels: Any, *, again: bool = False) -> None:
        """Record the right labels of these rows, asked for or not. None stands for "cannot tell".

        With `again` they are second opinions. A row's first answer stands until they outvote it.
        """
        data = self._scanner.data
        self._answers = with_answers(self._answers, rows, labels, len(data), data.labels.code_of, again=again)
        for name in ("_answer_model", "result"):
            vars(self).pop(name, None)

    @cached_property
    def result(self) -> ScanResult:
        return self._scanner.result(self._answers, self._scanner.posterior(self._answers, self._answer_model))

    @property
    def suspects(self) -> pd.DataFrame:
        """The table of `scan`, given the answers."""
        return self.result.table()

    def effect_on(self, model: Any, *, fit_params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """What your model says of each checked row, when it is fitted `before` and `after` the repair.

        Neither fit sees the row, and the repair does not see its `answer`. Most checked rows were chosen as
        suspects, so only those marked `at_random` stand for the table. It takes ten fits.
        """
        data = replace(self._scanner.data, fit_params=fit_params or {})
        table = predictions_on_checked(model, data, self._scanner, self._answers)
        table["at_random"] = table.index.isin([draw.row for draw in self._draws])
        return table.set_axis(data.index[table.index])

    @property
    def done(self) -> bool:
        """Whether more answers are unlikely to help: the last 30 hardly changed the repair."""
        told, codes = len(self._answers), self._scanner.data.codes
        if told == len(codes):
            return True
        if sum(code != CANNOT_TELL for code in self._answers.values()) < 2 * _RECENT_ANSWERS:
            return False
        return self._recent_changes() <= _SETTLED * np.sum(self._labels_after(told) != codes)

    @property
    def advice(self) -> str:
        if len(self._answers) == len(self._scanner.data):
            return "Every row has an answer."
        if self.done:
            return "More answers are unlikely to change the repair. Random checks still tighten the bound."
        if len(self._answers) <= 2 * _RECENT_ANSWERS:
            return "Go on: there are too few answers to tell whether more will help."
        return f"Go on: the last {_RECENT_ANSWERS} answers changed {self._recent_changes():,} labels."

    def bound(self, confidence: float = 0.95) -> int:
        """At most this many labels are still wrong after the repair, whatever the attack.

        It holds at this confidence however often you look, if the answers that stand are right and the
        attacker did not know the seed. Rows on which the reviewer could not tell count as wrong.
        """
        return self._sample(confidence).bound(confidence)

    def checks_needed(self, wrong: float, confidence: float = 0.95) -> int:
        """The further random checks that bring the bound down to `wrong`, if they find no error.

        `wrong` is a number of rows (int) or a share of them (float).
        """
        sample, rows = self._sample(confidence), budget_in_rows(wrong, len(self._scanner.data))
        if rows < sample.cannot_tell:
            raise InputError(f"No bound can be below {sample.cannot_tell:,}, the rows marked 'cannot tell'.")
        return sample.checks_needed(rows, confidence)

    @cached_property
    def _answer_model(self) -> AnswerModel:
        return self._scanner.answer_model(self._answers)

    @cached_property
    def _order(self) -> Rows:
        """The rows in an order that does not depend on the table's."""
        return np.lexsort((self._scanner.labels.codes, self._scanner.labels.point))

    def _without(self, rows: Rows, others: Any) -> Rows:
        return rows[~np.isin(rows, [*self._answers, *others])]

    def _draw(self, count: int) -> Rows:
        """Draws that are still open come first, as the bound counts none that follows an open one."""
        waiting = [draw.row for draw in self._draws if draw.row not in self._answers]
        if len(waiting) < count:
            pool = self._without(self._order, waiting)
            rng = np.random.default_rng([self.seed, len(self._answers), len(self._draws), 1])
            new = rng.choice(pool, min(count - len(waiting), len(pool)), replace=False).tolist()
            self._draws += [Draw(row, len(self._answers)) for row in new]
            waiting += new
        return np.array(waiting[:count], np.intp)

    def _unsettled_items(self, free: Rows, asked: Rows) -> Rows:
        """The free votes: first one for each item without an answer, the least certain item first."""
        item = self.result.item
        rows = free[np.argsort(self.result.confidence[free], kind="stable")]
        is_spare = pd.Index(item[rows]).duplicated() | np.isin(item[rows], item[[*self._answers, *asked]])
        return rows[np.argsort(is_spare, kind="stable")]

    def _unchecked_regions(self) -> Rows:
        """The top suspect of each kind of evidence, if none of its suspects has an answer."""
        rows = []
        for found in self._scanner.evidence:
            top = self._order[found.risk[self._order].argmax()]
            if found.found and not (found.risk[list(self._answers)] > found.risk[top] / 2).any():
                rows.append(top)
        return np.array(rows, np.intp)

    def _labels_after(self, count: int) -> Rows:
        """The repair from the first answers alone, as the bound's bets may use nothing that came later."""
        if count not in self._repairs:
            self._repairs[count] = self._repair(self._answers.first(count))
        return self._repairs[count]

    def _repair(self, answers: Answers) -> Rows:
        is_current = answers.opinions == self._answers.opinions
        posterior = self._scanner.posterior(answers, self._answer_model if is_current else None)
        return self._scanner.repaired_codes(answers, posterior).astype(np.uint8)

    def _recent_changes(self) -> int:
        told = len(self._answers)
        return int(np.sum(self._labels_after(told) != self._labels_after(told - _RECENT_ANSWERS)))

    def _sample(self, confidence: float) -> RandomChecks:
        if not (isinstance(confidence, Real) and 0 < confidence < 1):
            raise InputError(f"The confidence must lie between 0 and 1, such as 0.95, not {confidence!r}.")
        return sample_of(self._draws, self._answers, self._labels_after, self._repair(self._answers))


def _check_count(n: Any) -> None:
    if not isinstance(n, Integral) or n < 0:
        raise InputError(f"Ask for a whole number of rows, not {n!r}.")


def _checked_draws(draws: Any, answered: list[int], n_rows: int) -> list[Draw]:
    checked = [Draw(int(row), int(after)) for row, after in draws]
    rows = checked_rows([draw.row for draw in checked], n_rows)
    turns = {row: at for at, row in enumerate(answered)}
    fits = all(0 <= after <= turns.get(row, len(answered)) for row, after in checked)
    if not fits or len(set(rows)) < len(rows):
        raise InputError("draws does not fit reviewed. Pass both as the review gave them, in their order.")
    return checked
