"""CSV and its relatives, ARFF and LIBSVM."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from charset_normalizer import from_bytes

from timberguard.errors import InputError
from timberguard.readers.cells import Cells, gather
from timberguard.readers.delimited import parse_cells, read_csv, tidied
from timberguard.readers.limits import LIMITS, check_limits, check_shape
from timberguard.readers.settings import Settings

DECOMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_LIBSVM_START = re.compile(r"(\s*#.*\n)*\s*[-+]?[\d.]+([ \t]+\w+:[-+\d.eE]+)+[ \t]*(#|\n|$)")
_ARFF_ATTRIBUTE = re.compile(r"""^[ \t]*@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))\s*(\S)""", re.I | re.M)


def read_text(path: Path, settings: Settings) -> Cells:
    """Read any of the text formats; the first lines tell which it is."""
    with DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rb") as file:
        content = file.read(LIMITS["bytes"] + 1)
    check_limits(bytes=len(content))
    encoding = settings.encoding or _encoding_of(content)
    text = io.TextIOWrapper(io.BytesIO(content), encoding).read().removeprefix("\ufeff")
    del content
    if settings.format is None:
        is_arff = re.match(r"\s*(%.*\s+)*@relation", text, re.IGNORECASE)
        settings.format = "arff" if is_arff else "libsvm" if _LIBSVM_START.match(text) else "csv"
    cells = {"csv": read_csv, "arff": _read_arff, "libsvm": _read_libsvm}[settings.format](text, settings)
    if encoding == "cp1252" and settings.encoding is None:
        cells.notes.append("The text was read as Windows-1252 (--encoding names another).")
    return cells


def _encoding_of(content: bytes) -> str:
    """The first of the usual encodings that fits. How plausible the text looks is no guide in a table."""
    fitting = from_bytes(content, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False)
    if not fitting:
        raise InputError("The file is not text in a usual encoding. Name its --encoding or its --format.")
    return min((match.encoding for match in fitting), key=_ENCODINGS.index)


def _read_arff(text: str, settings: Settings) -> Cells:
    """ARFF is a list of attributes, then CSV with single quotes."""
    parts = re.split(r"(?im)^[ \t]*@data.*\n?", text, maxsplit=1)
    attributes = _ARFF_ATTRIBUTE.findall(parts[0])
    if len(parts) < 2 or not attributes:
        raise InputError("An ARFF file needs @attribute lines and a @data line.")
    body = re.sub(r"(?m)^[ \t]*%.*", "", parts[1])
    if body.lstrip().startswith("{"):
        raise InputError("Sparse ARFF is not read. Save the data as dense ARFF or as LIBSVM.")
    check_shape(body.count("\n") - 1, len(attributes))
    quote = re.search("['\"]|$", body)[0] or "'"  # type: ignore[index]
    layout = (parts[0].count("\n") + 1, "," if "," in body else "\t", quote)
    columns, starts = parse_cells(tidied(body, *layout), len(attributes), *layout)
    cells = gather(["".join(attribute[:-1]) for attribute in attributes], columns, starts, [])
    for name, attribute in zip(cells.columns, attributes, strict=True):
        if attribute[-1] == "{":
            cells.columns[name] = pc.dictionary_encode(cells.columns[name])
    return cells


def _read_libsvm(text: str, settings: Settings) -> Cells:
    from sklearn.datasets import load_svmlight_file

    firsts = re.findall(r"(?m)^[ \t]*([^\s#]*)", text)
    labels = list(filter(None, firsts))  # as written: +1 stays +1
    check_limits(rows=len(labels))
    features, _ = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    first = 0 if 0 in features.indices else 1
    check_shape(len(labels), features.shape[1] - first + 1)
    names = [f"feature_{index}" for index in range(first, features.shape[1])]
    columns = [pa.array(column) for column in features.toarray(order="F").T[first:]]
    settings.label = settings.label or "label"
    return gather(
        ["label", *names],
        [pa.array(labels, pa.string()), *columns],
        np.flatnonzero(list(map(bool, firsts))) + 1,
        [],
    )
