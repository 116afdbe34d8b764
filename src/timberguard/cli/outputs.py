"""The output folder, and the JSON files in it."""

import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from timberguard.cli.options import OutputOptions
from timberguard.cli.permissions import as_private_as
from timberguard.errors import InputError
from timberguard.storage import to_json, write_atomically


@contextmanager
def output_folder(
    output: OutputOptions, command: str, files: Sequence[str], made_from: Path | None = None
) -> Iterator[Path]:
    """Hold the folder in which a command may write these files. Enter it before the long work.

    Without --out the folder is a new one, named after the command. What is `made_from` a private file
    is as private.
    """
    is_new = output.out is None or not output.out.exists()
    folder = output.out or _new_folder(command)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out needs a folder, but {folder} is a file.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is writing to {folder}. Choose another --out.") from None
    try:
        with lock, as_private_as([made_from], folder):
            earlier = [name for name in files if (folder / name).exists()]
            if earlier and not output.overwrite:
                raise InputError(
                    f"{folder} already holds {earlier[0]}. Choose another --out, or add --overwrite."
                )
            yield folder
    finally:
        if is_new and all(path.name == ".lock" for path in folder.iterdir()):
            shutil.rmtree(folder)


def default_folders(command: str) -> list[Path]:
    """The folders that runs without --out have made here, the first one first."""
    folders = [path for path in Path().iterdir() if re.fullmatch(rf"timberguard-{command}(-\d+)?", path.name)]
    return sorted(filter(Path.is_dir, folders), key=lambda folder: (len(folder.name), folder.name))


def _new_folder(command: str) -> Path:
    """Making the folder claims it, so that runs which start together get one each."""
    for number in count(1):
        folder = Path(f"timberguard-{command}" if number == 1 else f"timberguard-{command}-{number}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def remove_earlier(folder: Path, names: Iterable[str], inputs: Sequence[Path | None]) -> None:
    """An earlier run's files must not pass for this run's. One that this run read is spared."""
    for path in (folder / name for name in names):
        if path.exists() and not any(file and path.samefile(file) for file in inputs):
            path.unlink()


def write_json(value: object, path: Path) -> None:
    write_atomically(path, to_json(value) + "\n")


def write_result(result: Mapping[str, Any], command: str, folder: Path) -> None:
    """A command's result.json. Its version must rise when a key is removed or changes its meaning."""
    write_json({"format_version": 1, "command": command, **result}, folder / "result.json")
