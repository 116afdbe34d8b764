"""Is a reported worst case the worst? Each is set against attacks that are all measured on the test rows.

The sets and the victim are those of the wide setting, and the budget is 5% of the training rows.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import wide
from benchmarks.common import print_table
from timberguard import Runner, Threat, attacks, compare_defenses
from timberguard.auditing.harm import Harm
from timberguard.auditing.plan import Planner
from timberguard.auditing.request import Request
from timberguard.data import Dataset
from timberguard.evaluation.attack_list import BASELINES, seeded_attacks
from timberguard.evaluation.cells import Aim, AttackSeries
from timberguard.evaluation.defense_list import defense_list
from timberguard.evaluation.experiment import Experiment
from timberguard.evaluation.trials import Refit, Trials

SHARE = 0.05
DEFENSES = ["label-repair-any", "re-check"]


def experiment_on(data: wide.Split) -> Experiment:
    return Experiment.of(wide.victim(), Dataset.of(data.X, data.y), Threat(SHARE), (data.X_test, data.y_test))


def audit_against_a_full_search(data: wide.Split) -> Iterator[dict[str, Any]]:
    """The full search adds LeafKernel with its refits and the baselines, and refits after every poisoning."""
    experiment = experiment_on(data)
    request = Request(budgets=[SHARE]).settle(experiment)
    plan, trials = Planner(experiment, request).make(), Trials(experiment, Runner(1))
    harm = Harm.measured(trials, plan, trials.attack(plan.series), request.measure, [])
    found, refits = trials.score(Refit(harm.worst(plan.budget)), harm.measure), len(trials.table)
    goal = attacks.ClassF1(harm.measure.label)
    more = trials.attack(
        AttackSeries(name, attack, Aim(source, None, goal), (plan.budget,), "in full")
        for name, attack in seeded_attacks(["leaf-kernel", "boundary", *BASELINES], experiment).items()
        for source in (0, 1)
    )
    everything = [Refit(point) for point in [*harm.pool, *more]]
    trials.refit(everything)
    lowest = trials.score(trials.ranked(everything, harm.measure)[0], harm.measure)
    yield {"Model": "No defense", "Reported": found, "Lowest": lowest, "Refits": refits}


def defenses_against_other_attacks(data: wide.Split) -> Iterator[dict[str, Any]]:
    """Under seeds that the comparison never used: LeafKernel at 100% and 70%, five regions, seven rules."""
    source, experiment = int(np.bincount(data.y).argmin()), experiment_on(data)
    budget = int(min(SHARE * len(data.y), 0.4 * (data.y == source).sum()))
    test, threat = (data.X_test, data.y_test), Threat(budget, source)
    table = compare_defenses(wide.victim(), data.X, data.y, threat, test, defenses=DEFENSES, refits=1).table
    measure, trials = experiment.measure(f"f1:{source}"), Trials(experiment, Runner(1))
    trials.defenses = defense_list(experiment, DEFENSES)
    others = [(attacks.LeafKernel(random_state=100, refits=0), (int(0.7 * budget), budget))]
    others += [(attacks.Region(random_state=100 + seed), (budget,)) for seed in range(5)]
    others += [(attacks.Extremes(random_state=100 + seed), (budget,)) for seed in range(7)]
    points = trials.attack(
        AttackSeries(attack.name, attack, Aim(source, None, attacks.ClassF1(source)), budgets, str(number))
        for number, (attack, budgets) in enumerate(others)
    )
    reported = table.set_index(table["defense"].str.removesuffix(", any direction"))["worst"]
    for name in list(trials.defenses)[:-1]:
        refits = [Refit(point, "test", name) for point in points]
        trials.refit(refits)
        lowest = trials.score(trials.ranked(refits, measure)[0], measure)
        yield {"Model": name, "Reported": reported[name], "Lowest": lowest}


PARTS = {"audit": (audit_against_a_full_search, 0.01), "defenses": (defenses_against_other_attacks, 0.03)}


def main() -> None:
    parser = wide.parser(__doc__)
    parser.add_argument("--parts", nargs="+", default=list(PARTS), choices=list(PARTS))
    options = parser.parse_args()
    for part in options.parts:
        measure, allowed = PARTS[part]
        lines = [
            {"Set": name} | line
            for name in options.sets
            for line in measure(wide.split(name, options.data_dir))
        ]
        table = pd.DataFrame(lines).eval("Gap = Reported - Lowest")
        print_table(f"F1 in the worst case: {part}", table)
        within, mean = (table["Gap"] <= allowed).sum(), table["Gap"].mean()
        print(f"\nWithin {allowed}: {within} of {len(table)}. Mean gap: {mean:.3f}")


if __name__ == "__main__":
    main()
