"""A *generation* is a model that is built afresh from the log, with one task and its settings.

Up to its cutoff, a position in the log, it learns only the labels that stand. After that it learns
every change as it comes.
"""

import secrets
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, func, select

from streamer.settings import ModelSettings
from streamer.store.schema import counters, generations, labels
from streamer.task import Task

TIDY, RENAME = "changed labels", "renamed class"
# After a generation for any other reason, the evidence for blocking lapses.
_KEEP_EVIDENCE = TIDY, RENAME, "undo", "restore", "erasure"
NEWEST = select(generations).order_by(generations.c.number.desc()).limit(1)


class Generation(NamedTuple):
    number: int
    token: str  # tells it from one of the same number in a restored backup
    cutoff: int
    floor: int  # the oldest generation whose log can still be read as it was
    task: Task
    settings: ModelSettings
    reason: str
    created_at: float


@lru_cache(8)
def _parsed(task: str, settings: str) -> tuple[Task, ModelSettings]:
    return Task.model_validate_json(task), ModelSettings.model_validate_json(settings)


def newest(connection: Connection) -> Generation:
    return from_row(connection.execute(NEWEST).one())


def numbered(connection: Connection, number: int) -> Generation | None:
    row = connection.execute(select(generations).where(generations.c.number == number)).first()
    return None if row is None else from_row(row)


def from_row(row: Row[Any]) -> Generation:
    stored = Generation._make(map(row._mapping.__getitem__, Generation._fields))
    task, settings = _parsed(stored.task, stored.settings)
    return stored._replace(task=task, settings=settings)


def begin(
    connection: Connection,
    reason: str,
    now: float,
    task: Task | None = None,
    settings: ModelSettings | None = None,
) -> Generation:
    """Start a generation. The task and settings default to those of the one before."""
    number = floor = 1
    if connection.execute(NEWEST).first():
        last = newest(connection)
        task, settings = task or last.task, settings or last.settings
        number = last.number + 1
        floor = last.floor if reason == TIDY else number
    assert task is not None and settings is not None
    settings = settings.for_task(task)
    settings.check_against(task)
    cutoff = connection.execute(select(counters.c.last_label)).scalar_one()
    new = Generation(number, secrets.token_hex(8), cutoff, floor, task, settings, reason, now)
    as_json = {"task": task.model_dump_json(), "settings": settings.model_dump_json()}
    connection.execute(generations.insert().values(new._asdict() | as_json))
    connection.execute(counters.update().values(stale_since=None))
    return newest(connection)


def before_any_label(connection: Connection) -> Generation:
    """The newest generation from before the first label, whose settings no seed has tuned."""
    return from_row(connection.execute(NEWEST.where(generations.c.cutoff == 0)).one())


def fixed_task(connection: Connection) -> Task | None:
    """The task, if it can no longer change because the log has a label that is not undone."""
    label = connection.execute(select(labels.c.position).where(~labels.c.undone).limit(1)).first()
    return newest(connection).task if label else None


def evidence_generation(connection: Connection, number: int) -> int:
    """The last generation up to this one that changed the model's settings, task or seed."""
    query = select(func.coalesce(func.max(generations.c.number), 0)).where(
        generations.c.number <= number, generations.c.reason.not_in(_KEEP_EVIDENCE)
    )
    return int(connection.execute(query).scalar_one())
