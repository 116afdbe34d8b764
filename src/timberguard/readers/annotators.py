"""A table with a column per annotator, read as a row per vote."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from timberguard.data.guessing.names import ITEM, LABEL, REPORTER, VERDICT, is_named
from timberguard.data.guessing.votes import annotator_columns, names_items
from timberguard.errors import InputError
from timberguard.readers.cells import WRITTEN, Cells
from timberguard.readers.features import cell_texts
from timberguard.readers.limits import check_shape
from timberguard.readers.settings import ReadSettings
from timberguard.readers.spelling import find, match, missing_among, unused_name


def lists_columns(label: str, cells: Cells) -> bool:
    return match(label, cells.columns) is None and ("," in label or "*" in label)


def find_annotators(cells: Cells, settings: ReadSettings, stated: Collection[str]) -> list[str]:
    """The columns that the label lists, with commas or a `*`, or else those named like annotators."""
    free = [name for name in cells.columns if name not in stated]
    if (label := settings.label) is None:
        is_long = settings.reporter is not None or any(is_named(name, REPORTER) for name in free)
        found = [] if is_long else annotator_columns(free, partial(cell_texts, cells))
        return [] if found and free[-1] not in found and is_named(free[-1], LABEL) else found
    if not lists_columns(label, cells):
        return []
    listed: list[str] = []
    for part in map(str.strip, label.split(",")):
        pattern = re.compile(".*".join(map(re.escape, re.split(r"\*+", part))), re.IGNORECASE)
        listed += list(filter(pattern.fullmatch, free)) or [find("column", part, free)]
    if len(set(listed)) < 2:
        raise InputError(
            f"--label {label} fits only the column {listed[0]!r}. Name it, or several annotators."
        )
    return [name for name in free if name in listed]


def as_votes(cells: Cells, annotators: list[str], settings: ReadSettings) -> tuple[Cells, dict[str, str]]:
    """A row for each label given, and what some columns are for. The settings get the new columns."""
    if settings.reporter is not None:
        raise InputError("The table has a column per annotator. Leave --reporter out, or name one --label.")
    texts = pd.concat([cell_texts(cells, name) for name in annotators], ignore_index=True)
    is_gap = texts.isna() | texts.isin(missing_among(texts.drop_duplicates(), settings.missing))
    rows, who = np.nonzero(~is_gap.to_numpy().reshape(len(annotators), -1).T)
    if not len(rows):
        raise InputError("No annotator's column has a label in any row.")
    others = {name: column for name, column in cells.columns.items() if name not in annotators}
    check_shape(len(rows), len(others))
    votes = replace(replace(cells, columns=others).take(rows), positions=None, annotators=annotators)

    def add(name: str, values: object) -> str:
        name = unused_name(name, votes.columns)
        votes.columns[name] = pa.chunked_array([pa.array(values).cast(WRITTEN)])
        return name

    uses = {name: "another label" for name in others if is_named(name, VERDICT)}
    if item := next((name for name in others if _numbers_the_items(cells, name)), None):
        uses[item] = "id"
    if settings.group is None:
        settings.group = item or add("item_id", rows)
        # No "group", by which a review would know the row again: a new row above it changes the number.
        uses.setdefault(settings.group, "the row of the file")
    settings.reporter = add("annotator", np.array(annotators)[who])
    uses[settings.reporter] = "reporter"
    settings.label = add("label", texts.to_numpy(object)[who * len(cells.lines) + rows])
    cells.notes.append(
        f"{len(annotators):,} columns, {annotators[0]} to {annotators[-1]}, each hold an annotator's labels "
        f"(--label names others). They give a row per vote, for {len(np.unique(rows)):,} items."
    )
    return votes, uses


def _numbers_the_items(cells: Cells, name: str) -> bool:
    if not is_named(name, ITEM) or pa.types.is_nested(cells.columns[name].type):
        return False
    texts = cell_texts(cells, name).rename(name)
    return names_items(texts) and texts.is_unique
