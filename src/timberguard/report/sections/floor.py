"""What can be proven."""

from collections.abc import Iterator

import pandas as pd

from timberguard.defenses.certificates.proof import guarantee
from timberguard.report.document import Block, Chart, Code, Text
from timberguard.report.formatting import quoted
from timberguard.report.tables import Share, table
from timberguard.results.audit import AuditResult


def floor_blocks(result: AuditResult) -> Iterator[Block]:
    model, floors, judged = result.certified, result.certificate, result.floor
    if result.why_no_floor:
        yield Text(f"No floor is proven. {result.why_no_floor}")
        return
    if not floors:
        yield Text("No floor is proven against added rows, unless they come from a few known reporters.")
        return
    by_reporter = result.threat.compromised is not None
    frame = pd.DataFrame([line.to_plain() for line in floors])
    yield Text(
        "A stronger attack may exist, but none can break a floor. These floors hold on the test rows for a "
        f"{model}, and say nothing of your model as it is. {guarantee(frame)}"
    )
    if judged and not judged.beats_a_constant:
        yield Text("For the threat that is judged, the floor is no better than a constant answer.", "warning")
    options = {"model": model, "judged": judged and judged.count}
    yield Chart("The accuracy that no attack can take away", "floor", frame, options)
    rows = [
        {
            "Reporters" if by_reporter else "Flipped labels": f"{line.count:,}",
            "Of the training rows": Share(None if by_reporter else result.share(line.budget)),
            "Proven accuracy": line.accuracy,
            "Proven balanced accuracy": line.balanced_accuracy,
            f"Proven recall of class {quoted(result.label)}": line.others.get(f"recall_{result.label}"),
            "Accuracy under the worst attack found": line.attacked_accuracy,
            "Constant answer": line.constant_accuracy,
            "Floor is exact": line.exact,
        }
        for line in floors
    ]
    yield table("", rows, marks=["judged" if line is judged else "" for line in floors])
    code = f"CertifiedForest(random_state={result.seed}).fit(X, y)"
    if by_reporter:
        code = f"HashBagging(model, random_state={result.seed}).fit(X, y, reporters=reporters)"
    yield Code(f"from timberguard.defenses import {model}\ncertified = {code}")
