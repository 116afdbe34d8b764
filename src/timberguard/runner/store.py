"""Finished cells on disk, one JSON file each."""

import json
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock, Timeout

from timberguard.errors import InputError
from timberguard.runner.cells import CellResult
from timberguard.runner.code import source_of
from timberguard.storage import write_atomically

_KEY_LENGTH = 64


class CellStore:
    """A folder of outcomes by key. Only one run at a time can hold it open."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # The operating system drops this lock with the process, so a killed run leaves no stale one.
        self._lock = FileLock(folder / ".lock", blocking=False)

    def __enter__(self) -> "CellStore":
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout as error:
            raise InputError(
                f"Another run is using {self.folder}. Wait for it, or choose another folder."
            ) from error
        except OSError as error:
            raise InputError(f"Cannot write to {self.folder}: {error.strerror}.") from error
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def load(self, key: str) -> CellResult | None:
        """The stored outcome, unless its file is damaged or a module that it may have used has changed."""
        try:
            outcome = CellResult(**json.loads((self.folder / f"{key}.json").read_bytes()))
            is_current = all(source_of(name) == digest for name, digest in dict(outcome.sources).items())
        except (OSError, ValueError, TypeError):
            return None
        return outcome if is_current else None

    def clear(self) -> None:
        """Remove the outcomes, and no other file that the folder may hold."""
        for path in self.folder.glob("[0-9a-f]" * _KEY_LENGTH + ".json"):
            path.unlink()

    def save(self, key: str, outcome: CellResult) -> None:
        write_atomically(self.folder / f"{key}.json", json.dumps(asdict(outcome)))
