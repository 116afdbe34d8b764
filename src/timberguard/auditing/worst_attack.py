"""What an audit asks about its worst attack: where the flips lie, and which defense would help."""

from typing import Any

import numpy as np
import pandas as pd

from timberguard.auditing.flip_locations import flip_locations
from timberguard.auditing.harm import Harm
from timberguard.auditing.plan import FINALISTS, SEARCH_DEPTH
from timberguard.evaluation.adaptive import AdaptiveSearch
from timberguard.evaluation.cells import Point
from timberguard.evaluation.comparison import judge
from timberguard.evaluation.defense_list import NO_DEFENSE
from timberguard.evaluation.trials import Trials
from timberguard.results.parts import DefenseSummary, FlipLocations
from timberguard.storage import plain


def locate_flips(trials: Trials, worst: Point) -> tuple[pd.DataFrame, FlipLocations]:
    """The attack's changes, indexed by position in X, and where they lie."""
    experiment, poisoning = trials.experiment, trials.poisonings[worst]
    flips = poisoning.to_frame()[["source", "target"]].set_axis(experiment.split.kept[poisoning.rows])
    places: dict[str, Any] = {"points": [], "features": []}
    if len(poisoning):
        is_source = np.isin(experiment.train.codes, experiment.train.codes[poisoning.rows])
        places = flip_locations(experiment.train.X, is_source, poisoning.rows, experiment.seed)
    reporters = list(poisoning.reporters)
    return flips, FlipLocations(
        source=worst.source, attack=worst.attack, flips=len(poisoning), reporters=reporters, **places
    )


def compare_defenses_under(harm: Harm, worst: Point) -> DefenseSummary:
    """Each planned defense faces this attack, and an adaptive search among the others within the budget."""
    trials, plan = harm.trials, harm.plan
    trials.defenses = plan.defenses | {NO_DEFENSE: trials.defenses[NO_DEFENSE]}
    pool = [point for point in harm.pool if point.budget <= plan.budget]
    search = AdaptiveSearch(trials, harm.measure, pool, SEARCH_DEPTH, drops_losers=True)
    comparison = judge(search, {worst.attack: worst}, refits=1, finalists=FINALISTS)
    dropped = [name for name in trials.defenses if name != NO_DEFENSE and search.has_lost(name)]
    share = plan.budget / len(trials.experiment.train)
    summary = {"source": worst.source, "share": share, "dropped": dropped, **comparison.to_plain()}
    return DefenseSummary(**plain(summary))
