"""The Arrow files of a guard. A new one stays in memory until the guard is saved."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from timberguard.errors import InputError
from timberguard.storage import replacing

_FOLDER = "data"
_CHUNK_ROWS = 65_536


class Files:
    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._unsaved: dict[str, pa.Table] = {}

    def add(self, name: str, table: pa.Table) -> None:
        self._unsaved[name] = table

    def read(self, name: str, columns: list[str] | None = None) -> pa.Table:
        if name in self._unsaved:
            return self._unsaved[name].select(columns or self._unsaved[name].column_names)
        with self._opened(name, columns) as reader:
            return reader.read_all()

    def schema(self, name: str) -> pa.Schema:
        if name in self._unsaved:
            return self._unsaved[name].schema
        with self._opened(name) as reader:
            return reader.schema

    def chunks(self, name: str, lines: NDArray[np.intp]) -> Iterator[pa.Table]:
        """The rows at these sorted lines, a few at a time, so that no file is ever in memory as a whole."""
        numbers, starts = np.unique(lines // _CHUNK_ROWS, return_index=True)
        wanted = zip(numbers.tolist(), np.split(lines % _CHUNK_ROWS, starts[1:]), strict=False)
        if name in self._unsaved:
            yield from (
                self._unsaved[name].slice(at * _CHUNK_ROWS, _CHUNK_ROWS).take(rows) for at, rows in wanted
            )
            return
        with self._opened(name) as reader:
            yield from (pa.Table.from_batches([reader.get_batch(at).take(rows)]) for at, rows in wanted)

    def write(self, names: Iterable[str], folder: Path) -> None:
        """Put these files into a guard's folder. What a run that was cut off has left there is replaced."""
        (folder / _FOLDER).mkdir(exist_ok=True)
        for name in names:
            with replacing(_path(folder, name)) as file:
                if name in self._unsaved:
                    table = self._unsaved[name].combine_chunks()
                    packed = pa.ipc.IpcWriteOptions(compression="lz4")
                    with pa.ipc.new_file(file, table.schema, options=packed) as writer:
                        for start in range(0, len(table), _CHUNK_ROWS):
                            writer.write_table(table.slice(start, _CHUNK_ROWS))
                else:
                    with _path(self._folder, name).open("rb") as saved:
                        shutil.copyfileobj(saved, file)

    def now_in(self, folder: Path) -> None:
        """Every file is saved there, and need not stay in memory."""
        self._folder, self._unsaved = folder, {}

    @contextmanager
    def _opened(self, name: str, columns: list[str] | None = None) -> Iterator[pa.RecordBatchFileReader]:
        path = _path(self._folder, name)
        try:
            with pa.OSFile(str(path)) as file:
                names = pa.ipc.open_file(file).schema.names
                fields = [names.index(column) for column in columns or []]
                yield pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=fields))
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(f"The guard's file {path} is missing or damaged. Restore it: {error}") from error


def _path(folder: Path | None, name: str) -> Path:
    assert folder is not None
    return folder / _FOLDER / f"{name}.arrow"
