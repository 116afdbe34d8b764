"""`timberguard audit`: attacks, scan, defenses and certificate, in one report."""

import json
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit

from timberguard.cli.budgets import parse_budget, parse_budgets
from timberguard.cli.inputs import load_table, load_test
from timberguard.cli.models import load_model
from timberguard.cli.options import (
    WORTH_WORKERS,
    Budgets,
    DataOptions,
    Jobs,
    ModelOptions,
    OutputOptions,
    Scheduler,
    Seed,
    Source,
    SplitOptions,
    Target,
    in_panel,
)
from timberguard.cli.outputs import output_folder, to_json, write_csv, write_json
from timberguard.cli.terminal import json_only, progress_bar, say, show_frame
from timberguard.errors import InputError

if TYPE_CHECKING:
    from timberguard.readers import Table
    from timberguard.studies.audit.run import Audit, Findings

_FILES = ["report.html", "result.json", "suspects.csv", "flips.csv", "plan.json"]
_STYLES = {"bad": "bold red", "warning": "bold yellow", "good": "bold green", "note": "dim"}

_option = in_panel("Audit")


@dataclass(frozen=True)
class AuditOptions:
    """How much is tried, and what must hold."""

    budget: Annotated[
        str | None,
        _option("The budget that the verdict and the gate judge. Default: the largest.", metavar="N|N%"),
    ] = None
    fail_under: Annotated[
        list[str] | None,
        _option(
            "Exit with 1 below this: f1=0.85 for the worst class, or f1:CLASS=0.85.", metavar="METRIC=SCORE"
        ),
    ] = None
    time_limit: Annotated[float, _option("The work is planned to fit into this.", metavar="SECONDS")] = 600
    as_json: Annotated[bool, _option("Print only result.json on standard output.", "--json")] = False


def audit(
    data: DataOptions,
    split: SplitOptions,
    model: ModelOptions,
    options: AuditOptions,
    output: OutputOptions,
    source: Source = None,
    target: Target = None,
    budgets: Budgets = "1%,2%,5%,10%",
    seed: Seed = 0,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Attack, scan, defend and certify, in one report. Run it again to resume."""
    from timberguard.studies.audit.request import Request
    from timberguard.studies.audit.run import Audit

    with json_only(options.as_json):
        request = Request(
            budgets=parse_budgets(budgets),
            budget=None if options.budget is None else parse_budget(options.budget),
            fail_under=options.fail_under,
            time_limit=options.time_limit,
            test_size=split.test_size,
            seed=seed,
        )
        estimator, table = load_model(model, seed), load_table(data)
        test = load_test(data, split, table)
        request = replace(request, source=table.class_named(source), target=table.class_named(target))
        planned = Audit(estimator, table.X, table.y, None if test is None else (test.X, test.y), request)
        result = _carry_out(planned, table, output, jobs, scheduler)
    if options.as_json:
        print(to_json(result))
    if result["gate"] and result["gate"]["outcome"] != "passed":
        raise Exit(1)
    if not result["worst"]:
        raise InputError("No attack finished. {}: {}".format(*next(iter(result["failures"].items()))))


def _carry_out(
    planned: "Audit", table: "Table", output: OutputOptions, jobs: int, scheduler: str | None
) -> dict[str, Any]:
    from timberguard.runner import Runner

    out, description = output.out or Path("timberguard-audit"), planned.describe()
    runner = Runner(jobs if planned.seconds > WORTH_WORKERS else min(abs(jobs), 1), out / "cells", scheduler)
    # An audit's files are never lost, so only those of something else are in the way.
    in_the_way = [] if _audit_in(out) else _FILES
    with output_folder(replace(output, out=out), "audit", in_the_way) as folder, runner:
        if _audit_in(folder) != planned.fingerprint:
            _clear(folder, output.overwrite)
        write_json(description, folder / "plan.json")
        _show_plan(description)
        with progress_bar("Auditing") as progress:
            try:
                findings = planned.run(runner, progress, table.ids)
            except KeyboardInterrupt:
                say("Stopped. The same command goes on from here.")
                raise
        result = findings.result | {"data": table.summary()}
        _write(findings, result, table, folder)
    _show_verdict(result)
    say(f"Report: {folder / 'report.html'}")
    return result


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


def _write(findings: "Findings", result: dict[str, Any], table: "Table", folder: Path) -> None:
    from timberguard.report.files import save_result

    save_result(result, folder)
    for name, rows in {"suspects.csv": findings.suspects, "flips.csv": findings.flips}.items():
        write_csv(table.identify(rows, rows.index), folder / name)


def _show_plan(description: dict[str, Any]) -> None:
    from timberguard.studies.audit.plan import percent

    plan, split = description["plan"], description["split"]
    test_rows = sum(line["test_rows"] for line in split["classes"])
    origin = "from --test" if split["trusted_test"] else "held out of the same file"
    say(f"Split: {plan['train_rows']:,} training rows; {test_rows:,} test rows {origin}")
    say(
        f"Plan: flips from class {', '.join(map(str, plan['sources']))} at "
        f"{', '.join(map(percent, plan['budgets']))}; about {plan['estimated_seconds']:,.0f} CPU seconds"
    )
    if plan["estimated_seconds"] > plan["time_limit"]:
        say("  That is over the time limit, but it is the least that an audit needs.")
    if plan["left_out"]:
        say(f"  Left out for time: {'; '.join(plan['left_out'])}")


def _show_verdict(result: dict[str, Any]) -> None:
    from timberguard.report.audit_verdict import verdict_blocks
    from timberguard.studies.study import Code, Table, Text

    for block in verdict_blocks(result):
        match block:
            case Text():
                say()
                say(block.text, style=_STYLES.get(block.tone))
            case Table():
                show_frame(block.frame, block.title)
            case Code():
                for line in filter(None, block.code.splitlines()):
                    say(f"    {line}")
    for step, cause in result["failures"].items():
        say(f"  {step}: {cause}")
    say()
