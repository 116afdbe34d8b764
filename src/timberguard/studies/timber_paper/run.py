"""Which cells to run, and in what order."""

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from timberguard.errors import InputError
from timberguard.models.seeds import resolve_seed
from timberguard.report.document import Document
from timberguard.runner import Cell, Runner
from timberguard.studies.datasets import PAPER_SETS, TABLE_IV, load_dataset, paper_split
from timberguard.studies.timber_paper import cells
from timberguard.studies.timber_paper.cells import Splits, Victim
from timberguard.studies.timber_paper.results import PROPOSED, Results
from timberguard.studies.timber_paper.tables import sections


def reproduce_timber(
    data_dir: str | Path | None = None,
    *,
    quick: bool = False,
    sets: Sequence[str] | None = None,
    grid_search: bool = False,
    refit_seconds: float | None = None,
    seed: int | None = 0,
    runner: Runner | None = None,
) -> Document:
    """Tables I to V and Figures 4 to 7, on a forest and on a single tree, beside the paper's figures.

    Parameters
    ----------
    data_dir : path, optional
        A folder with musk2.csv, wine.csv and spambase.csv. By default they come from OpenML.
    quick : bool
        Breast only, and small grids.
    sets : list of str, optional
        Some of musk2, wine, spambase and breast.
    grid_search : bool
        Search the forests' sizes, instead of taking the paper's Table IV.
    refit_seconds : float, optional
        Greedy and GES run in full where that is expected to take less CPU time than this, and are
        extrapolated elsewhere. By default 60, or 1 if `quick`.
    """
    seed = resolve_seed(seed)
    allowance = (1.0 if quick else 60.0) if refit_seconds is None else refit_seconds
    if not allowance >= 0:
        raise InputError(f"refit_seconds must be 0 or more, not {refit_seconds!r}.")
    names = list(dict.fromkeys(sets or (["breast"] if quick else PAPER_SETS)))
    splits = {name: paper_split(*load_dataset(name, data_dir), seed) for name in names}

    with runner or Runner() as grid:
        shapes = _search_forests(grid, splits, quick, seed) if grid_search else TABLE_IV
        victims = [Victim(name, kind, *shapes[name], seed) for name in names for kind in ("forest", "tree")]
        attack_cells = {
            (victim, attack): _cell(victim, attack, cells.run_attack, attack=attack)
            for attack, victim in product(cells.ATTACKS, victims)
        }
        attacks = _run(grid, splits, attack_cells)
        later = _run(grid, splits, _cells_after(attacks, allowance, quick))
    return Document(
        "Timber! Poisoning Decision Trees, reproduced",
        sections(Results(splits, victims, attacks, later)),
        subtitle="Calzavara, Cazzaro and Vettori's evaluation" + (", in its quick form" if quick else ""),
        settings={"sets": names, "quick": quick, "grid_search": grid_search, "seed": seed},
    )


def _run(runner: Runner, splits: Splits, planned: Mapping[Any, Cell]) -> dict[Any, Any]:
    outcomes = runner.run(planned.values(), splits)
    return {key: outcome.unwrap() for key, outcome in zip(planned, outcomes, strict=True)}


def _cell(victim: Victim, what: str, function: Any, **arguments: Any) -> Cell:
    return Cell(f"{victim.dataset}, {victim.kind}: {what}", function, {"victim": victim, **arguments})


def _search_forests(runner: Runner, splits: Splits, quick: bool, seed: int) -> dict[str, tuple[int, int]]:
    """The paper's grid of 2 to 15 trees and depths of 2 to 25. Ties go to the shallowest, then smallest."""
    sizes, depths = ((2, 15), (2, 7)) if quick else (range(2, 16), range(2, 26))
    planned = {
        (name, depth): Cell(
            f"{name}: forests of depth {depth}",
            cells.validate_forests,
            {"victims": [Victim(name, "forest", size, depth, seed) for size in sizes]},
        )
        for name, depth in product(splits, depths)
    }
    accuracy = _run(runner, splits, planned)
    shapes = [(size, depth) for depth in depths for size in sizes]
    return {name: shapes[np.argmax([accuracy[name, depth] for depth in depths])] for name in splits}


def _cells_after(attacks: Mapping[tuple[Victim, str], Any], allowance: float, quick: bool) -> dict[Any, Cell]:
    """What needs an attack's result: the timing of its twin that refits, and the defenses against it."""
    planned = {}
    for (victim, attack), result in attacks.items():
        if attack in ("Timber", "GES"):
            timing = {"early_stopping": attack == "GES", "refits": result["refits"], "allowance": allowance}
            cell = _cell(victim, f"{attack} by refits", cells.time_refits, **timing)
            planned[victim, attack, "refits"] = cell
        if attack in PROPOSED:
            for defense in cells.DEFENSES:
                given = {"rows": result["rows"], "defense": defense, "quick": quick}
                cell = _cell(victim, f"{defense} after {attack}", cells.run_defense, **given)
                planned[victim, attack, defense] = cell
    return planned
