"""How local workers get the data that cells share: as one file of arrays that all of them map."""

import mmap
import pickle
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from timberguard.storage import WriteError

_ALIGNMENT = 64


class Mapped(NamedTuple):
    """An object whose arrays lie in a file. The pickle that puts it together is sent, never stored."""

    outline: bytes
    file: Path
    spans: list[tuple[int, int]]

    @classmethod
    def write(cls, value: Any, file: Path) -> "Mapped":
        buffers: list[pickle.PickleBuffer] = []
        outline = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        spans = []
        try:
            with file.open("wb") as stream:
                for buffer in buffers:
                    start = stream.tell()
                    spans.append((start, start + stream.write(buffer.raw())))
                    stream.write(bytes(_ALIGNMENT - stream.tell() % _ALIGNMENT))
        except OSError as error:
            raise WriteError(
                f"Cannot write to {file.parent}: {error.strerror}. Set TMPDIR to another folder."
            ) from error
        return cls(outline, file, spans)

    def load(self) -> Any:
        if not self.spans:
            return pickle.loads(self.outline)
        with self.file.open("rb") as stream:
            # A page is copied only if a cell writes to it.
            content = memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_COPY))
        return pickle.loads(self.outline, buffers=[content[start:end] for start, end in self.spans])
