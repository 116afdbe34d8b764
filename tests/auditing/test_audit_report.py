"""Reports that are saved and loaded, and their figures for a tracker."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from timberguard import AuditReport, InputError

STORED = Path(__file__).parents[1] / "results"


def test_a_saved_report_loads_as_it_was(report, tmp_path):
    report.save(tmp_path)
    loaded = AuditReport.load(tmp_path)
    assert (loaded.result, loaded.verdict) == (report.result, report.verdict)
    for name in ("suspects", "flips"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(report, name), check_dtype=False)


def test_an_audit_that_the_second_release_stored_loads_whole_and_draws(tmp_path):
    loaded = AuditReport.load(STORED / "version_2")
    assert loaded.result == json.loads((STORED / "version_2" / "result.json").read_text())
    assert (len(loaded.suspects), len(loaded.flips), loaded.flips.loc[193, "id"]) == (240, 9, "m193")
    loaded.save(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "about 25 labels look flipped" in page and "goes from 0.769 to 0.583" in page
    assert AuditReport.load(tmp_path).suspects.equals(loaded.suspects)


def test_an_audit_of_format_1_loads_and_its_labels_keep_their_type(tmp_path):
    shutil.copy(STORED / "version_1" / "python.json", tmp_path / "result.json")
    (tmp_path / "flips.csv").write_text("row,source,target\n7,1,0\n")
    loaded = AuditReport.load(tmp_path)
    assert loaded.suspects.empty and loaded.flips.to_dict("index") == {7: {"source": 1, "target": 0}}
    assert loaded.metrics["worst_f1"] == pytest.approx(0.626, abs=1e-3) and loaded.passed is None


def test_a_folder_without_a_sound_result_is_refused_with_the_cause(report, tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        AuditReport.load(tmp_path)
    (tmp_path / "result.json").write_text(json.dumps(report.result | {"measure": {"metric": "f1"}}))
    with pytest.raises(InputError, match=r"measure\.title: Field required"):
        AuditReport.load(tmp_path)


def test_metrics_are_the_verdicts_figures_under_names_that_trackers_accept():
    stored = AuditReport.load(STORED / "version_2")
    expected = {"budget_rows": 9, "clean_f1": 0.769, "worst_f1": 0.583, "slice_recall": 0, "gate_passed": 0}
    expected |= {"backdoor_success": 1, "proven_accuracy": 0.792, "labels_poisoned": 1, "estimated_flips": 25}
    assert {name: round(stored.metrics[name], 3) for name in expected} == expected

    renamed = json.loads(json.dumps(stored.result).replace("f1", "recall@1%fpr"))
    renamed["backdoor"]["passed"] = None
    metrics = AuditReport(renamed, stored.suspects, stored.flips).metrics
    assert "worst_recall_1_fpr" in metrics and "backdoor_success" not in metrics
    assert all(re.fullmatch(r"\w+", name) and type(value) is float for name, value in metrics.items())
