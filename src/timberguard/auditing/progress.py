"""One measure of progress over the many runs of cells that an audit or a comparison makes."""

from timberguard.runner import Progress

_STEPS = 1000


class OverallProgress:
    """A runner's callback that weighs each stage by its estimated cost."""

    def __init__(self, stages: dict[str, float], report: Progress | None) -> None:
        self._stages, self._report = stages, report
        self._begun = self._left = self._share = 0.0

    def begin(self, stage: str, runs: int = 1) -> None:
        """Of a stage that takes about so many runs, each covers that share of what is left."""
        self._begun += self._stages[stage]
        self._left, self._share = self._stages[stage], 1 / runs

    def __call__(self, done: int, total: int) -> None:
        left = self._left * (1 - self._share * done / total) if total else self._left
        if done == total:
            self._left = left
        self._show(min(_STEPS - 1, int(_STEPS * (self._begun - left) / sum(self._stages.values()))))

    def finish(self) -> None:
        self._show(_STEPS)

    def _show(self, step: int) -> None:
        if self._report is not None:
            self._report(step, _STEPS)
