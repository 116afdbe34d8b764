"""Bring an audit of format version 1 up to date, so that one page draws both. No stored value is dropped."""

from typing import Any

from timberguard.attacks.names import attack_named
from timberguard.evaluation.experiment import FEW_ROWS
from timberguard.scoring.metrics import metric_named
from timberguard.threat import budget_in_rows


def from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    plan, split, rows = old["plan"], old["split"], old["plan"]["train_rows"]
    in_rows = {line["share"]: line["budget"] for line in old["worst"]}

    def rows_of(share: float) -> int:
        return in_rows.get(round(share, 10), budget_in_rows(float(share), rows))

    judged = rows_of(plan["budget"])
    # Each budget was then read for the class that it hurt most. The judged one names the report's class.
    hurt = [line["class"] for line in old["worst"] if line["budget"] <= judged]
    label = [plan["sources"][0], *hurt][-1]
    thin = [
        line["class"] for line in split["classes"] if min(line["train_rows"], line["test_rows"]) < FEW_ROWS
    ]
    new = {
        "format_version": 2,
        "upgraded_from": 1,
        "date": None,
        "model_settings": {},
        "threat": {"source": old["source"], "target": old["target"], "action": "flip"}
        | {"editable": None, "compromised": None, "reachable_rows": rows},
        "split": split | {"by": [], "unused": 0, "thin": thin},
        "plan": plan
        | {"attacks": [attack_named(name).name for name in plan["attacks"]]}
        | {"budget_rows": judged, "budgets_rows": sorted(map(rows_of, plan["budgets"]))},
        "measure": {"metric": "f1", "title": "F1", "class": label, "higher_is_better": True},
        "clean": {},
        "worst": [line | {"seeds": plan["refits"]} for line in old["worst"]],
        "damage": [line | {"seeds": plan["refits"]} for line in old["damage"]],
        "gate": old["gate"] and _gate(old),
        "defenses": old["defenses"] and _defenses(old["defenses"]),
        "scan": old["scan"] and _scan(old["scan"]),
        "slices": [],
        "backdoor": None,
        "notes": ["An earlier timberguard made this audit, and did not try slices or backdoors."],
        "certified": "CertifiedForest",
    }
    if data := old.get("data"):
        new["arguments"] = {"data": [data["file"], "--label", str(data["label"])], "trusted": []}
    return old | new


def _gate(old: dict[str, Any]) -> dict[str, Any]:
    def upgraded(check: dict[str, Any]) -> dict[str, Any]:
        metric, lowest = check["metric"], check["lowest"]
        if lowest is not None:
            clean = (line for line in old["damage"] if line["budget"] == 0)
            scores = (line[metric] for line in clean if lowest["class"] in (None, line["class"]))
            lowest = lowest | {"clean": next(scores, None)}
        return check | {"title": metric_named(metric).title, "higher_is_better": True, "lowest": lowest}

    gate = old["gate"]
    untried = list(old["failures"]) if gate["outcome"] == "unfinished" else []
    return gate | {"checks": [*map(upgraded, gate["checks"])], "poisoned": [], "untried": untried}


def _defenses(defenses: dict[str, Any]) -> dict[str, Any]:
    added: dict[str, Any] = {"review": None, "dropped": [], "worst_attacks": [], "scores": []}
    return defenses | added | {"metric": "f1", "positive": defenses["source"]}


def _scan(scan: dict[str, Any]) -> dict[str, Any]:
    outcome = "poisoned" if scan["flagged"] or scan["estimated_flips"] else "no evidence"
    return scan | {"outcome": outcome, "regions": [], "conflicts": [], "evidence": {}, "roles": {}}
