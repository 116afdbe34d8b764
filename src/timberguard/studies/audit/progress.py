"""One measure of progress over the many runs of cells that an audit makes."""

from collections import deque

from timberguard.runner import Progress

_STEPS = 1000


class OverallProgress:
    """A runner's callback that weighs each run by its estimated cost."""

    def __init__(self, seconds: float, report: Progress | None) -> None:
        self._seconds, self._report = seconds, report
        self._done = 0.0
        self._coming: deque[float] = deque()

    def expect(self, *costs: float) -> None:
        """Announce the next runs. Any that were announced before and never came count as done."""
        self._done += sum(self._coming)
        self._coming = deque(costs)

    def __call__(self, done: int, total: int) -> None:
        if self._coming and done == total:
            self._done += self._coming.popleft()
        under_way = self._coming[0] * done / total if self._coming and done < total else 0
        self._show(min(_STEPS - 1, int(_STEPS * (self._done + under_way) / self._seconds)))

    def finish(self) -> None:
        self._show(_STEPS)

    def _show(self, step: int) -> None:
        if self._report is not None:
            self._report(step, _STEPS)
