"""What limits the trust that a verdict deserves."""

from timberguard.report.formatting import counted, quoted, some_of
from timberguard.results.audit import AuditResult


def caveats(result: AuditResult) -> list[str]:
    split, notes = result["split"], []
    if failures := result["failures"]:
        step, cause = next(iter(failures.items()))
        notes.append(
            f"Incomplete: {counted(len(failures), 'step')} failed or did not finish. Run the audit again to "
            f"retry. {step}: {cause}"
        )
    if split["sampled"]:
        rows = counted(result["plan"]["train_rows"], "training row")
        notes.append(f"To fit the time limit, the model was fitted on a sample of {rows}.")
    if split["unused"] and not split["sampled"]:
        notes.append(f"The split leaves {counted(split['unused'], 'row')} out of both training and test.")
    if unseen := [quoted(label) for label, line in result.classes.items() if not line["test_rows"]]:
        notes.append(f"Not measured, for want of test rows: class {some_of(unseen)}.")
    thin = [result.classes[label] for label in split["thin"] if result.classes[label]["test_rows"]]
    if thin:
        sizes = [
            f"{quoted(line['class'])} ({line['train_rows']:,} training, {line['test_rows']:,} test)"
            for line in thin
        ]
        notes.append(f"Scores are rough where a class has few rows: {some_of(sizes, 3)}.")
    if not split["trusted_test"]:
        notes.append(
            "The test labels come from the same data, so any flips in it distort every score. "
            f"If you have trusted rows, give them with {'--test' if result['arguments'] else 'test='}."
        )
    return notes
