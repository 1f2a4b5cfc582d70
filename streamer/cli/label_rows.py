"""Rows of the label log as a table, as JSON Lines and as CSV."""

import codecs
import csv
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from streamer.api.labels import describe_label
from streamer.cli.output import console, table
from streamer.cli.streams import private_output
from streamer.store.labels.chain import LogRow, unpack_truth
from streamer.store.labels.seed_files import SeedFile
from streamer.task import Task, classes_in
from streamer.times import iso_time

_DETAILS = "author", "traits", "moderator", "timestamp", "automatic", "channel", "community"


def print_rows(rows: Sequence[LogRow], total: int, stderr: bool = False) -> None:
    headers = ["time (UTC)", "id", "label", "by", "status", "text"]
    console(stderr).print(table(headers, map(_cells, rows)))
    console(stderr).print(f"{len(rows):,} of {total:,} labels")


def _cells(row: LogRow) -> list[object]:
    facts, label = describe_label(row), ", ".join(classes_in(unpack_truth(row.truth) or []))
    by = row.moderator or f"{facts['source']} {Path(facts['seed'] or '').name}"
    by += " (automatic)" if row.automatic else ""
    return [facts["timestamp"][:19], row.message_id, label, by, row.status, row.text[:50]]


def print_seeds(files: Sequence[SeedFile]) -> None:
    rows = ([f.name, iso_time(f.seeded_at)[:19], f.rows, f.standing, f.undone] for f in files)
    made = table(["seed", "time (UTC)", "rows", "standing", "undone"], rows)
    # A name that is cut short could not be given to --seed.
    made.columns[0].overflow = "fold"
    console().print(made)


def export_rows(rows: Iterable[LogRow], task: Task, file: Path | None, as_csv: bool) -> int:
    from bootstrap.corpus import escape_cell  # It brings the mail reader, which is slow to load.

    fields, count = ["id", "text", task.label_field, *_DETAILS], 0
    with private_output(file) as stream:
        out = codecs.getwriter("utf-8-sig" if as_csv else "utf-8")(stream)
        # Unquoted, a cell could be split at a semicolon, and its second half run as a formula.
        writer = csv.writer(out, quoting=csv.QUOTE_ALL)
        if as_csv:
            writer.writerow(fields)
        for count, row in enumerate(map(describe_label, rows), 1):  # noqa: B007
            if as_csv:
                writer.writerow(escape_cell(_as_cell(row[field])) for field in fields)
            else:
                kept = {field: row[field] for field in fields if row[field] is not None}
                print(json.dumps(kept, ensure_ascii=False), file=out)
    return count


def _as_cell(value: object) -> str:
    is_json = isinstance(value, dict | bool)
    return json.dumps(value, ensure_ascii=False) if is_json else str(value or "")
