"""What can be proven."""

import pandas as pd

from timberguard.defenses.certificates.proof import guarantee
from timberguard.report.document import Block, Chart, Code, TableBlock, Text
from timberguard.report.formatting import SHARE, quoted, tabulated
from timberguard.results.audit import AuditResult


def floor_blocks(result: AuditResult) -> list[Block]:
    model, floors, judged = result["certified"], result["certificate"], result.floor
    if result["why_no_floor"]:
        return [Text(f"No floor is proven. {result['why_no_floor']}")]
    if not floors:
        return [Text("No floor is proven against added rows, unless they come from a few known reporters.")]
    by_reporter = "compromised" in floors[0]
    key = "compromised" if by_reporter else "budget"
    lines = [
        line | {key: f"{line[key]:,}", "share": None if by_reporter else result.share(line[key])}
        for line in floors
    ]
    frame = pd.DataFrame(floors).assign(share=[line["share"] for line in lines], labels="given")
    text = (
        "A stronger attack may exist, but none can break a floor. These floors hold on the test rows for a "
        f"{model}, and say nothing of your model as it is. {guarantee(frame)}"
    )
    blocks: list[Block] = [Text(text)]
    if judged and round(judged["accuracy"], 3) <= round(judged["constant_accuracy"], 3):
        blocks.append(
            Text("For the threat that is judged, the floor is no better than a constant answer.", "warning")
        )
    headings = {key: "Reporters" if by_reporter else "Flipped labels", "share": "Of the training rows"}
    headings |= {"accuracy": "Proven accuracy", "balanced_accuracy": "Proven balanced accuracy"}
    if result.label is not None:
        headings[f"recall_{result.label}"] = f"Proven recall of class {quoted(result.label)}"
    headings |= {
        "attacked_accuracy": "Accuracy under the worst attack found",
        "constant_accuracy": "Constant answer",
    }
    table = tabulated(lines, headings | {"exact": "Floor is exact"}).dropna(axis=1, how="all")
    settings = f"random_state={result['seed']})"
    code = (
        f"HashBagging(model, {settings}.fit(X, y, reporters=reporters)"
        if by_reporter
        else f"CertifiedForest({settings}.fit(X, y)"
    )
    return [
        *blocks,
        Chart(
            "The accuracy that no attack can take away",
            "floor",
            frame,
            {"model": model, "judged": judged and judged[key]},
        ),
        TableBlock(
            "", table, {"Of the training rows": SHARE}, marks=["judged" * (line is judged) for line in floors]
        ),
        Code(f"from timberguard.defenses import {model}\ncertified = {code}"),
    ]
