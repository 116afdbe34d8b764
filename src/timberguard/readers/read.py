"""From a file to a Table: which column is the label, which are ids, and which are features."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from timberguard.errors import InputError
from timberguard.readers.binary_formats import read_parquet, read_workbook
from timberguard.readers.cells import Cells, blank, is_text
from timberguard.readers.features import read_categories, read_feature
from timberguard.readers.ids import is_id
from timberguard.readers.labels import read_known_labels, read_labels
from timberguard.readers.numbers import decimal_mark
from timberguard.readers.roles import KEYWORDS, read_role
from timberguard.readers.settings import Settings
from timberguard.readers.spelling import find, match
from timberguard.readers.table import Table
from timberguard.readers.text_formats import read_text

_BINARY_READERS = {"parquet": read_parquet, "excel": read_workbook}
_BINARY_SUFFIXES: dict[str, Any] = {".parquet": "parquet", ".pq": "parquet"}
_BINARY_SUFFIXES |= dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel")
_MANY_CATEGORIES = 50


def read_table(
    path: str | Path, label: str | None = None, *, like: Table | None = None, **options: Any
) -> Table:
    """Read a CSV, TSV, Parquet, Excel, ARFF or LIBSVM file of labelled rows.

    `label` names the label column; the default is the last. With `like`, the file holds test rows for
    that table and gets its columns, types and classes. The options are the fields of `Settings`.
    """
    path = Path(path)
    lists = ("ids", "drop", "keep", "category", "missing")
    options |= {name: [options[name]] for name in lists if isinstance(options.get(name), str)}
    settings = Settings(label, **options)
    if like is None:
        return _training_table(path, _read_cells(path, settings), settings)
    settings.label = label or (like.label if like.has_header else None)
    for option in ("dates", *KEYWORDS):
        setattr(settings, option, getattr(settings, option) or getattr(like.settings, option))
    try:
        return _test_table(path, _read_cells(path, settings), settings, like)
    except InputError as error:
        raise InputError(f"In the test file {path.name}: {error}") from error


def _read_cells(path: Path, settings: Settings) -> Cells:
    if path.is_dir() or not path.exists():
        raise InputError(f"{path} is a folder, not a file." if path.is_dir() else f"There is no file {path}.")
    settings.format = settings.format or _BINARY_SUFFIXES.get(path.suffix.lower())
    try:
        cells = _BINARY_READERS.get(settings.format or "", read_text)(path, settings)
    except InputError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise InputError(f"Cannot read {path} as {settings.format or 'text'}: {error}") from error
    if settings.decimal is None:
        settings.decimal = decimal_mark(filter(is_text, cells.columns.values()), settings.separator)
        cells.notes += ["The decimal mark is a comma."] if settings.decimal == "," else []
    return cells


def _training_table(path: Path, cells: Cells, settings: Settings) -> Table:
    columns, notes = cells.columns, cells.notes
    for role, name in _named_roles(settings).items():
        setattr(settings, role, find("column", name, columns))
    label = _label_column(cells, settings)
    y = read_labels(label, columns[label], settings, notes)
    if (
        not cells.has_header
        and settings.header is None
        and (y == y[0]).sum() == 1
        and len(y) > 2 * y.nunique()
    ):
        raise InputError(
            f"Only the first line has {y[0]!s} for its label. Add --header 1 if that line holds the column "
            "names, or --header 0 if it holds data."
        )
    left_out = _left_out(cells, label, settings)
    categories = {find("column", name, columns) for name in settings.category}
    features = {
        name: read_feature(name, column, settings, "category" if name in categories else None)
        for name, column in columns.items()
        if name != label and name not in left_out
    }
    if not features:
        reasons = "".join(f" {name} is left out ({reason})." for name, reason in left_out.items())
        raise InputError(f"No column is left as a feature.{reasons[:200]} --keep COLUMN makes one a feature.")
    X = pd.DataFrame({name: values for name, (_, values) in features.items()})
    kinds = {name: kind for name, (kind, _) in features.items()}
    for name in (name for name in kinds if kinds[name] == "category"):
        if len(X[name].cat.categories) > max(_MANY_CATEGORIES, len(X) / 2):
            notes.append(f"Most values of {name} differ. If it is no feature, add --id or --drop for it.")
    return _assemble(path, cells, settings, X, y, kinds, left_out)


def _named_roles(settings: Settings) -> dict[str, str]:
    return {role: name for role in KEYWORDS if (name := getattr(settings, role)) is not None}


def _label_column(cells: Cells, settings: Settings) -> str:
    if settings.label is None:
        aside = {find("column", name, cells.columns) for name in [*settings.ids, *settings.drop]}
        aside |= set(_named_roles(settings).values())
        label = next((name for name in reversed(cells.columns) if name not in aside), "")
        cells.notes.append(f"The label is the last column, {label} (--label names another).")
    else:
        label = settings.label
    label = find("column", label, cells.columns)
    if f"{label} (2)" in cells.columns and not match(f"{label} (2)", settings.drop):
        raise InputError(f"Two columns are named {label!r}. Rename one, or add --drop '{label} (2)'.")
    if label.endswith(" (2)") and label[:-4] in cells.columns and not match(label[:-4], settings.drop):
        raise InputError(f"Two columns are named {label[:-4]!r}. Rename one, or add --drop {label[:-4]!r}.")
    return label


def _left_out(cells: Cells, label: str, settings: Settings) -> dict[str, str]:
    """The columns that are no features, each with the reason."""
    roles = {label: "the label"}
    kept = [*settings.keep, *settings.category]
    for role, names in [("id", settings.ids), ("dropped", settings.drop), ("a feature", kept)]:
        for name in (find("column", name, cells.columns) for name in names):
            if roles.setdefault(name, role) != role:
                raise InputError(f"Column {name!r} cannot be both {roles[name]} and {role}.")
    for role, name in _named_roles(settings).items():
        if name == label:
            raise InputError(f"Column {name!r} cannot be both the label and the {role}.")
        roles.setdefault(name, role)
    for name, column in cells.columns.items():
        if name in roles:
            continue
        if blank(column[:1]).all() and blank(column).all():
            roles[name] = "empty"
        elif is_id(name, column, unnamed=name in cells.unnamed):
            roles[name] = "id"
    return {
        name: roles[name] for name in cells.columns if roles.get(name) not in (None, "the label", "a feature")
    }


def _test_table(path: Path, cells: Cells, settings: Settings, like: Table) -> Table:
    cells = replace(cells, columns=_matched_columns(cells, settings, like))
    y = read_known_labels(like.label, cells.columns[like.label], settings, like.y)
    features = {
        name: read_categories(cells.columns[name], settings, like.X[name].cat.categories.tolist())
        if kind == "category"
        else read_feature(name, cells.columns[name], settings, kind)[1]
        for name, kind in like.kinds.items()
    }
    others = [name for name in cells.columns if name != like.label and name not in features]
    left_out = {name: like.left_out.get(name, "not in the training file") for name in others}
    return _assemble(path, cells, settings, pd.DataFrame(features), y, like.kinds, left_out)


def _matched_columns(cells: Cells, settings: Settings, like: Table) -> dict[str, pa.Array]:
    """A test file's columns under the training file's names: by name, or by place without a header."""
    columns, names = cells.columns, list(like.original.columns)
    if not (cells.has_header and like.has_header):
        if len(columns) != len(names):
            raise InputError(f"It has {len(columns)} columns, and the training file has {len(names)}.")
        return dict(zip(names, columns.values(), strict=True))
    columns = {match(name, names) or name: column for name, column in columns.items()}
    if settings.format == "libsvm":  # it leaves zeros out, and so whole columns of them
        columns = dict.fromkeys(like.kinds, pa.array(np.zeros(len(columns["label"])))) | columns
    if absent := [name for name in [like.label, *like.kinds] if name not in columns]:
        raise InputError(f"It lacks the column {absent[0]!r}, which the training file has.")
    return columns


def _assemble(
    path: Path,
    cells: Cells,
    settings: Settings,
    X: pd.DataFrame,
    y: pd.Series,
    kinds: dict[str, str],
    left_out: dict[str, str],
) -> Table:
    as_written = {pa.large_string(): pd.StringDtype(na_value=np.nan)}
    original = pa.table(cells.columns).to_pandas(types_mapper=lambda t: as_written.get(t, pd.ArrowDtype(t)))
    ids = original[[name for name in left_out if left_out[name] == "id"]]
    ids = ids.apply(lambda column: column.str.strip() if column.dtype == "str" else column)
    named = {role: match(name, cells.columns) for role, name in _named_roles(settings).items()}
    roles = {
        KEYWORDS[role]: read_role(role, name, cells.columns[name], settings)
        for role, name in named.items()
        if name
    }
    lines = pd.Series(cells.lines, name="line")
    return Table(
        path, X, y, ids, roles, lines, original, kinds, left_out, cells.notes, settings, cells.has_header
    )
