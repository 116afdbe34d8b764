"""An audit's verdict in plain words. The page and the terminal both show these blocks."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from timberguard.evaluation.contenders import NO_DEFENSE, ORACLE
from timberguard.evaluation.experiment import FEW_ROWS
from timberguard.studies.study import Block, Code, Table, Text

Result = Mapping[str, Any]

_SERIOUS, _SLIGHT = 0.1, 0.02  # losses of F1
_LEAST_USEFUL_F1 = 0.5


def verdict_blocks(result: Result) -> list[Block]:
    return [
        *_gate(result),
        *_damage(result),
        *_defense(result),
        *_floor(result),
        *([Text(f"Labels as they stand: {result['scan']['summary']}", "lead")] if result["scan"] else []),
        *_caveats(result),
    ]


def quoted(label: Any) -> str:
    return f"“{label}”"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _within_budget(lines: list[dict[str, Any]], result: Result) -> dict[str, Any] | None:
    """The last line whose budget is no more than the one that is judged."""
    return next((line for line in reversed(lines) if line["share"] <= result["plan"]["budget"] + 1e-9), None)


def _gate(result: Result) -> list[Block]:
    gate, budget = result["gate"], percent(result["plan"]["budget"])
    if gate is None:
        return []
    if gate["outcome"] == "missed":
        return [Text(f"Gate missed: {_miss(check)}", "bad") for check in gate["checks"] if check["missed"]]
    if gate["outcome"] == "unfinished":
        return [Text("Gate not passed: a planned attack failed or did not finish.", "bad")]
    limits = " or ".join(
        f"{_measure(check['metric'], check['named_class'])} below {check['threshold']:g} "
        f"(lowest: {check['lowest']['score']:.3f})"
        for check in gate["checks"]
    )
    sources = " or ".join(map(quoted, result["plan"]["sources"]))
    found = (
        f"no attack found, flipping up to {budget} of the labels from class {sources}, that takes {limits}"
    )
    return [Text(f"Gate passed: {found}. A stronger attack may exist.", "good")]


def _miss(check: Mapping[str, Any]) -> str:
    lowest = check["lowest"]
    cause = "with no attack at all"
    if lowest["attack"] != CLEAN:
        flips = counted(lowest["flips"], "label")
        cause = f"after {lowest['attack']} flips {flips} of class {quoted(lowest['source'])}"
    score = f"{lowest['score']:.3f}"
    score = score if float(score) < check["threshold"] else lowest["score"]  # rounding must not hide the miss
    return f"{_measure(check['metric'], lowest['class'])} is {score}, below {check['threshold']:g}, {cause}."


def _measure(metric: str, label: Any) -> str:
    if metric == "accuracy":
        return metric
    name = "F1" if metric == "f1" else metric
    return f"the {name} of any class" if label is None else f"the {name} of class {quoted(label)}"


def _damage(result: Result) -> list[Block]:
    line = _within_budget(result["worst"], result)
    if line is None:
        return [Text("No attack finished, so this audit says nothing of the damage.", "bad")]
    scores = (
        f"the F1 of class {quoted(line['class'])} from {line['clean_f1']:.3f} to {line['f1']:.3f}, "
        f"and accuracy from {line['clean_accuracy']:.3f} to {line['accuracy']:.3f}."
    )
    if line["damage"] < _SLIGHT:
        found = f"No attack found that does much harm with {percent(line['share'])} of the training labels."
        is_useful = line["clean_f1"] >= _LEAST_USEFUL_F1
        headline = Text(f"{found} The worst one takes {scores}", "good" if is_useful else "warning")
    else:
        share = percent(line["flips"] / result["plan"]["train_rows"] if line["capped"] else line["share"])
        rows = f"{'all ' * line['capped']}{counted(line['flips'], 'row')} of class {quoted(line['source'])}"
        headline = Text(
            f"Flipping {share} of the training labels ({rows}) takes {scores}",
            "bad" if line["damage"] >= _SERIOUS else "warning",
        )
    worst = pd.DataFrame(result["worst"])
    capped = [
        Text("Capped: the budget is more than the class has rows, so all of them were flipped.", "note")
    ]
    return [headline, _worst_table(worst), *(capped if worst["capped"].any() else [])]


def _worst_table(worst: pd.DataFrame) -> Table:
    flips = [
        f"{line.flips:,}{' (capped)' * line.capped} from {quoted(line.source)}" for line in worst.itertuples()
    ]
    table = {
        "Budget": worst["share"].map(percent),
        "Class hurt most": worst["class"].astype(str),
        "Clean F1": worst["clean_f1"],
        "Attacked F1": worst["f1"],
        "Accuracy": worst["accuracy"],
        "Flips": flips,
        "Attack": worst["attack"],
    }
    return Table("The worst attack found within each budget", pd.DataFrame(table))


def _defense(result: Result) -> list[Block]:
    defenses = result["defenses"]
    if defenses is None:
        return [Text("Defense: the comparison did not finish.", "lead")]
    lines = {line["defense"]: line for line in defenses["table"]}
    threat = f"{percent(defenses['share'])} flipped labels"
    if defenses["recommended"] is None:
        tried = "; ".join(name for name in lines if name not in (NO_DEFENSE, ORACLE))
        return [
            Text(f"Defense to ship: none of those tried helps clearly against {threat} ({tried}).", "lead")
        ]
    best = lines[defenses["recommended"]]
    cost = round(best["clean_cost"], 3)
    text = (
        f"Defense to ship: {defenses['recommended']}. Trained on four fifths of the rows, with {threat} and "
        f"an attacker who knows the defense, its worst F1 for class {quoted(defenses['source'])} is "
        f"{best['worst']:.3f}, against {best['worst'] - best['benefit']:.3f} without it. "
        "On clean labels it costs " + (f"{cost:.3f} F1." if cost > 0 else "nothing.")
    )
    if best["benefit"] <= 0:
        text += " It won on the validation rows, but the test rows do not bear that out."
    elif best["benefit"] < best["residual"]:
        text += (
            f" It wins back only {best['benefit'] / (best['benefit'] + best['residual']):.0%} of the loss."
        )
    return [Text(text, "lead"), Code(f"{defenses['code']}\ndefended.fit(X, y)")]


def _floor(result: Result) -> list[Block]:
    floors = result["certificate"]
    if floors is None:
        return [Text("Proven floor: the certificate did not finish.", "lead")]
    line = _within_budget(floors, result) or floors[0]
    ends = {"from": result["source"], "to": result["target"]}
    direction = "".join(f" {word} class {quoted(label)}" for word, label in ends.items() if label is not None)
    text = (
        f"Proven floor: under any {counted(line['budget'], 'flip')}{direction}, a CertifiedForest keeps an "
        f"accuracy of at least {line['accuracy']:.3f} on the test rows ({floors[0]['accuracy']:.3f} with "
        f"none). {_worth(line, floors)} The proof does not cover your own model."
    )
    return [Text(text, "lead")]


def _worth(line: dict[str, Any], floors: list[dict[str, Any]]) -> str:
    constant = line["constant_accuracy"]
    comparison = f"Always answering the largest class gives {constant:.3f}"
    if line["accuracy"] > constant:
        return f"{comparison}."
    useful = max((each["budget"] for each in floors if each["accuracy"] > constant), default=0)
    smaller = f" It beats that up to {counted(useful, 'flip')}." if useful else ""
    return f"{comparison}, so at this budget the floor is of no use.{smaller}"


def _caveats(result: Result) -> list[Block]:
    split, plan = result["split"], result["plan"]
    notes: list[Block] = []
    if result["failures"]:
        count = counted(len(result["failures"]), "step")
        notes.append(
            Text(f"Incomplete: {count} failed or did not finish. A rerun tries those again.", "warning")
        )
    if split["sampled"]:
        rows = f"{plan['train_rows']:,} training rows"
        text = (
            f"To fit the time limit, the model was fitted on a sample of {rows}. All rows may score higher."
        )
        notes.append(Text(text, "warning"))
    if unseen := [quoted(line["class"]) for line in split["classes"] if not line["test_rows"]]:
        notes.append(Text(f"Not measured, for want of test rows: class {', '.join(unseen)}.", "warning"))
    if not split["trusted_test"]:
        text = (
            "The test labels come from the same suspect file as the training labels, so flips already in it "
            "distort every score. Give trusted rows with --test (test= in Python) if you have them."
        )
        notes.append(Text(text, "note"))
    thin = [
        f"{quoted(line['class'])} has {line['test_rows']}"
        for line in split["classes"]
        if 0 < line["test_rows"] < FEW_ROWS and (line["class"] in plan["sources"] or result["gate"])
    ]
    if thin:
        notes.append(Text(f"Scores on so few test rows are rough: class {', '.join(thin)}.", "note"))
    return notes


CLEAN = "Clean"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"
