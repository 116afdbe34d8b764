"""`timberguard reproduce`: run a paper's evaluation again."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from timberguard.cli.options import Jobs, OutputOptions, Scheduler, Seed
from timberguard.cli.outputs import output_folder
from timberguard.cli.terminal import progress_bar, say, show_frame
from timberguard.errors import InputError

_FILES = ["report.html", "tables.md", "result.json"]

Paper = Annotated[Literal["timber", "risk"], Argument(help="The Timber paper, or the risk-based ensembles'.")]
DataDir = Annotated[
    Path | None, Option(metavar="DIR", help="Holds NAME.csv for each set. Default: download from OpenML.")
]
Sets = Annotated[str | None, Option(metavar="LIST", help="Only these data sets, such as spambase,musk2.")]
Quick = Annotated[bool, Option("--quick", help="A small form that takes under a minute.")]
GridSearch = Annotated[bool, Option("--grid-search", help="timber: search for the forests of Table IV.")]
RefitSeconds = Annotated[
    float | None, Option(min=0, help="timber: extrapolate a Greedy or GES run that would take longer.")
]


def reproduce(
    paper: Paper,
    output: OutputOptions,
    data_dir: DataDir = None,
    sets: Sets = None,
    quick: Quick = False,
    grid_search: GridSearch = False,
    refit_seconds: RefitSeconds = None,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
    seed: Seed = 0,
) -> None:
    """Reproduce a paper's tables and figures. Run it again with the same --out to resume."""
    from timberguard.report.document import TableBlock
    from timberguard.report.files import save_study
    from timberguard.runner import Runner
    from timberguard.studies.risk_paper import reproduce_risk
    from timberguard.studies.timber_paper import reproduce_timber

    if paper == "risk" and (grid_search or refit_seconds is not None):
        raise InputError("--grid-search and --refit-seconds are for `reproduce timber`.")
    timber = partial(reproduce_timber, grid_search=grid_search, refit_seconds=refit_seconds)
    run = timber if paper == "timber" else reproduce_risk
    names = None if sets is None else [name.strip().lower() for name in sets.split(",")]
    with output_folder(output, f"reproduce-{paper}", _FILES) as folder:
        with progress_bar("Reproducing") as progress:
            runner = Runner(jobs, store=folder / "cells", scheduler=scheduler, progress=progress)
            study = run(data_dir, quick=quick, sets=names, seed=seed, runner=runner)
        save_study(study, folder)
    for block in study.sections[0].blocks:
        if isinstance(block, TableBlock):
            show_frame(block.frame, block.title)
    say(f"Wrote {', '.join(_FILES)} to {folder}")
