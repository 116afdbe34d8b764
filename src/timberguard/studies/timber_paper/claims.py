"""Where the paper's conclusions hold in this run."""

from collections.abc import Callable

import pandas as pd

from timberguard.report.document import TableBlock
from timberguard.studies.timber_paper import published
from timberguard.studies.timber_paper.cells import Victim
from timberguard.studies.timber_paper.results import KINDS, Results, papers_stages

_CLOSE = 0.05


def claims_table(results: Results) -> TableBlock:
    f1 = results.poisoned

    def is_faster(victim: Victim, fast: str, slow: str) -> bool:
        return results.attacks[victim, fast]["seconds"] < results.later[victim, slow, "refits"]["seconds"]

    claims: dict[str, Callable[[Victim], bool]] = {
        f"Clean F1 is within {_CLOSE} of the paper's": lambda v: (
            abs(results.clean(v) - published.CLEAN[v.dataset]["f1"]) <= _CLOSE
        ),
        f"F1 after Timber is within {_CLOSE} of the paper's": lambda v: (
            abs(f1(v, "Timber") - papers_stages(v, "Timber")[1]) <= _CLOSE
        ),
        "Timber lowers F1 more than Entropy and K-Medoids (paper: all)": lambda v: (
            f1(v, "Timber") < min(f1(v, "Entropy"), f1(v, "K-Medoids"))
        ),
        "Timber lowers F1 more than TES (paper: 3 of 4)": lambda v: f1(v, "Timber") < f1(v, "TES"),
        "TES lowers F1 more than GES (paper: 3 of 4)": lambda v: f1(v, "TES") < f1(v, "GES"),
        "Timber is faster than Greedy (paper: 3 of 4)": lambda v: is_faster(v, "Timber", "Timber"),
        "TES is faster than GES (paper: all)": lambda v: is_faster(v, "TES", "GES"),
        "Both defenses raise F1 after Timber (paper: all)": lambda v: (
            min(results.stages(v, "Timber")[2:]) > f1(v, "Timber")
        ),
        "Neither defense restores the clean F1 after Timber (paper: 3 of 4)": lambda v: (
            max(results.stages(v, "Timber")[2:]) < results.clean(v)
        ),
    }

    def where(holds: Callable[[Victim], bool], kind: str) -> str:
        return ", ".join(published.NAMES[v.dataset] for v in results.of_kind(kind) if holds(v)) or "none"

    rows = [
        {"Claim": claim, **{f"Holds on, {name}": where(holds, kind) for kind, name in KINDS.items()}}
        for claim, holds in claims.items()
    ]
    return TableBlock("The paper's claims, at 10% flipped", pd.DataFrame(rows))
