"""Keeping what is made from a private file private."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def as_private_as(sources: Iterable[Path | None], folder: Path) -> Iterator[Callable[[Iterable[Path]], None]]:
    """Close the files that are now made in the folder to those who may not read all the sources.

    Yields a function that does the same for files that are already there.
    """
    closed = 0
    for about in (source.stat() for source in sources if source is not None and source.exists()):
        is_public = about.st_mode & stat.S_IROTH
        is_for_group = about.st_mode & stat.S_IRGRP and about.st_gid == folder.stat().st_gid
        if not is_public:
            closed |= stat.S_IRWXO if is_for_group else stat.S_IRWXO | stat.S_IRWXG

    def restrict(paths: Iterable[Path]) -> None:
        for path in paths:
            with suppress(FileNotFoundError, PermissionError):  # Only its owner can change a file's mode.
                path.chmod(stat.S_IMODE(path.stat().st_mode) & ~closed)

    usual = os.umask(0o077)  # The mask can only be read by setting it.
    os.umask(usual | closed)
    try:
        yield restrict
    finally:
        os.umask(usual)
