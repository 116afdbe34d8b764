"""The training table, in the format of the history's file."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from timberguard.guarding.keeper import CELLS, Keeper
from timberguard.guarding.state.training import training_codes, training_rows
from timberguard.guarding.tables.reading import LINE, Reading
from timberguard.readers.parquet import common_schema, conformed
from timberguard.writers.streamed import write_libsvm, write_stream


def write_training_table(keeper: Keeper, path: Path, version: int | None = None) -> None:
    reading, (step, ledger) = Reading.in_state(keeper), keeper.at(version)
    rows, label = ledger.in_stored_order(training_rows(step, ledger)), str(reading.settings.label)
    codes = training_codes(step, ledger, rows)
    if reading.settings.format == "libsvm":
        write_libsvm(ledger.read(rows).X, np.array(keeper.state.classes)[codes], reading.first_feature, path)
        return
    schema = common_schema(ledger.schemas(CELLS))
    schema = schema.remove(schema.get_field_index(LINE))

    def chunks() -> Iterator[pa.Table]:
        done = 0
        for _, chunk in ledger.chunks(rows, CELLS):
            chunk, own = conformed(chunk, schema), codes[done : done + len(chunk)]
            labels = _like(chunk[label], pa.array(keeper.state.classes).take(own))
            yield chunk.set_column(schema.get_field_index(label), schema.field(label), labels)
            done += len(chunk)

    write_stream(chunks(), schema, reading.settings, path, has_header=reading.has_header)


def _like(column: pa.ChunkedArray, labels: pa.Array) -> pa.Array:
    """The labels in the column's type. Declared categories keep their order."""
    if not pa.types.is_dictionary(kind := column.type):
        return labels.cast(kind)
    labels = labels.cast(kind.value_type)
    categories = pa.concat_arrays([column.chunk(0).dictionary, labels]).unique()
    return pa.DictionaryArray.from_arrays(
        pc.index_in(labels, categories).cast(kind.index_type), categories, ordered=kind.ordered
    )
