"""Audits that the first release stored: with a gate from the command, and of four classes from Python."""

import json
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest

from timberguard.report.files import draw_report, read_result
from timberguard.report.verdict import answers
from timberguard.results.upgrade import from_version_1

SCHEMA = json.loads(files("timberguard.results").joinpath("result.schema.json").read_text())
STORED = sorted(Path(__file__).with_name("version_1").glob("*.json"))


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, value


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_every_value_is_kept_and_drawn(path):
    old = json.loads(path.read_text())
    new = from_version_1(json.loads(path.read_text()))
    jsonschema.validate(new, SCHEMA)
    assert read_result(path).to_plain() == new
    changed = set(leaves(old)) - set(leaves(new))
    assert {path[:2] for path, _ in changed} == {
        ("format_version",),
        ("plan", "attacks"),
    }  # now as tables spell them
    page = draw_report(path)
    scores = [line["f1"] for line in old["worst"]] + [line["worst"] for line in old["defenses"]["table"]]
    assert all(
        f">{score:.3f}<" in page for score in scores + [line["accuracy"] for line in old["certificate"]]
    )
    assert "did not try slices or backdoors" in page and "four fifths" in page


def test_evidence_of_poison_now_leads_and_the_gate_stands():
    labels, _, gate, _ = answers(read_result(STORED[0]))
    assert labels.headline == "Yes: about 24 labels look flipped, from “spam” to “ham”."
    assert gate.tone == "bad" and "is 0.806 with 16 flipped labels" in gate.points[0][1]


def test_classes_that_no_attack_aimed_at_are_counted():
    harm = answers(read_result(STORED[1]))[1]
    assert "aimed at 2 of the 4 classes" in harm.note


def test_an_audit_in_which_nothing_finished_draws(tmp_path):
    old = json.loads(STORED[0].read_text())
    old |= dict.fromkeys(["defenses", "certificate", "scan", "flips"]) | {"worst": [], "damage": []}
    old["failures"], old["gate"]["outcome"] = {"The scan": "The time ran out."}, "unfinished"
    old["gate"]["checks"][0] |= {"lowest": None, "missed": False}
    (tmp_path / "result.json").write_text(json.dumps(old))
    page = draw_report(tmp_path / "result.json")
    assert "Unknown: no attack finished" in page and "it is unfinished" in page
