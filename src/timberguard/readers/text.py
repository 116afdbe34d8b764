"""A text file's content, in UTF-8."""

import bz2
import gzip
import lzma
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from timberguard.errors import InputError
from timberguard.readers.limits import LIMITS, check_limit

DECOMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UTF_8_LETTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}")


def read_bytes(path: Path) -> bytes:
    with DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rb") as file:
        content: bytes = file.read(LIMITS["bytes"] + 1)
    check_limit("bytes", len(content))
    return content


def encoding_of(content: bytes) -> str:
    """How plausible a table's text looks is no guide, so the library gets next to no sample to judge."""
    usual = ["utf_8", "utf_16", "cp1252"]
    found = from_bytes(content, 1, 1, threshold=10, cp_isolation=usual, preemptive_behaviour=False).best()
    if found is None or (found.encoding == "cp1252" and _UTF_8_LETTER.search(content)):
        return "utf_8"  # damaged text, which `decoded` refuses
    return found.encoding


def decoded(content: bytes, encoding: str) -> bytes:
    """The text in UTF-8, with plain line ends and no byte-order mark."""
    try:
        if not (encoding == "utf_8" and content.isascii()):
            content = content.decode(encoding).removeprefix("\ufeff").encode()
    except UnicodeDecodeError as error:
        line, byte = content.count(b"\n", 0, error.start) + 1, content[error.start]
        raise InputError(
            f"Line {line} has a byte ({byte:#04x}) that is not {encoding} text. "
            "Remove it, or name the file's --encoding or its --format."
        ) from None
    if content.count(b"\0", 0, 40) > 10:
        raise InputError("The file is not text in a usual encoding. Name its --encoding or its --format.")
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content
