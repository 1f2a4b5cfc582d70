"""Parquet files, as a table."""

import json
from collections.abc import Iterator
from typing import Any

import jmespath
import pyarrow as pa
import pyarrow.parquet as pq

from bootstrap.corpus.cells import as_cell
from bootstrap.corpus.files import MAX_FILE_BYTES, TOO_LARGE
from bootstrap.corpus.records import Line
from streamer.errors import Unreadable

_BATCH_ROWS = 2000
_DAMAGE = (pa.ArrowException, OSError, OverflowError, ValueError)


def read_parquet(name: str, raw: bytes) -> tuple[list[str | None], Iterator[Line]]:
    """The names of the columns, and the rows."""
    try:
        file = pq.ParquetFile(pa.BufferReader(raw))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if sum(group.total_byte_size for group in groups) > MAX_FILE_BYTES:
            raise Unreadable(TOO_LARGE)
        return file.schema_arrow.names, _lines(name, file)
    except _DAMAGE as problem:
        raise _unsound(problem) from None


def _lines(name: str, file: Any) -> Iterator[Line]:
    number = 0
    try:
        classes = _class_names(file.schema_arrow)
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            named = zip(batch.schema.names, batch.columns, strict=True)
            for cells in zip(
                *(_cells(column, classes.get(key)) for key, column in named), strict=True
            ):
                number += 1
                yield Line(f"{name}, row {number}", list(cells))
    except _DAMAGE as problem:
        raise _unsound(problem) from None


def _cells(column: Any, classes: list[str] | None) -> list[str | None]:
    if "[ns" in str(column.type):
        # Python cannot hold times in nanoseconds, and they are neither text nor labels.
        return [None] * len(column)
    values = column.to_pylist()
    if classes:
        names = dict(enumerate(classes))
        values = [list(map(names.get, v)) if isinstance(v, list) else names.get(v) for v in values]
    return [as_cell(v.decode(errors="replace") if isinstance(v, bytes) else v) for v in values]


def _class_names(schema: Any) -> dict[str, list[str] | None]:
    """Hugging Face's data sets store each class as a number, and the names beside the table."""
    described = json.loads((schema.metadata or {}).get(b"huggingface", b"{}"))
    features = jmespath.search("info.features", described) or {}
    return {key: jmespath.search("names || feature.names", kind) for key, kind in features.items()}


def _unsound(problem: Exception) -> Unreadable:
    return Unreadable(f"it is not a sound Parquet file: {str(problem).strip()}")
