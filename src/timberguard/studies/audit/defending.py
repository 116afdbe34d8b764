"""The audit's comparison of defenses, against the flips that its attacks have already found."""

from typing import Any

from timberguard.evaluation.comparison import compare_defenses
from timberguard.evaluation.comparison_result import OPPOSITE
from timberguard.runner import Runner
from timberguard.studies.audit.attacking import Campaign
from timberguard.studies.study import records
from timberguard.threat import Poisoning, Threat

# With a class all but gone, there is nothing left for a defense to learn it from.
_MOST_FLIPPED = 2 / 3


def defend(campaign: Campaign, runner: Runner) -> tuple[dict[str, Any], dict[str, str]]:
    """The comparison as plain data, and its failed cells."""
    plan, scene = campaign.plan, campaign.subject.scene
    source, share = _scenario(campaign)
    flips = plan.in_rows(share)
    # A share, because the comparison trains on fewer rows; but never less than one flip.
    threat = Threat(flips / plan.train_rows if flips > 1 else 1, source, scene.threat.target)
    comparison = compare_defenses(
        scene.model,
        scene.X,
        scene.y,
        threat,
        scene.test,
        defenses=plan.defenses,
        poisonings=_known_flips(campaign, source, flips),
        refits=plan.defense_refits,
        sample_weight=scene.sample_weight,
        random_state=campaign.seed,
        runner=runner,
    )
    summary = {name: getattr(comparison, name) for name in ("recommended", "verdict", "code")}
    return {
        "source": source,
        "share": share,
        **summary,
        "table": records(comparison.table),
    }, comparison.failures


def _scenario(campaign: Campaign) -> tuple[Any, float]:
    """The most exposed class that can bear one of the budgets, and the largest that it can bear.

    A defense may be told this class, so test scores have no say in the choice.
    """
    plan, subject = campaign.plan, campaign.subject
    # Of two classes, the small one is at stake however small it is.
    sources = plan.sources if len(subject.labels.classes) > 2 else plan.sources[:1]
    most = [max(1, int(_MOST_FLIPPED * subject.eligible(source))) for source in sources]
    for source, rows in zip(sources, most, strict=True):
        if bearable := [each for each in plan.budgets if each <= plan.budget and plan.in_rows(each) <= rows]:
            return source, max(bearable)
    return sources[0], most[0] / plan.train_rows


def _known_flips(campaign: Campaign, source: Any, flips: int) -> dict[str, Poisoning]:
    wanted = {name: (source, name, flips) for name in ("LeafKernel", "Random")}
    others = [label for label in campaign.subject.labels.classes.tolist() if label != source]
    if len(others) == 1:
        wanted[OPPOSITE] = (others[0], "LeafKernel", flips)
    return {name: campaign.poisonings[key] for name, key in wanted.items() if key in campaign.poisonings}
