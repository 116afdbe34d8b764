"""Where the worst attack's changes fall."""

from collections.abc import Iterator

import pandas as pd

from timberguard.auditing.whereabouts import FLIPPED, OTHER, SPARED
from timberguard.report.document import Bars, Block, Chart, Text
from timberguard.report.formatting import SHARE, some_of
from timberguard.results.audit import AuditResult


def whereabouts_blocks(result: AuditResult) -> Iterator[Block]:
    flips = result["flips"]
    if not (flips and flips["flips"]):
        return
    if reporters := flips.get("reporters"):
        who = some_of([str(each) for each in reporters], 20)
        yield Text(f"The worst attack took over {who}. That shows what they could do, not what they did.")
    if flips["attack"].startswith("Random"):
        yield Text(
            "The worst attack at the judged budget drew its rows at random, so they have no pattern to show."
        )
        return
    names = {OTHER: "Other classes", SPARED: "Rest of their class", FLIPPED: "Attacked rows"}
    if flips["features"]:
        lines = [
            [f"{line['feature']} {line['condition']}", line[SPARED], line[FLIPPED]]
            for line in flips["features"]
        ]
        frame = pd.DataFrame(lines, columns=["Value", names[SPARED], names[FLIPPED]])
        yield Bars(
            f"What sets apart the rows that {flips['attack']} chose. Labels of such rows are worth checking",
            frame,
            SHARE,
        )
    points = pd.DataFrame(flips["points"]).replace({"group": names})
    axes = {"x_label": "First principal component", "y_label": "Second principal component"}
    title = f"Where {flips['attack']} strikes, in a sample of the training rows"
    yield Chart(title, "scatter", points, {"groups": [*names.values()], **axes})
