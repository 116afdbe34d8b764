"""The evaluation of "Protecting machine learning from poisoning attacks: A risk-based approach"."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from timberguard.errors import InputError, unknown
from timberguard.models.seeds import resolve_seed
from timberguard.report.document import Document
from timberguard.runner import Cell, Runner
from timberguard.studies.datasets import load_dataset
from timberguard.studies.risk_paper.cells import ATTACKS, attack_cell
from timberguard.studies.risk_paper.tables import sections

SETS = ("musk2", "spambase")


class Protocol(NamedTuple):
    sets: Sequence[str]
    budgets: Sequence[int]
    """In percent of the training rows. 0 gives the clean scores."""
    sizes: Sequence[int]
    repetitions: int


FULL = Protocol(SETS, (0, *range(2, 12)), (3, 9, 15, 21, 27, 33), 5)
QUICK = Protocol(("spambase",), (0, 5, 11), (3, 15), 1)


def reproduce_risk(
    data_dir: str | Path | None = None,
    *,
    quick: bool = False,
    sets: Sequence[str] | None = None,
    seed: int | None = 0,
    runner: Runner | None = None,
) -> Document:
    """Run every pipeline under both attacks, with the reference's settings and with our defaults.

    `data_dir` holds musk2.csv and spambase.csv. Without it they are downloaded from OpenML.
    """
    protocol, seed = QUICK if quick else FULL, resolve_seed(seed)
    if sets is not None:
        protocol = protocol._replace(sets=_checked(sets))
    data = {name: load_dataset(name, data_dir) for name in protocol.sets}
    grid = {"budgets": protocol.budgets, "sizes": protocol.sizes}
    cells = []
    for name, attack, split in product(protocol.sets, ATTACKS, range(seed, seed + protocol.repetitions)):
        arguments = {"name": name, "attack": attack, "seed": split, **grid}
        cells.append(Cell(f"{attack} on {name}, split {split}", attack_cell, arguments))
    values = [outcome.unwrap() for outcome in (runner or Runner()).run(cells, data)]
    scores = pd.DataFrame(line for value in values for line in value["scores"])
    flags = pd.DataFrame(line for value in values for line in value["flags"])
    seconds = pd.DataFrame(line for value in values for line in value["seconds"])
    return Document(
        "Risk-based ensembles, reproduced",
        sections(scores, flags, seconds),
        subtitle=f"After Bena et al. (2025). Shuffled 75/25 splits: {protocol.repetitions}.",
        settings={**protocol._asdict(), "quick": quick, "seed": seed, "tree": "timberguard.TreeClassifier"},
    )


def _checked(sets: Sequence[str]) -> tuple[str, ...]:
    for name in sets:
        if name not in SETS:
            raise unknown("data set", name, SETS)
    if not sets:
        raise InputError("The list of data sets is empty.")
    return tuple(dict.fromkeys(sets))
