"""From the options that attack, defend, certify and audit share to the one experiment behind them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from timberguard.cli.inputs import load_pair, load_table
from timberguard.cli.models import fit_arguments, import_object, load_model
from timberguard.cli.options import ExperimentOptions, ThreatOptions
from timberguard.cli.terminal import say
from timberguard.errors import InputError, unknown
from timberguard.evaluation.experiment import Experiment
from timberguard.readers import Table
from timberguard.scoring.metrics import metric_named
from timberguard.threat import Threat


@dataclass(frozen=True)
class Loaded:
    """The file as read, and the experiment on it."""

    table: Table
    experiment: Experiment
    options: ExperimentOptions
    splitter: Any

    @property
    def train(self) -> Table:
        return self.table.take(self.experiment.split.kept)

    def pair(self, file: Path | None) -> tuple[Any, Any] | None:
        """The rows and labels of a further file, if one is named."""
        return load_pair(file, self.options.data, self.table)

    @property
    def metric(self) -> Any:
        """A metric's name or, where the text names none, the scorer in MODULE:SCORER."""
        text = self.options.metric
        if text is None or ":" not in text:
            return text
        try:
            metric_named(text.partition(":")[0])
        except InputError:
            return import_object(text)
        return text

    @property
    def split_in_words(self) -> str:
        experiment, split = self.experiment, self.options.split
        if split.test is not None:
            origin = f"from {split.test.name}"
        elif split.splitter is not None:
            origin = f"held out of the same file by {split.splitter}"
        else:
            rule = "the latest" if self.options.roles.time else f"seed {experiment.seed}"
            together = "copies" if experiment.data.groups is None else "groups"
            origin = f"held out of the same file ({rule}; {together} stay on one side)"
        return f"{len(experiment.train):,} training rows; {len(experiment.test):,} test rows {origin}"

    def describe(self) -> dict[str, Any]:
        """What every result.json says of the data, the split and the threat."""
        experiment = self.experiment
        sizes = {"train_rows": len(experiment.train), "test_rows": len(experiment.test)}
        return {
            "data": self.table.summary() | sizes | {"split": self.split_in_words},
            "split": experiment.describe_split(),
            "source": experiment.threat.source,
            "target": experiment.threat.target,
            "threat": experiment.describe_threat(),
            "seed": experiment.seed,
        }


def load_experiment(
    options: ExperimentOptions, budget: float | None, validation: Path | None = None
) -> Loaded:
    """Read the files, split the rows, and print what was done."""
    split = options.split
    if not 0 < split.test_size < 1:
        raise InputError(f"--test-size is a share between 0 and 1, not {split.test_size}.")
    if options.threat.compromised is not None and options.roles.reporter is None:
        raise InputError("--compromised needs --reporter, the column that says who gave each label.")
    model = load_model(options.model, options.seed)
    table = load_table(options.data, options.roles)
    splitter = None if split.splitter is None else import_object(split.splitter)
    splitter = splitter() if callable(splitter) else splitter
    experiment = Experiment.of(
        model,
        replace(table.dataset, fit_params=fit_arguments(options.model.fit)),
        _threat(options.threat, budget, table),
        load_pair(split.test, options.data, table),
        validation=load_pair(validation, options.data, table),
        test_size=split.test_size,
        cv=splitter,
        random_state=options.seed,
    )
    loaded = Loaded(table, experiment, options, splitter)
    described = experiment.describe_split()
    say(f"Split: {loaded.split_in_words}")
    if described["unused"]:
        say(f"  {described['unused']:,} rows are on neither side, to keep the two apart.")
    if described["thin"]:
        say(f"  Classes with too few rows for steady scores: {', '.join(map(str, described['thin']))}")
    return loaded


def _threat(options: ThreatOptions, budget: float | None, table: Table) -> Threat:
    return Threat(
        0 if budget is None and options.compromised is None else budget,
        table.class_named(options.source),
        table.class_named(options.target),
        _reachable(options.reachable, table),
        action="add" if options.add_rows else "flip",
        editable=options.editable,
        reporters=None if options.compromised is None else table.roles["reporters"],
        compromised=options.compromised,
    )


def _reachable(condition: str | None, table: Table) -> np.ndarray | None:
    if condition is None:
        return None
    column, equals, value = condition.partition("=")
    if not equals:
        raise InputError(f"--reachable needs COLUMN=VALUE, not {condition!r}.")
    if column not in table.original:
        raise unknown("column", column, table.original.columns)
    written = table.original[column].astype(str).str.strip()
    # A misspelt value would put no row in reach, and so promise far too much.
    if not (written == value).any():
        raise unknown(f"value of {column}", value, written.dropna().unique())
    return (written == value).to_numpy()
