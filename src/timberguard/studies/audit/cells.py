"""The two parts of an audit that are one cell each: the scan and the certificate."""

from typing import Any

import pandas as pd

from timberguard.defenses import CertifiedForest
from timberguard.diagnostics.scan import scan
from timberguard.encoding import LabelCoding, take_rows
from timberguard.evaluation.floor import floor_and_attack
from timberguard.studies.audit.subject import Subject
from timberguard.studies.study import records


def scan_cell(subject: Subject, all_rows: bool, seed: int) -> dict[str, Any]:
    """The scan's table by column, with class codes for labels, and its findings."""
    scene, X, y = subject.scene, subject.X, subject.y
    if not all_rows:
        X, y = take_rows(X, subject.train_rows), take_rows(y, subject.train_rows)
    suspects = scan(X, y, scene.threat.source, scene.threat.target, random_state=seed)
    labels = LabelCoding(y)
    coded = suspects.assign(label=labels.codes, likely_label=labels.encode(suspects["likely_label"]))
    directions = records(pd.DataFrame(suspects.attrs["directions"]))
    return suspects.attrs | {"directions": directions, "columns": coded.to_dict("list")}


def floor_cell(subject: Subject, budgets: list[int], seed: int) -> list[dict[str, Any]]:
    scene = subject.scene
    direction = {"source": scene.threat.source, "target": scene.threat.target}
    model = CertifiedForest(random_state=seed)
    proof = floor_and_attack(model, scene.X, scene.y, scene.test, budgets, seed=seed, **direction)
    return records(proof.drop(columns="flips").assign(share=proof["budget"] / len(scene.y)))
