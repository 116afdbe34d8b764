"""What limits the trust that a verdict deserves."""

from timberguard.report.formatting import counted, quoted, some_of
from timberguard.results.audit import AuditResult


def caveats(result: AuditResult) -> list[str]:
    split = result.split
    notes = []
    if result.failures:
        step, cause = next(iter(result.failures.items()))
        notes.append(
            f"Incomplete: {counted(len(result.failures), 'step')} failed or did not finish. "
            f"Run the audit again to retry. {step}: {cause}"
        )
    if split.sampled:
        rows = counted(result.plan.train_rows, "training row")
        notes.append(f"To fit the time limit, the model was fitted on a sample of {rows}.")
    elif split.unused:
        notes.append(f"The split leaves {counted(split.unused, 'row')} out of both training and test.")
    if unseen := [quoted(size.label) for size in split.classes if not size.test_rows]:
        notes.append(f"Not measured, for want of test rows: class {some_of(unseen)}.")
    if thin := [size for size in split.classes if size.label in split.thin and size.test_rows]:
        sizes = [
            f"{quoted(each.label)} ({each.train_rows:,} training, {each.test_rows:,} test)" for each in thin
        ]
        notes.append(f"Scores are rough where a class has few rows: {some_of(sizes, 3)}.")
    if not split.trusted_test:
        notes.append(
            "The test labels come from the same data, so any flips in it distort every score. "
            f"If you have trusted rows, give them with {'--test' if result.arguments else 'test='}."
        )
    return notes
