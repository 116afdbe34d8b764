"""An audit's report, section by section, from nothing but its result.json."""

import pandas as pd

from timberguard.attacks.names import attack_named
from timberguard.defenses.certificates.proof import GUARANTEES
from timberguard.report.audit_verdict import CLEAN, Result, counted, percent, quoted, verdict_blocks
from timberguard.studies.audit.whereabouts import FLIPPED, OTHER, SPARED
from timberguard.studies.study import Block, Bullets, Chart, Code, Section, Study, Table, Text

_UNFINISHED: list[Block] = [Text("This part did not finish. The last section says why.", "warning")]


def audit_study(result: Result) -> Study:
    data, split = result.get("data"), result["split"]
    sections = {
        "Verdict": verdict_blocks(result),
        "Damage": _damage(result) if result["worst"] else _UNFINISHED,
        "Defenses": _defenses(result) if result["defenses"] else _UNFINISHED,
        "Certificate": _certificate(result) if result["certificate"] else _UNFINISHED,
        "Suspect rows": _suspects(result) if result["scan"] else _UNFINISHED,
        "Where the flips fall": _flips(result) if result["flips"] else _UNFINISHED,
        "Data and settings": _settings(result),
    }
    return Study(
        "Label-flip audit" + (f" of {data['file']}" if data else ""),
        [Section(title, blocks) for title, blocks in sections.items()],
        f"{result['model'].partition('(')[0]} · {counted(split['rows'], 'row')} · "
        f"{counted(split['features'], 'feature')} · {len(split['classes'])} classes",
        versions=result["versions"],
    )


def own_class_scores(result: Result) -> pd.DataFrame:
    """A line per source, attack and budget, with the scores of the source class."""
    lines = [line for line in result["damage"] if line["class"] == line["source"]]
    return pd.DataFrame(lines).drop(columns="class", errors="ignore")


def damage_charts(result: Result) -> list[Chart]:
    """For each source class, the F1 of the class that its flips hurt most."""
    hurt = {source: source for source in result["plan"]["sources"]}
    hurt |= {line["source"]: line["class"] for line in result["worst"]}
    # An attack that ran at one budget stays a point: a line from 0 would be a guess.
    lined = [attack_named(name).name for name in result["plan"]["attacks"]]
    options = {"x": "share", "y": "f1", "series": "attack", "spread": "f1_sd", "x_percent": True}
    options |= {"x_label": "Budget, as a share of the training rows", "y_label": "F1"}
    charts = []
    for source, label in hurt.items():
        lines = [line for line in result["damage"] if (line["source"], line["class"]) == (source, label)]
        starts = [line | {"attack": name} for line in lines if line["attack"] == CLEAN for name in lined]
        points = pd.DataFrame(starts + [line for line in lines if line["attack"] != CLEAN])
        if lines:
            charts.append(
                Chart(f"F1 of {quoted(label)}, flips from {quoted(source)}", "curves", points, options)
            )
    return charts


def _damage(result: Result) -> list[Block]:
    plan, scores, classes = result["plan"], own_class_scores(result), result["split"]["classes"]
    text = "Each point is your own model, refitted on the flipped labels under seeds that no attack saw. "
    text += (
        f"Bands are one standard deviation over {plan['refits']} seeds; they leave out the luck of the split."
        if plan["refits"] > 1
        else "There was time for one seed only, so no spread is shown."
    )
    if result["source"] is None and len(plan["sources"]) < len(classes):
        text += f" Of the {len(classes)} classes, the {len(plan['sources'])} most exposed were attacked."
    if (scores["flips"] < scores["budget"]).any():
        text += " A curve ends flat where the budget is capped at the size of the class."
    table = scores.assign(source=scores["source"].astype(str), share=scores["share"].map(percent))
    headings = {"source": "Class", "attack": "Attack", "share": "Budget", "flips": "Flips", "f1": "F1"}
    headings |= {"f1_sd": "±", "precision": "Precision", "recall": "Recall", "accuracy": "Accuracy"}
    return [
        Text(text),
        *damage_charts(result),
        Table("The scores of each source class", _headed(table, headings), folded=True),
    ]


def _defenses(result: Result) -> list[Block]:
    defenses = result["defenses"]
    table = pd.DataFrame(defenses["table"]).drop(columns="residual")
    headings = {"defense": "Defense", "clean_cost": "Cost when clean", "worst": "Worst", "benefit": "Gain"}
    title = (
        f"F1 of class {quoted(defenses['source'])} with {percent(defenses['share'])} of the labels flipped"
    )
    note = (
        "Opposite: flips the other way. Aimed: an attack built to get past that defense. "
        "Gain: the worst case, less that of no defense. The oracle drops exactly the flipped rows, which no "
        "real defense knows. All train on four fifths of the training rows; the rest are the validation rows."
    )
    table = table.rename(columns=headings | {"validation_worst": "Worst on validation"})
    return [Text(defenses["verdict"]), Table(title, table), Text(note, "note")]


def _certificate(result: Result) -> list[Block]:
    floors = pd.DataFrame(result["certificate"])
    recalls = {f"recall_{label}": f"Recall of {quoted(label)}" for label in result["plan"]["sources"]}
    headings = {"budget": "Flips", "accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy"}
    headings |= recalls | {"constant_accuracy": "Constant answer", "exact": "Exact"}
    text = (
        "Attacks show how bad it can get at least; these floors show how bad at most. They hold for a "
        f"CertifiedForest shipped in place of your model, on these test rows. {GUARANTEES['given']}"
    )
    code = f"certified = CertifiedForest(random_state={result['seed']}).fit(X, y)"
    return [
        Text(text),
        Chart("Accuracy against the budget", "floor", floors, {"model": "CertifiedForest"}),
        Table("Proven floors", _headed(floors, headings)),
        Code(f"from timberguard.defenses import CertifiedForest\n\n{code}"),
    ]


def _suspects(result: Result) -> list[Block]:
    scan = result["scan"]
    lines = pd.DataFrame(scan["riskiest"]).astype({"label": str, "likely_label": str})
    headings = {"label": "Label", "likely_label": "Likely label", "risk": "Risk", "flagged": "Flagged"}
    ids = pd.DataFrame(lines["ids"].tolist(), dtype=object).map(str, na_action="ignore")
    table = pd.concat(
        [lines["row"].rename("Row"), ids, _headed(lines, headings | {"action": "Advice"})], axis=1
    )
    title = f"The riskiest {len(table)} of {counted(scan['rows'], 'row')} scanned"
    return [
        Text(scan["summary"]),
        Table(title, table, folded=not scan["flagged"]),
        Text(
            "Rows are counted from 0. The scan is of your labels as given, not of the attacks above.", "note"
        ),
    ]


def _flips(result: Result) -> list[Block]:
    flips, source = result["flips"], quoted(result["flips"]["source"])
    names = {OTHER: "Other classes", SPARED: f"Rest of {source}", FLIPPED: "Flipped"}
    points = pd.DataFrame(flips["points"]).replace({"group": names})
    axes = {"x_label": "First principal component", "y_label": "Second principal component"}
    blocks: list[Block] = [
        Text(
            f"The worst attack, {flips['attack']}, flipped {counted(flips['flips'], 'label')} of class "
            f"{source}. Labels of rows like these are the ones most worth checking at their origin."
        ),
        Chart("A sample of the training rows", "scatter", points, {"groups": [*names.values()], **axes}),
    ]
    if flips["features"]:
        headings = {
            "feature": "Feature",
            "condition": "Value",
            FLIPPED: "Flipped rows",
            SPARED: names[SPARED],
        }
        formats = dict.fromkeys([headings[FLIPPED], headings[SPARED]], ".0%")
        table = _headed(pd.DataFrame(flips["features"]), headings)
        blocks.append(Table("What sets the flipped rows apart", table, formats))
    return blocks


def _settings(result: Result) -> list[Block]:
    split, plan = result["split"], result["plan"]
    classes = pd.DataFrame(split["classes"]).astype({"class": str})
    origin = "held out by class, with duplicate rows kept on one side"
    facts = [
        *_reading(result),
        f"Split: {plan['train_rows']:,} training rows; {classes['test_rows'].sum():,} test rows, "
        + ("given separately" if split["trusted_test"] else origin),
        f"Model: {result['model']}",
        f"Seeds: {result['seed']} for the split and the attacks; "
        f"{', '.join(map(str, result['refit_seeds']))} for the refits",
        f"Time: limit {plan['time_limit']:,g} s; the plan's estimate {plan['estimated_seconds']:,.0f} CPU s",
    ]
    headings = {"class": "Class", "train_rows": "Training rows", "test_rows": "Test rows"}
    lists = {
        "Left out for time": plan["left_out"],
        "Failed or unfinished": [f"{step}: {cause}" for step, cause in result["failures"].items()],
    }
    return [
        Bullets("", facts),
        Table("Classes", _headed(classes, headings), folded=len(classes) > 6),
        *(Bullets(title, items) for title, items in lists.items() if items),
    ]


def _reading(result: Result) -> list[str]:
    if not (data := result.get("data")):
        return []
    kinds = ", ".join(f"{kind} ({len(names):,})" for kind, names in data["features"].items())
    left_out = ", ".join(f"{name} ({reason})" for name, reason in data["left_out"].items())
    return [
        f"Read: {data['file']}, {counted(data['rows'], 'row')}, label {quoted(data['label'])}",
        f"Features by type: {kinds}",
        f"Columns left out: {left_out or 'none'}",
        *data["notes"],
    ]


def _headed(table: pd.DataFrame, headings: dict[str, str]) -> pd.DataFrame:
    return table[list(headings)].rename(columns=headings)
