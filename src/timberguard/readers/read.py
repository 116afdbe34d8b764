"""From a file to a Table: which column is the label, which are ids, and which are features."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from timberguard.data.guessing import is_id
from timberguard.data.guessing.names import ID, LABEL, REPORTER, is_named
from timberguard.errors import InputError
from timberguard.readers import label_studio
from timberguard.readers.annotators import as_votes, find_annotators, lists_columns
from timberguard.readers.cells import Cells, blank
from timberguard.readers.features import distinct_texts, read_categories, read_feature
from timberguard.readers.formats import read_cells
from timberguard.readers.labels import read_labels, set_aside_unlabelled
from timberguard.readers.settings import ReadSettings
from timberguard.readers.spelling import find, match
from timberguard.readers.table import ROLES, Table
from timberguard.readers.values import DATE, serial_dates

_MANY_CATEGORIES = 50
_FEW_CLASSES = 10
_NO_FEATURE_ADVICE = "--keep COLUMN makes one a feature. Votes need none, if --group names their item."


def read_table(
    path: str | Path, label: str | None = None, *, like: Table | None = None, **options: Any
) -> Table:
    """Read a CSV, TSV, Parquet, Excel, JSON, ARFF or LIBSVM file of labelled rows.

    `label` names the label column; the default is the last. A column per annotator is named by a list
    with commas, or as in "rater_*", and gives a row per vote. With `like`, the file holds test rows for
    that table and gets its columns, types and classes. The options are the fields of `ReadSettings`.
    """
    settings = _settings(label=label, **options)
    if like is None:
        return _with_roles(_training_table(Path(path), settings))
    try:
        return _with_roles(_test_table(Path(path), settings, like))
    except InputError as error:
        raise InputError(f"In the test file {Path(path).name}: {error}") from error


def read_next_table(path: Path, like: Table, **options: Any) -> Table:
    """Later rows of the table `like`. They may bring new classes and new columns."""
    try:
        table = _with_roles(_test_table(path, _settings(**options), like, may_grow=True))
        time = like.settings.time
        if time in table.cells.columns and pa.types.is_temporal(like.cells.columns[time].type):
            table = table.with_role("time", time, "date")  # A spreadsheet may have turned them into numbers.
    except InputError as error:
        raise InputError(f"{path.name} does not fit the earlier tables: {error}") from error
    cells, settings, added = table.cells.labelled(), table.settings, {}
    for name in (name for name in table.left_out if like.left_out.get(name, "empty") == "empty"):
        is_kept = match(name, [*settings.keep, *settings.category])
        if match(name, settings.drop):
            table.left_out[name] = "dropped"
        elif blank(cells.columns[name]).all():
            table.left_out[name] = "empty"
        elif not is_kept and _is_id(cells, name):
            table.left_out[name] = "id"
        else:
            added[name] = read_feature(
                cells, name, settings, "category" if match(name, settings.category) else None
            )
            table.notes.append(f"{name} is a new feature.")
    if not added:
        return table
    X = table.X.assign(**{name: values for name, (_, values) in added.items()})
    kinds = table.kinds | {name: kind for name, (kind, _) in added.items()}
    return replace(
        table,
        X=X,
        kinds=kinds,
        left_out={name: why for name, why in table.left_out.items() if name not in added},
    )


def _settings(**options: Any) -> ReadSettings:
    lists = ("ids", "drop", "keep", "category", "parse", "missing")
    options |= {name: [options[name]] for name in lists if isinstance(options.get(name), str)}
    return ReadSettings(**options)


def _with_roles(table: Table) -> Table:
    for role in ROLES:
        if (wanted := getattr(table.settings, role)) and (name := match(wanted, table.cells.columns)):
            table = table.with_role(role, name)
    return table


def _training_table(path: Path, settings: ReadSettings) -> Table:
    whole = as_saved = read_cells(path, settings)
    uses = _stated_uses(whole, settings)
    if columns := find_annotators(whole, settings, uses):
        whole, own_uses = as_votes(whole, columns, settings)
        uses = own_uses | uses
    if is_export := label_studio.is_export(whole):
        uses = _label_studio_uses(whole, settings, uses) | uses
    y = _labels(whole, settings, uses)
    cells = items = whole.labelled()
    if cells.annotators:  # An item's id repeats with each vote.
        items = as_saved
    elif is_export:
        items = cells.take(np.unique(distinct_texts(cells, "id")[1], return_index=True)[1])
    for name, column in cells.columns.items():
        if name not in uses and blank(column[:1]).all() and blank(column).all():
            uses[name] = "" if name in cells.unnamed else "empty"
        elif name not in uses:
            uses[name] = "id" if _is_id(items, name) else "a feature"
    unlisted = ("", "a feature", "the label")
    left_out = {name: uses[name] for name in cells.columns if uses[name] not in unlisted}
    stated = {find("column", name, cells.columns): "any" for name in settings.parse}
    stated |= {find("column", name, cells.columns): "category" for name in settings.category}
    names = [name for name in cells.columns if uses[name] == "a feature"]
    features = {name: read_feature(cells, name, settings, stated.get(name)) for name in names}
    if not features and cells.sparse is None and settings.group is None:
        reasons = "".join(f" {name} is left out ({reason})." for name, reason in left_out.items())
        raise InputError(f"No column is left as a feature.{reasons[:200]} {_NO_FEATURE_ADVICE}")
    for name, (kind, values) in features.items():
        is_text = cells.columns[name].type == pa.string() and name not in stated
        if is_text and values.categories[:100].str.match(r"\s*-?\d").all():
            cells.notes.append(f"{name} is stored as text. If it holds numbers or dates, add --parse for it.")
        elif kind == "category" and len(values.categories) > max(_MANY_CATEGORIES, len(y) / 2):
            cells.notes.append(f"Most values of {name} differ. If it is no feature, add --id or --drop.")
        elif kind == "number" and settings.format in ("csv", "excel") and serial_dates(values) is not None:
            cells.notes.append(f"{name} may hold a spreadsheet's date serials. If so, --time can name it.")
    X = pd.DataFrame({name: values for name, (_, values) in features.items()}, y.index, copy=False)
    kinds = {name: kind for name, (kind, _) in features.items()}
    return Table(path, X if cells.sparse is None else cells.sparse, y, {}, kinds, left_out, settings, whole)


def _is_id(cells: Cells, name: str) -> bool:
    column = cells.columns[name]
    if name in cells.index or pa.types.is_nested(column.type):
        return name in cells.index or is_named(name, ID)
    heading = "" if cells.has_header and name in cells.unnamed else name
    return is_id(pd.Series(pd.arrays.ArrowExtensionArray(column), name=heading))


def _stated_uses(cells: Cells, settings: ReadSettings) -> dict[str, str]:
    """What the user said each column is for. A column with a role may also be a feature or an id."""
    uses: dict[str, str] = {}
    stated = [
        (
            "the label",
            [settings.label] if settings.label and not lists_columns(settings.label, cells) else [],
        ),
        ("id", settings.ids),
        ("dropped", settings.drop),
        ("a feature", [*settings.keep, *settings.category, *settings.parse]),
    ]
    stated += [(role, [name]) for role in ROLES if (name := getattr(settings, role)) is not None]
    for use, names in stated:
        for name in (find("column", name, cells.columns) for name in names):
            if uses.setdefault(name, use) != use and (use not in ROLES or uses[name] == "the label"):
                raise InputError(f"Column {name!r} cannot be both {uses[name]} and {use}.")
    return uses


def _label_studio_uses(cells: Cells, settings: ReadSettings, stated: dict[str, str]) -> dict[str, str]:
    """What an export's own columns are for. Each role that the user left open is filled in."""
    uses = dict.fromkeys([*label_studio.LABELLING_COLUMNS, *cells.answers], "about the labelling")
    for role, name in label_studio.ROLE_COLUMNS.items():
        is_free = getattr(settings, role) is None and stated.get(name) not in ("dropped", "the label")
        if is_free and not blank(cells.columns[name]).all():
            setattr(settings, role, name)
            uses[name] = role
    return uses | dict.fromkeys(label_studio.ID_COLUMNS, "id")


def _labels(cells: Cells, settings: ReadSettings, uses: dict[str, str]) -> pd.Series:
    columns = cells.columns
    free = (name for name in reversed(columns) if name not in uses and name not in cells.index)
    last = next((name for name in free if not (name in cells.unnamed and blank(columns[name]).all())), "")
    label = find("column", last if settings.label is None else settings.label, columns)
    uses[label] = "the label"
    twin = label.removesuffix(" (2)") if label.endswith(" (2)") else f"{label} (2)"
    if twin in columns and uses.get(twin) != "dropped":
        raise InputError(f"Two columns are named {min(label, twin)!r}. Rename one, or add --drop {twin!r}.")
    if settings.label is None:
        cells.notes.append(f"The label is the last column, {label}, by a guess (--label names another).")
    try:
        set_aside_unlabelled(cells, label, settings)
        y = read_labels(cells.labelled(), label, settings)
        if settings.label is None:
            _check_guess(cells, y)
    except InputError as error:
        guess = " That the last column is the label was only a guess: name the right one with --label."
        raise InputError(f"{error}{guess if settings.label is None else ''}") from None
    may_be_header = not cells.has_header and settings.header is None
    if may_be_header and (y == y.iloc[0]).sum() == 1 and len(y) > 2 * y.nunique():
        raise InputError(
            f"Only the first line has {y.iloc[0]!s} for its label. Add --header 1 if that line holds the "
            "column names, or --header 0 if it holds data."
        )
    return y


def _check_guess(cells: Cells, y: pd.Series) -> None:
    """Refuse a last column that looks more like a reporter, a time, a text or a remark than like a label."""
    if is_named(y.name, REPORTER):
        raise InputError(f"Column {y.name!r} seems to say who gave each label.")
    classes = y.drop_duplicates().astype("str")
    if classes.str.fullmatch(DATE).all():
        raise InputError(f"Column {y.name!r} holds dates.")
    if len(classes) > max(_FEW_CLASSES, len(y) / 2):
        raise InputError(f"Most values of column {y.name!r} differ.")
    may_have_gaps = is_named(y.name, LABEL) or label_studio.is_export(cells)
    if len(cells.unlabelled) and not may_have_gaps:
        raise InputError(f"Column {y.name!r} has no value in {len(cells.unlabelled):,} row(s).")


def _test_table(path: Path, settings: ReadSettings, like: Table, *, may_grow: bool = False) -> Table:
    """The columns get the training file's names: by name, or by place without a header."""
    settings.label = settings.label or (like.label if like.cells.has_header else None)
    for option in ("dates", *ROLES, *(["missing", "case"] if may_grow else [])):
        setattr(settings, option, getattr(settings, option) or getattr(like.settings, option))
    cells = read_cells(path, settings, like.cells)
    columns = {name: c for name, c in cells.columns.items() if not (name in cells.unnamed and blank(c).all())}
    names = list(like.original.columns)
    if cells.has_header and like.cells.has_header:
        cells.columns = {match(name, names) or name: column for name, column in columns.items()}
    elif len(columns) == len(names):
        cells.columns = dict(zip(names, columns.values(), strict=True))
    else:
        raise InputError(f"It has {len(columns)} columns, and the training file has {len(names)}.")
    if settings.format == "libsvm":  # it leaves zeros out, and so whole columns of them
        zeros = pa.chunked_array([np.zeros(len(cells.lines))])
        cells.columns = dict.fromkeys(like.kinds, zeros) | cells.columns
    elif like.cells.sparse is not None:
        raise InputError("It must be in LIBSVM format, as the training file is.")
    if absent := [name for name in [like.label, *like.kinds] if name not in cells.columns]:
        raise InputError(f"It lacks the column {absent[0]!r}, which the training file has.")
    set_aside_unlabelled(cells, like.label, settings, like.y)
    whole, cells = cells, cells.labelled()
    y = read_labels(cells, like.label, settings, like.y, may_grow=may_grow)
    features = {
        name: read_categories(cells, name, settings, like.X[name].dtype)
        if kind == "category"
        else read_feature(cells, name, settings, kind)[1]
        for name, kind in like.kinds.items()
    }
    others = [name for name in cells.columns if name != like.label and name not in features]
    left_out = {name: like.left_out.get(name, "not in the training file") for name in others}
    X = pd.DataFrame(features, y.index, copy=False) if cells.sparse is None else cells.sparse
    return Table(path, X, y, {}, like.kinds, left_out, settings, whole)
