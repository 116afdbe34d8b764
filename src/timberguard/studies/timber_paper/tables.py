"""The paper's tables, and the report that they make with its figures."""

from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd

from timberguard.report.document import Section, TableBlock, Text
from timberguard.studies.datasets import TABLE_IV
from timberguard.studies.timber_paper import published
from timberguard.studies.timber_paper.cells import ATTACKS, DEFENSES, SCORE_LEVELS, Victim
from timberguard.studies.timber_paper.figures import damage_chart, score_chart
from timberguard.studies.timber_paper.results import (
    KINDS,
    METRICS,
    PROPOSED,
    Results,
    attack_name,
    papers_stages,
    who,
)

_CLOSE = 0.05


def sections(results: Results) -> list[Section]:
    setting = Text(
        "One stratified 80/20 split. Up to 10% of the training labels are flipped from class 1, with the "
        "loss counted on the training rows. Scores are of the very model attacked, refitted, on the test "
        "rows; F1 is of class 1. The paper's figures are in brackets."
    )
    timing = Text(
        "Ours are CPU seconds on one thread; the paper's are wall time on 16 threads. A time marked ~ is "
        "extrapolated: the exact number of refits times the mean of a sample. The times of Timber and TES "
        "include recording every row's score for Figures 4 and 6. Greedy and GES refit timberguard's own "
        "trees, which fit faster than scikit-learn's.",
        "note",
    )
    curves = [damage_chart(results, kind, metric) for metric in METRICS for kind in KINDS]
    scores = [score_chart(results, "TES", "Figure 4"), score_chart(results, "Timber", "Figure 6")]
    defenses = [_defended(results, "f1", "Table II"), _defended(results, "accuracy", "Table V")]
    return [
        Section("Agreement with the paper", [setting, _claims(results)]),
        Section("Data and models", [_data(results), _models(results)]),
        Section("Running time", [_times(results), timing, *scores, _low_scores(results)]),
        Section("Damage", [_damage(results), *curves]),
        Section("Defenses", [*defenses, _chosen_settings(results)]),
    ]


def _beside(ours: object, theirs: object) -> str:
    return f"{ours:.3f} ({theirs:.2f})" if isinstance(ours, float) else f"{ours} ({theirs})"


def _claims(results: Results) -> TableBlock:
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


def _data(results: Results) -> TableBlock:
    rows = []
    for name, split in results.splits.items():
        y = np.concatenate([split.y_train, split.y_test])
        shares = "/".join(f"{share:.0%}" for share in sorted(np.bincount(y) / len(y), reverse=True))
        cells = map(_beside, (len(y), split.X_train.shape[1], shares), published.TABLE_III[name])
        rows.append((published.NAMES[name], *cells))
    return TableBlock(
        "Table III: data sets", pd.DataFrame(rows, columns=["Data set", "Rows", "Features", "Classes"])
    )


def _models(results: Results) -> TableBlock:
    rows = []
    for victim in results.victims:
        trees, depth = TABLE_IV[victim.dataset]
        row = who(victim)
        row["Trees"] = _beside(victim.n_trees if victim.kind == "forest" else 1, trees)
        row["Depth"] = _beside(victim.depth, depth)
        for metric, name in METRICS.items():
            row[name] = _beside(results.clean(victim, metric), published.CLEAN[victim.dataset][metric])
        rows.append(row)
    return TableBlock("Table IV: models on clean labels", pd.DataFrame(rows))


def _times(results: Results) -> TableBlock:
    rows = []
    for victim in results.victims:
        row = who(victim)
        checks = []
        for slow, twin, fast in (("Greedy", "Timber", "Timber"), ("GES", "GES", "TES")):
            refitting = results.later[victim, twin, "refits"]
            seconds = results.attacks[victim, fast]["seconds"]
            theirs = published.TABLE_I[victim.dataset]
            mark = "~" if refitting["rows"] is None else ""
            row[slow] = _beside(f"{mark}{refitting['seconds']:,.1f} s", theirs[slow])
            row[fast] = _beside(f"{seconds:,.1f} s", theirs[fast])
            row[f"{slow} / {fast}"] = f"{mark}{refitting['seconds'] / seconds:,.0f}"
            if not mark:
                is_same = refitting["rows"] == results.attacks[victim, twin]["rows"]
                checks.append(f"{slow}: {'same' if is_same else 'DIFFERENT'}")
        rows.append(row | {"Flips of a full run, against the engine's": ", ".join(checks) or "not run"})
    return TableBlock("Table I: time to flip 10% of the labels", pd.DataFrame(rows))


def _low_scores(results: Results) -> TableBlock:
    half = SCORE_LEVELS.index(0.5)
    rows = []
    for victim in results.victims:
        shares = {attack: results.attacks[victim, attack]["score_shares"][half] for attack in PROPOSED}
        rows.append(who(victim) | shares | {"The paper, of TES": published.SCORES[victim.dataset]})
    title = "Figures 4 and 6: share of rows with a mean score up to 0.5"
    return TableBlock(title, pd.DataFrame(rows), dict.fromkeys(PROPOSED, ".0%"))


def _damage(results: Results) -> TableBlock:
    rows = []
    for (metric, name), victim in product(METRICS.items(), results.victims):
        row = who(victim) | {"Score": name}
        for attack in ATTACKS:
            ours = results.poisoned(victim, attack, metric)
            row[attack_name(attack)] = f"{ours:.3f}"
            if attack in PROPOSED:
                row[attack_name(attack)] = _beside(ours, papers_stages(victim, attack, metric)[1])
        rows.append(row)
    return TableBlock("Figures 5 and 7, at 10% flipped", pd.DataFrame(rows))


def _defended(results: Results, metric: str, table: str) -> TableBlock:
    rows = []
    for kind, name in KINDS.items():
        cases = list(product(results.of_kind(kind), PROPOSED))
        ours = [results.stages(victim, attack, metric) for victim, attack in cases]
        theirs = [papers_stages(victim, attack, metric) for victim, attack in cases]
        for (victim, attack), own, printed in zip(cases, ours, theirs, strict=True):
            rows.append((*who(victim).values(), attack, *map(_beside, own, printed)))
        rows.append(("Mean", name, "both", *map(_beside, np.mean(ours, axis=0), np.mean(theirs, axis=0))))
    frame = pd.DataFrame(rows, columns=["Data set", "Model", "Attack", *published.STAGES])
    return TableBlock(f"{table}: {METRICS[metric]} with each defense", frame)


def _chosen_settings(results: Results) -> TableBlock:
    rows = []
    for victim, attack in product(results.victims, PROPOSED):
        row = who(victim) | {"Attack": attack}
        for defense in DEFENSES:
            chosen = results.later[victim, attack, defense]["parameters"]
            row[defense] = ", ".join(f"{name}={value}" for name, value in chosen.items())
        rows.append(row)
    return TableBlock("The defenses' settings, chosen on validation rows", pd.DataFrame(rows), folded=True)
