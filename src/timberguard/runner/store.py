"""Finished cells on disk, one JSON file each."""

import json
import os
import stat
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock, Timeout

from timberguard.errors import InputError
from timberguard.runner.cells import Outcome

_KEY_LENGTH = 64


class WriteError(InputError):
    """A result cannot be written, so there is no point in computing more."""


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write a file so that a crash or a full disk leaves the old content or the new, never a part.

    A file that is replaced keeps its permissions.
    """
    draft = path.with_name(f".{path.name}.draft")
    try:
        draft.unlink(missing_ok=True)
        draft.touch(0o600 if path.exists() else 0o666)
        with draft.open("wb") as file:
            if path.exists():
                _copy_permissions(path, draft)
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise WriteError(
            f"Cannot write {path}: {error.strerror}. Finished work is kept: fix that and run again."
        ) from error
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(old: Path, new: Path) -> None:
    mode, group = stat.S_IMODE(old.stat().st_mode), old.stat().st_gid
    if new.stat().st_gid != group:
        try:
            os.chown(new, -1, group)
        except OSError:
            mode &= ~stat.S_IRWXG  # Those rights were given to another group.
    with suppress(PermissionError):  # Some file systems have no modes.
        new.chmod(mode)


class Store:
    """A folder of outcomes by key. Only one run at a time can hold it open."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # The operating system drops this lock with the process, so a killed run leaves no stale one.
        self._lock = FileLock(folder / ".lock", blocking=False)

    def __enter__(self) -> "Store":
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

    def load(self, key: str) -> Outcome | None:
        """The stored outcome. A damaged file counts as absent, so its cell runs again."""
        try:
            return Outcome(**json.loads((self.folder / f"{key}.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def clear(self) -> None:
        """Remove the outcomes, and no other file that the folder may hold."""
        for path in self.folder.glob("[0-9a-f]" * _KEY_LENGTH + ".json"):
            path.unlink()

    def save(self, key: str, outcome: Outcome) -> None:
        write_atomically(self.folder / f"{key}.json", json.dumps(asdict(outcome)))
