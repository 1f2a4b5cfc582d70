"""The options that the file readers take, and the records that they return."""

from dataclasses import dataclass
from typing import NamedTuple

from streamer.store.labels.seed_rows import Row
from streamer.task import Task


class Skipped(NamedTuple):
    where: str
    cause: str


@dataclass
class Corpus:
    rows: list[Row]
    task: Task
    skipped: list[Skipped]
    notes: list[str]


@dataclass(frozen=True)
class Hints:
    """A column is a name or a 1-based number. Several label columns are separated by commas."""

    text_column: str | None = None
    label_column: str | None = None
    normal: str | None = None
    no_normal: bool = False
    order: tuple[str, ...] = ()
    multilabel: bool = False
    threshold: float | None = None  # a score from here up is the label 1, and any other is 0
    encoding: str | None = None


Cells = list[str | None]


class Line(NamedTuple):
    """One row of a table. A cell is None where the file has no value."""

    where: str
    cells: Cells
