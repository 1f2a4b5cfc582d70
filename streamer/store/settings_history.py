"""The model settings that a store has had, and going back to earlier ones."""

from collections import defaultdict
from itertools import pairwise
from typing import Any, NamedTuple

from sqlalchemy import select

from streamer.errors import UsageError
from streamer.settings import ModelSettings
from streamer.store import generations
from streamer.store.database import Database
from streamer.store.generations import Generation
from streamer.store.schema import generations as table
from streamer.task import Task, label_key

REVERT = "revert"


class Change(NamedTuple):
    before: Any
    after: Any


class Entry(NamedTuple):
    """A generation whose settings differ from those of the one before."""

    number: int
    at: float
    reason: str
    settings: ModelSettings
    changes: dict[str, Change]


def changes(before: ModelSettings, after: ModelSettings) -> dict[str, Change]:
    pairs = {key: Change(getattr(before, key), value) for key, value in after}
    return {key: pair for key, pair in pairs.items() if pair.before != pair.after}


def entries(db: Database) -> list[Entry]:
    """Oldest first. The first one's changes are from the defaults. Class weights are under
    today's names, and those of classes that are gone are left out."""
    with db.read() as connection:
        task = generations.newest(connection).task
    earlier = table.alias()
    query = (
        select(*table.c["number", "created_at", "reason", "settings"])
        .outerjoin(earlier, earlier.c.number == table.c.number - 1)
        .where(table.c.settings.is_distinct_from(earlier.c.settings))
    )
    found: list[Entry] = []
    for row in db.rows(query.order_by(table.c.number)):
        settings = _for_today(ModelSettings.model_validate_json(row.settings), task)
        # An upgrade may write the same settings in other JSON.
        changed = changes(found[-1].settings if found else ModelSettings(), settings)
        if changed or not found:
            found.append(Entry(row.number, row.created_at, row.reason, settings, changed))
    return found


def _for_today(settings: ModelSettings, task: Task) -> ModelSettings:
    weights, classes = task.per_class(settings.class_weights), {*map(label_key, task.classes)}
    kept = {name: weight for name, weight in weights.items() if label_key(name) in classes}
    return settings.model_copy(update={"class_weights": kept})


def reverted_from(history: list[Entry], wanted: dict[str, Any]) -> dict[str, int]:
    """Those of the wanted values that a revert has taken back, each with the last entry that had
    it. A revert holds for a key until something else changes that key."""
    taken_back: dict[str, list[tuple[Any, int]]] = defaultdict(list)
    for previous, entry in pairwise(history):
        for key, change in entry.changes.items():
            kept = [pair for pair in taken_back[key] if pair[0] != change.after]
            is_revert = entry.reason == REVERT
            taken_back[key] = [*kept, (change.before, previous.number)] if is_revert else []
    return {key: at for key in wanted for value, at in taken_back[key] if value == wanted[key]}


def revert(db: Database, seen: Generation, settings: ModelSettings, now: float) -> Generation:
    """`seen` is the generation from which the caller chose these settings."""
    with db.write() as connection:
        current = generations.newest(connection)
        if (current.task, current.settings) != (seen.task, seen.settings):
            raise UsageError("the settings have just changed: see `streamer model history`")
        return generations.begin(connection, REVERT, now, settings=settings)
