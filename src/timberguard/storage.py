"""The one way in which results become JSON, and the one in which files are written."""

import json
import math
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from timberguard.errors import InputError


def plain(value: Any) -> Any:
    """Only dicts, lists, text, numbers and None. A DataFrame becomes a list of rows, and NaN None."""
    if hasattr(value, "to_plain"):
        value = value.to_plain()
    if hasattr(value, "columns"):
        value = value.to_dict("records")
    elif hasattr(value, "dtype") and hasattr(value, "tolist"):
        if value.dtype.kind in "biu" and not getattr(value, "hasnans", False):
            return value.tolist()
        value = (value.astype(str) if value.dtype.kind in "mM" else value).tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int | str):
        return value
    return None if type(value).__name__ in ("NAType", "NaTType") else str(value)


def to_json(value: Any) -> str:
    return json.dumps(plain(value), indent=2, allow_nan=False)


class WriteError(InputError):
    """A result cannot be written, so there is no point in computing more."""


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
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
            yield file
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
