"""`timberguard audit`: attacks, scan, defenses and certificate, in one report."""

import json
from dataclasses import replace
from itertools import count
from pathlib import Path

from typer import Exit

from timberguard.auditing.audit_report import AuditReport
from timberguard.auditing.request import Request
from timberguard.auditing.run import Audit
from timberguard.cli.budgets import parse_budget, parse_budgets
from timberguard.cli.commands import AuditOptions
from timberguard.cli.experiment import Loaded, load_experiment
from timberguard.cli.floors import why_no_floor
from timberguard.cli.options import (
    WORTH_WORKERS,
    as_arguments,
)
from timberguard.cli.outputs import output_folder, write_json
from timberguard.cli.scan_findings import with_file_rows
from timberguard.cli.terminal import json_only, progress_bar, say
from timberguard.errors import InputError
from timberguard.report.verdict import verdict_lines
from timberguard.results.audit import AuditResult
from timberguard.results.parts import PlanSummary
from timberguard.reviewing import load_answers
from timberguard.runner import Runner
from timberguard.storage import plain, to_json

_FILES = ["report.html", "result.json", "suspects.csv", "flips.csv", "plan.json"]
_STYLES = {
    "bad": "bold red",
    "warning": "bold yellow",
    "good": "bold green",
    "open": "bold",
    "action": "bold",
    "code": "cyan",
    "note": "dim",
}


def audit(options: AuditOptions) -> None:
    with json_only(options.as_json):
        request = Request(
            budgets=None if options.budgets is None else parse_budgets(options.budgets),
            budget=None if options.budget is None else parse_budget(options.budget),
            fail_under=options.fail_under,
            attacks=[name.strip() for name in options.attacks.split(",")] if options.attacks else (),
            defenses=None if options.defenses is None else options.defenses.split(","),
            time_limit=options.time_limit,
        )
        loaded = load_experiment(options, None)
        trusted = loaded.pair(options.trusted)
        most_flips = max(request.budgets_in_rows(loaded.experiment)[1])
        planned = Audit(
            loaded.experiment,
            replace(request, metric=loaded.metric, why_no_floor=why_no_floor(loaded, most_flips)),
            trusted and loaded.experiment.data.alike("--trusted", trusted),
            None if options.reviewed is None else load_answers(options.reviewed, loaded.table),
        )
        report = _carry_out(planned, loaded, options)
    if options.as_json:
        print(to_json(report.result))
    if report.passed is False:
        raise Exit(1)
    if report.worst.empty:
        step, cause = next(iter(report.result["failures"].items()))
        raise InputError(f"No attack finished. {step}: {cause}")


def _carry_out(planned: Audit, loaded: Loaded, options: AuditOptions) -> AuditReport:
    output, jobs = options.output, options.jobs
    out = output.out or Path("timberguard-audit")
    table = loaded.table
    runner = Runner(
        jobs if planned.seconds > WORTH_WORKERS else min(abs(jobs), 1), out / "cells", options.scheduler
    )
    planned.check_model(Runner(1))
    # An audit's files are never lost, so only those of something else are in the way.
    in_the_way = [] if _audit_in(out) else _FILES
    with output_folder(replace(output, out=out), "audit", in_the_way, table.path) as folder, runner:
        if output.overwrite:
            runner.forget()
        if output.overwrite or _audit_in(folder) != planned.fingerprint:
            _clear(folder, output.overwrite)
        setup = planned.describe()
        write_json(setup.to_plain(), folder / "plan.json")
        _show_plan(setup.plan)
        with progress_bar("Auditing") as progress:
            try:
                report = planned.run(runner, progress, table.ids_beside(["reporter", "time"]), table.lines)
            except KeyboardInterrupt:
                say("Stopped. The same command goes on from here.")
                raise
        report = _in_terms_of_the_file(report, loaded, options)
        report.save(folder)
    _show_verdict(report)
    say(f"Report: {folder / 'report.html'}")
    return report


def _in_terms_of_the_file(report: AuditReport, loaded: Loaded, options: AuditOptions) -> AuditReport:
    """With what was read and typed, and with the file's own row numbers and ids."""
    table = loaded.table
    result = report.result | plain({"data": loaded.describe()["data"], "arguments": _arguments(options)})
    result["scan"] = result["scan"] and with_file_rows(result["scan"], table)
    suspects, flips = (
        table.identify(rows, rows.index).set_index("row") for rows in (report.suspects, report.flips)
    )
    return replace(report, result=result, suspects=suspects, flips=flips)


def _arguments(options: AuditOptions) -> dict[str, list[str]]:
    """The options as they would be typed again, so that the report can offer commands that run."""
    groups = {"split": options.split, "model": options.model, "threat": options.threat}
    return {name: as_arguments(group) for name, group in groups.items()} | {
        "data": [*as_arguments(options.data), *as_arguments(options.roles)],
        "trusted": [] if options.trusted is None else ["--trusted", str(options.trusted)],
    }


def _audit_in(folder: Path) -> str | None:
    """The fingerprint of the audit that was started in this folder, if any."""
    try:
        return json.loads((folder / "plan.json").read_bytes())["fingerprint"]
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _clear(folder: Path, overwrite: bool) -> None:
    """Put an earlier audit's files aside, so that none can pass for this one's."""
    earlier = [folder / name for name in _FILES if (folder / name).exists()]
    if overwrite or not (folder / "result.json").exists():
        for path in earlier:
            path.unlink()
        return
    aside = next(path for number in count(1) if not (path := folder / f"earlier-{number}").exists())
    aside.mkdir()
    for path in earlier:
        path.rename(aside / path.name)
    say(f"The data or the settings have changed. The earlier results are now in {aside}")


def _show_plan(plan: PlanSummary) -> None:
    budgets = ", ".join(f"{rows:,}" for rows in plan.budgets_rows)
    say(f"Plan: budgets of {budgets} rows; about {plan.estimated_seconds:,.0f} CPU seconds")
    if plan.estimated_seconds > plan.time_limit:
        say("  That is over the time limit, but it is the least that an audit needs.")
    if plan.left_out:
        say(f"  Further steps left out for their cost, and listed in plan.json: {len(plan.left_out)}")


def _show_verdict(report: AuditReport) -> None:
    say()
    for text, tone in verdict_lines(AuditResult.from_plain(report.result)):
        say(text, style=_STYLES.get(tone))
