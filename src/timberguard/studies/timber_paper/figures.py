"""The paper's Figures 4 to 7."""

import pandas as pd

from timberguard.report.document import Chart
from timberguard.studies.timber_paper import published
from timberguard.studies.timber_paper.cells import ATTACKS, SCORE_LEVELS, SHARES
from timberguard.studies.timber_paper.results import (
    KINDS,
    METRICS,
    PROPOSED,
    Results,
    attack_name,
    papers_stages,
    who,
)


def score_chart(results: Results, attack: str, figure: str) -> Chart:
    rows = [
        {**who(victim), "Mean score": level, "Share of rows at or below": share}
        for victim in results.victims
        for level, share in zip(SCORE_LEVELS, results.attacks[victim, attack]["score_shares"], strict=True)
    ]
    options = {"x": "Mean score", "y": "Share of rows at or below", "series": "Data set", "panel": "Model"}
    return Chart(
        f"{figure}: rows' scores, over the rounds of {attack}", "curves", pd.DataFrame(rows), options
    )


def damage_chart(results: Results, kind: str, metric: str) -> Chart:
    points = []
    for victim in results.of_kind(kind):
        name = published.NAMES[victim.dataset]
        for attack in ATTACKS:
            curve = zip(SHARES, results.attacks[victim, attack]["curve"], strict=True)
            points += [(name, attack_name(attack), share, scores[metric]) for share, scores in curve]
        for attack in PROPOSED:
            printed = papers_stages(victim, attack, metric)[1]
            points.append((name, f"The paper's {attack}", SHARES[-1], printed))
        points += [(name, "Clean", share, results.clean(victim, metric)) for share in (0, SHARES[-1])]
    frame = pd.DataFrame(points, columns=["Data set", "Attack", "Flipped", METRICS[metric]])
    axes = {"x": "Flipped", "y": METRICS[metric], "series": "Attack", "panel": "Data set"}
    title = f"Figure {5 if metric == 'f1' else 7}: {METRICS[metric]} of the {KINDS[kind]}"
    return Chart(title, "curves", frame, axes | {"x_percent": True})
