"""CSV and its relatives, ARFF and LIBSVM."""

import bz2
import csv
import gzip
import io
import lzma
import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from charset_normalizer import from_bytes

from timberguard.errors import InputError
from timberguard.readers.cells import Cells, gather
from timberguard.readers.header import HEAD_LINES, find_head, usual_width
from timberguard.readers.limits import LIMITS, check_limits, check_shape
from timberguard.readers.settings import Settings

DECOMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SEPARATORS = "\t;,| "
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
    cells = {"csv": _read_csv, "arff": _read_arff, "libsvm": _read_libsvm}[settings.format](text, settings)
    if encoding == "cp1252" and settings.encoding is None:
        cells.notes.append("The text was read as Windows-1252 (--encoding names another).")
    return cells


def _encoding_of(content: bytes) -> str:
    guess = from_bytes(content, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False).best()
    if guess is None:
        raise InputError("The file is not text in a usual encoding. Name its --encoding or its --format.")
    return guess.encoding


def _read_csv(text: str, settings: Settings) -> Cells:
    first_lines = [
        line[0] for line in islice(re.finditer(".*\n?", text), HEAD_LINES + (settings.header or 0))
    ]
    given = {"\\t": "\t", "tab": "\t"}.get(settings.separator or "", settings.separator)
    if given is not None and len(given) != 1:
        raise InputError(f"--separator needs one character, or the word tab, not {given!r}.")
    settings.separator = separator = given or _separator_of(first_lines)
    lines, ends = _split(first_lines, separator)
    head = find_head(lines, settings)
    width = usual_width(lines[head.start :]) or len(head.names or [])
    check_shape(text.count("\n") - head.start - 1, width)
    if width < 2:
        raise InputError("The file seems to have one column. Name its --separator or its --format.")
    skipped = ends[head.start - 1] if head.start else 0
    body = text[sum(map(len, first_lines[:skipped])) :]
    columns = _parse(body, width, skipped, separator, quote='"')
    return gather(_fit_names(head.names, width), columns, head.notes)


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows in these lines, and how many lines each has used up."""
    shortened = (re.sub('"[^"]{1000,}"', '"text"', line) for line in lines)  # the csv module limits cells
    tidy = (line.strip() + "\n" for line in shortened) if separator == " " else shortened
    reader = csv.reader(tidy, delimiter=separator, skipinitialspace=True)
    rows = [(row, reader.line_num) for row in reader]
    return [row for row, _ in rows], [end for _, end in rows]


def _separator_of(lines: list[str]) -> str:
    """The separator that cuts the most lines into equally many cells."""

    def agreement(separator: str) -> float:
        if not any(separator in line for line in lines):
            return 0
        rows, _ = _split([line[:100_000] for line in lines], separator)
        width = usual_width(rows)
        share = sum(len(row) == width > 1 for row in rows) / len(rows)
        return share / 4 if separator == " " else share

    return max(_SEPARATORS, key=agreement)


def _fit_names(names: Any, width: int) -> list[str] | None:
    if names is None:
        return None
    if any(names[width:]):
        raise InputError(f"The header has {len(names)} names, but most rows have {width} cells.")
    return list(names[:width])


def _parse(body: str, width: int, lines_above: int, separator: str, quote: str) -> list[pa.ChunkedArray]:
    """Every cell as text. A line with too few or too many cells is an error, unless it holds no data."""
    if separator == " ":
        body = re.sub(r"(?m)^ +| +$| (?= )", "", body)
    elif f"{separator} {quote}" in body:
        body = re.sub(f"({quote}[^{quote}]*{quote})| +(?={quote})", r"\1", body)  # a quote must open its cell
    ragged = []

    def judge(row: Any) -> str:
        if row.text.strip(f" \t`\x1a{separator}") and not row.text.startswith("#"):
            ragged.append(row)
        return "error" if ragged else "skip"

    names = [str(place) for place in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body.encode() or b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                quote_char=quote,
                escape_char="\\" if quote == "'" else False,
                newlines_in_values=True,
                invalid_row_handler=judge,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        line = lines_above + ("\n" + body).partition(f"\n{row.text}\n")[0].rstrip("\n").count("\n") + 1
        raise InputError(
            f"Line {line} has {row.actual_columns} cell(s) where the others have {width}: {row.text[:60]!r}."
        ) from None
    if len(table) and "\n" in (cell := table[-1][-1].as_py()) and not body.rstrip().endswith(quote):
        raise InputError(f"A quote in row {len(table) - 1} is never closed: {cell[:40]!r}.")
    return table.columns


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
    columns = _parse(body, len(attributes), parts[0].count("\n") + 1, "," if "," in body else "\t", quote)
    nominal = [attribute[-1] == "{" for attribute in attributes]
    columns = [pc.dictionary_encode(c) if is_set else c for c, is_set in zip(columns, nominal, strict=True)]
    return gather(["".join(attribute[:-1]) for attribute in attributes], columns, [])


def _read_libsvm(text: str, settings: Settings) -> Cells:
    from sklearn.datasets import load_svmlight_file

    labels = re.findall(r"(?m)^[ \t]*([^\s#]+)", text)  # as written: +1 stays +1
    check_limits(rows=len(labels))
    features, _ = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    first = 0 if 0 in features.indices else 1
    check_shape(len(labels), features.shape[1] - first + 1)
    names = [f"feature_{index}" for index in range(first, features.shape[1])]
    columns = [pa.array(column) for column in features.toarray(order="F").T[first:]]
    settings.label = settings.label or "label"
    return gather(["label", *names], [pa.array(labels, pa.string()), *columns], [])
