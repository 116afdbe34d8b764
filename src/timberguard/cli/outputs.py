"""The output folder, and the JSON files in it."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from timberguard.cli.options import OutputOptions
from timberguard.errors import InputError
from timberguard.storage import to_json


@contextmanager
def output_folder(output: OutputOptions, command: str, files: Sequence[str]) -> Iterator[Path]:
    """Hold the folder in which a command may write these files. Enter it before the long work.

    Without --out the folder is a new one, named after the command.
    """
    from filelock import FileLock, Timeout

    folder = output.out or _unused_folder(f"timberguard-{command}")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out needs a folder, but {folder} is a file.")
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is writing to {folder}. Choose another --out.") from None
    try:
        with lock:
            earlier = [name for name in files if (folder / name).exists()]
            if earlier and not output.overwrite:
                raise InputError(
                    f"{folder} already holds {earlier[0]}. Choose another --out, or add --overwrite."
                )
            yield folder
    finally:
        if is_new and all(path.name == ".lock" for path in folder.iterdir()):
            shutil.rmtree(folder)


def _unused_folder(stem: str) -> Path:
    candidates = (Path(stem if number == 1 else f"{stem}-{number}") for number in count(1))
    return next(folder for folder in candidates if not folder.exists())


def write_json(value: object, path: Path) -> None:
    write_file(to_json(value) + "\n", path)


def write_result(result: Mapping[str, Any], command: str, path: Path) -> None:
    """A command's result.json. Its version must rise when a key is removed or changes its meaning."""
    write_json({"format_version": 1, "command": command, **result}, path)


def write_file(content: str | bytes, path: Path) -> None:
    from timberguard.runner import write_atomically

    write_atomically(path, content)
