"""Where a guard stands, as tables and as the content of result.json."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from timberguard.guarding.keeper import Keeper
from timberguard.guarding.state.ledger import among
from timberguard.guarding.state.records import Incident
from timberguard.guarding.state.training import held_rows
from timberguard.guarding.wording import account_of, count_of, overdue, reminder, title_of


def new_incidents(keeper: Keeper) -> list[Incident]:
    step = keeper.step
    return [
        incident for incident in step.incidents if incident.opened == step.batch and incident.needs_answers
    ]


def summary_of(keeper: Keeper) -> str:
    step, ledger = keeper.at(None)
    current = [each for each in step.incidents if each.status == "open" or each.last_seen == step.batch]
    told = [f"{title_of(incident)}. {account_of(incident)}" for incident in current]
    return " ".join(
        filter(None, [count_of(step, ledger), *told, reminder(overdue(step, ledger, keeper.state))])
    )


def reporters_of(keeper: Keeper) -> pd.DataFrame:
    standings, (step, ledger) = keeper.standings, keeper.at(None)
    lines = pd.DataFrame(map(vars, standings.values()), list(standings), ["reporter", "status", "incident"])
    theirs = ledger.reporter[among(ledger.reporter, list(standings))]
    for name, hashes in ("rows", theirs), ("held", ledger.reporter[held_rows(step, ledger)]):
        lines[name] = pd.Series(hashes).value_counts().reindex(lines.index, fill_value=0)
    return lines.set_index("reporter")


def trend_of(keeper: Keeper) -> pd.DataFrame:
    step, ledger = keeper.at(None)
    lines = pd.DataFrame(map(vars, step.arrivals)).drop(columns=["digest", "first"]).astype({"score": float})
    lines.insert(1, "held", np.bincount(ledger.batch[held_rows(step, ledger)], minlength=len(lines)))
    return lines.rename_axis("batch")


def result_of(keeper: Keeper) -> dict[str, Any]:
    (step, ledger), new = keeper.at(None), new_incidents(keeper)
    incidents = [
        asdict(each) | {"is_new": each in new, "title": title_of(each), "summary": account_of(each)}
        for each in step.incidents
    ]
    waiting = overdue(step, ledger, keeper.state)
    return {
        "batch": step.batch,
        "version": len(keeper.state.versions) - 1,
        "incident": bool(new),
        "summary": count_of(step, ledger),
        "training_rows": keeper.state.versions[-1].rows,
        "held": len(held_rows(step, ledger)),
        "overdue": waiting,
        "reminder": reminder(waiting),
        "answers": len(keeper.state.answers),
        "incidents": incidents,
        "reporters": reporters_of(keeper).reset_index(),
        "trend": trend_of(keeper).reset_index(),
    }
