"""What a user can say about how a file is written."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass
class ReadSettings:
    """The options of `read_table`. One left at None is filled in when the file settles it."""

    label: str | None = None
    group: str | None = None
    time: str | None = None
    reporter: str | None = None
    weight: str | None = None
    ids: Sequence[str] = ()
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    category: Sequence[str] = ()
    parse: Sequence[str] = ()
    missing: Sequence[str] = ()
    format: Literal["csv", "parquet", "excel", "arff", "libsvm", "json"] | None = None
    header: int | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    case: Literal["merge", "keep"] | None = None
    encoding: str | None = None
    sheet: str | None = None
