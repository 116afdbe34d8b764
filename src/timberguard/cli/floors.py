"""Whether a floor would cover the whole command.

A proof takes the table as given. But the command has read and split that table by guesses, which the
attacker's rows or labels may sway. Each must be out of their reach, or fixed by the user. The checks compare
with something that the attacker cannot touch, so that an attack either changes nothing or is refused too.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from timberguard.cli.experiment import Loaded
from timberguard.cli.inputs import options_for, read
from timberguard.data.guessing import GIVES_AWAY, OF_THE_LABELLING
from timberguard.data.split import split
from timberguard.errors import InputError
from timberguard.readers import Table
from timberguard.readers.features import cell_texts
from timberguard.readers.spelling import match


def why_no_floor(loaded: Loaded, most_flips: int) -> str | None:
    """What the attacker could change before the proof begins, and how to fix it. None if nothing."""
    if loaded.options.threat.compromised is None:
        return next(_in_reach_of_labels(loaded, most_flips), None)
    return next(_in_reach_of_reporters(loaded), None)


def _in_reach_of_labels(loaded: Loaded, most_flips: int) -> Iterator[str]:
    table = loaded.table
    for name, reason in table.left_out.items():
        if reason == GIVES_AWAY:
            yield (
                f"The column {name!r} seems to give the label away, and flipped labels could change that. "
                f"Add --drop {name}, or --keep {name}."
            )
    if loaded.options.split.splitter is not None and _split_reads_labels(loaded):
        yield (
            f"The splitter {loaded.options.split.splitter} reads the labels or has no seed, so it could "
            "hold out other rows after a flip. Leave it out, or give --test."
        )
    if _flips_can_reorder_classes(table, most_flips):
        yield (
            f"The labels in {table.label!r} are spelled in several ways. Flips could make another spelling "
            "the usual one, and so change which class wins a tie. Spell each class in one way."
        )


def _split_reads_labels(loaded: Loaded) -> bool:
    experiment = loaded.experiment
    unlabelled = experiment.data.relabelled(np.zeros(len(experiment.data), dtype=np.intp))
    try:
        parts = split(unlabelled, cv=loaded.splitter)
    except InputError:
        return True
    return not all(map(np.array_equal, parts, experiment.split))


def _flips_can_reorder_classes(table: Table, most_flips: int) -> bool:
    """Classes are sorted by name, and a class is named by its commonest spelling."""
    if not pd.api.types.is_string_dtype(table.y):
        return False
    by_class = cell_texts(table.cells, table.label).loc[table.y.index].groupby(table.y)
    counts = (spellings.value_counts() for _, spellings in by_class)
    names = [count.index[count >= count.max() - most_flips] for count in counts]
    return any(max(first) > min(second) for first, second in pairwise(names))


def _in_reach_of_reporters(loaded: Loaded) -> Iterator[str]:
    table, options = loaded.table, loaded.options
    if options.split.test is None:
        yield (
            "A floor against reporters needs --test, a file of rows that they did not supply. Otherwise "
            "their rows would be among the test rows, and would decide how the columns are read."
        )
        return

    test = _read_on_its_own(loaded)
    stated = [*(options.data.ids or []), *filter(None, vars(options.roles).values())]
    for name in table.original.columns.drop(table.label):
        is_fixed = match(name, stated) or table.left_out.get(name) in ("dropped", "time", OF_THE_LABELLING)
        if name in table.kinds or not is_fixed:
            yield from _used_otherwise(name, table, test)
    for option in ("encoding", "separator"):
        is_alike = getattr(table.settings, option) == getattr(test.settings, option)
        if table.settings.format == test.settings.format and not is_alike:
            yield f"The file and the test file differ in their {option}. Save them alike, or add --{option}."

    if table.y.dtype != test.y.dtype or not _is_spelled_one_way(table, table.label, table.y):
        yield f"Spell each class in {table.label!r} in one way, and as the test file does."
    for name in table.kinds:
        if not _cells_stand_alone(table, name, test):
            yield (
                f"How a cell of {name!r} is read depends on the other rows, which a reporter could change. "
                f"Write each value in one plain way, save the table as Parquet, or add --drop {name}."
            )


def _read_on_its_own(loaded: Loaded) -> Table:
    """The test file as the reader takes it with no help from the training rows."""
    data, table = loaded.options.data, loaded.table
    assert loaded.options.split.test is not None
    options = options_for(loaded.options.split.test, data)
    left_out = [name for name in read(options, like=table).left_out if table.left_out.get(name) == "dropped"]
    return read(replace(options, label=table.label, ids=None, drop=left_out))


def _used_otherwise(name: str, table: Table, test: Table) -> Iterator[str]:
    """A column that the test file lacks can only be left out, so there is nothing to sway."""
    own, other = table.kinds.get(name), test.kinds.get(match(name, test.kinds) or "")
    if own != other:
        uses = (f"a {kind} feature" if kind else "no feature" for kind in (own, other))
        yield (
            "The rows make {!r} {}, and the test rows make it {}. A reporter's rows could cause that. "
            "Settle it with --drop, --keep or --category."
        ).format(name, *uses)


def _cells_stand_alone(table: Table, name: str, test: Table) -> bool:
    """Whether each value is what its cell means by itself, in the test file's way of writing."""
    values, kind = table.X[name], table.kinds[name]
    if not pd.api.types.is_string_dtype(table.original[name]) or kind == "boolean":
        return True
    if kind == "category":
        return _is_spelled_one_way(table, name, values)

    texts = cell_texts(table.cells, name).loc[values.dropna().index]
    if kind == "date":
        is_day_first = test.settings.dates == "day-first"
        alone = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
        others = texts[alone.isna()]
        alone = alone.fillna(
            pd.to_datetime(others, format="mixed", dayfirst=is_day_first, utc=True, errors="coerce")
        )
        return bool((alone.dt.tz_localize(None) == values.dropna()).all())
    if test.settings.decimal == ",":
        texts = texts.str.replace(",", ".")
    has_no_mark = ~texts.str.contains("[.,]")
    return bool((has_no_mark | np.isclose(pd.to_numeric(texts, errors="coerce"), values.dropna())).all())


def _is_spelled_one_way(table: Table, name: str, values: pd.Series) -> bool:
    """NA is a value among short codes and a gap among words, so the other rows decide that too."""
    texts = cell_texts(table.cells, name).loc[values.dropna().index]
    is_declared = table.settings.format in ("parquet", "arff")
    return texts.nunique() == values.nunique() and (is_declared or not (texts == "NA").any())
