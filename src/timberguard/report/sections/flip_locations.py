"""Where the flips of the worst attack lie."""

from collections.abc import Iterator

import pandas as pd

from timberguard.report.document import Bars, Block, Chart, Text
from timberguard.report.formatting import SHARE, some_of
from timberguard.results.parts import FLIPPED, OTHER, SPARED, FlipLocations

_GROUPS = {OTHER: "Other classes", SPARED: "Rest of their class", FLIPPED: "Attacked rows"}


def location_blocks(flips: FlipLocations) -> Iterator[Block]:
    if flips.reporters:
        who = some_of([str(each) for each in flips.reporters], 20)
        yield Text(f"The worst attack took over {who}. That shows what they could do, not what they did.")
    if flips.attack.startswith("Random"):
        text = (
            "The worst attack at the judged budget drew its rows at random, so they have no pattern to show."
        )
        yield Text(text)
        return
    if flips.features:
        bars = [
            (f"{line['feature']} {line['condition']}", line[SPARED], line[FLIPPED]) for line in flips.features
        ]
        title = f"What sets apart the rows that {flips.attack} chose. Labels of such rows are worth checking"
        yield Bars(title, pd.DataFrame(bars, columns=["Value", _GROUPS[SPARED], _GROUPS[FLIPPED]]), SHARE)
    points = pd.DataFrame(flips.points).replace({"group": _GROUPS})
    axes = {"x_label": "First principal component", "y_label": "Second principal component"}
    title = f"Where {flips.attack} strikes, in a sample of the training rows"
    yield Chart(title, "scatter", points, {"groups": [*_GROUPS.values()], **axes})
