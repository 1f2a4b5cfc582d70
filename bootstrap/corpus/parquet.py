"""Parquet files, as a table."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jmespath
import pyarrow as pa
import pyarrow.parquet as pq

from bootstrap.corpus.cells import as_cell
from bootstrap.corpus.files import check_size
from bootstrap.corpus.records import Cells, Line
from streamer.errors import Unreadable

_BATCH_ROWS = 2000


def read_parquet(name: str, raw: bytes) -> tuple[Cells, Iterator[Line]]:
    """The names of the columns, and the rows."""
    with _reporting_damage():
        file = pq.ParquetFile(pa.BufferReader(raw))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_size(sum(group.total_byte_size for group in groups))
        lines = (Line(f"{name}, row {n}", list(row)) for n, row in enumerate(_rows(file), 1))
        return file.schema_arrow.names, lines


def _rows(file: Any) -> Iterator[tuple[str | None, ...]]:
    with _reporting_damage():
        classes = _class_names(file.schema_arrow)
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            columns = map(_cells, batch.columns, map(classes.get, batch.schema.names))
            yield from zip(*columns, strict=True)


def _cells(column: Any, classes: list[str] | None) -> Cells:
    # Python cannot hold nanoseconds, which pandas writes by default.
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us"), safe=False)
    elif "[ns" in str(column.type):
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


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, OverflowError, ValueError) as problem:
        raise Unreadable(f"it is not a valid Parquet file: {str(problem).strip()}") from None
