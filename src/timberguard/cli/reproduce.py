"""`timberguard reproduce`: run a paper's evaluation again."""

from functools import partial

from timberguard.cli.commands import ReproduceOptions
from timberguard.cli.outputs import output_folder
from timberguard.cli.terminal import progress_bar, say, show_frame
from timberguard.errors import InputError
from timberguard.report.document import TableBlock
from timberguard.report.files import save_study
from timberguard.runner import Runner
from timberguard.studies.risk_paper import reproduce_risk
from timberguard.studies.timber_paper import reproduce_timber

_FILES = ["report.html", "tables.md", "result.json"]


def reproduce(options: ReproduceOptions) -> None:
    paper, sets = options.paper, options.sets
    if paper == "risk" and (options.grid_search or options.refit_seconds is not None):
        raise InputError("--grid-search and --refit-seconds are for `reproduce timber`.")
    timber = partial(reproduce_timber, grid_search=options.grid_search, refit_seconds=options.refit_seconds)
    run = timber if paper == "timber" else reproduce_risk
    names = None if sets is None else [name.strip().lower() for name in sets.split(",")]
    with output_folder(options.output, f"reproduce-{paper}", _FILES) as folder:
        with progress_bar("Reproducing") as progress:
            runner = Runner(options.jobs, folder / "cells", options.scheduler, progress=progress)
            study = run(options.data_dir, quick=options.quick, sets=names, seed=options.seed, runner=runner)
        save_study(study, folder)
    for block in study.sections[0].blocks:
        if isinstance(block, TableBlock):
            show_frame(block.frame, block.title)
    say(f"Wrote {', '.join(_FILES)} to {folder}")
