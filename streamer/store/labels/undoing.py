"""Choosing labels, taking them back, and giving them back."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import orjson
from sqlalchemy import ColumnElement, and_, func, select

from streamer.errors import UsageError
from streamer.events import Scope, epoch_seconds, in_scope
from streamer.store import generations
from streamer.store.bulk import among
from streamer.store.labels import log
from streamer.store.labels.chain import LogRow, from_tuple, unpack_truth
from streamer.store.labels.precedence import LEARNT
from streamer.store.labels.seed_files import list_seed_files, rows_of
from streamer.store.labels.submission import given_at
from streamer.store.review import dequeuing
from streamer.store.schema import labels, waiting, within
from streamer.store.store import Store
from streamer.task import Task, classes_in

_PAGE = 5000


class Choice(NamedTuple):
    """All that is given must hold. `since` chooses among feedback, unless `seed` names a file."""

    id: str | None = None
    moderator: str | None = None
    since: float | None = None
    seed: str | None = None
    undone: bool | None = None
    up_to: int | None = None  # the last position in the log
    scope: Scope = None

    def condition(self, store: Store) -> ColumnElement[bool]:
        terms = [within(labels, self.scope)]
        if self.id is not None:
            terms.append(labels.c.message_key == store.keys.of_id(self.id))
        if self.moderator is not None:
            terms.append(labels.c.moderator == self.moderator)
        if self.since is not None:
            terms.append(labels.c.labelled_at >= self.since)
        if self.undone is not None:
            terms.append(labels.c.undone == self.undone)
        if self.up_to is not None:
            terms.append(labels.c.position <= self.up_to)
        if self.seed is not None:
            terms.append(rows_of(self.seed, list_seed_files(store)))
        elif self.since is not None:
            terms.append(log.IS_FEEDBACK)
        return and_(*terms)


def latest(store: Store, choice: Choice, limit: int) -> tuple[int, list[LogRow]]:
    """How many rows match, and the newest of them."""
    condition = choice.condition(store)
    with store.db.read() as connection:
        counted = select(func.count()).select_from(labels).where(condition)
        total = connection.execute(counted).scalar_one()
        # With the exact number, the search ends at the oldest match and not at the oldest label.
        return total, log.latest(connection, condition, limit=min(limit, total))


def learnt(store: Store, choice: Choice) -> Iterator[LogRow]:
    """The chosen labels that the model learns, from the oldest, without the starter sets'."""
    query = select(labels).where(choice.condition(store), LEARNT, ~labels.c.starter)
    query = query.order_by(labels.c.position)
    with store.db.read() as connection:
        yield from map(from_tuple, connection.execute(query.execution_options(yield_per=_PAGE)))


def still_waiting(store: Store, choice: Choice) -> list[int]:
    """The fingerprints of the chosen labels that wait for their messages."""
    if choice.seed is not None:
        return []
    query = select(*waiting.c["fingerprint", "feedback", "source_time", "received_at"])
    if choice.undone is not None:
        query = query.where(waiting.c.undone == choice.undone)
    if choice.id is not None:
        query = query.where(waiting.c.message_key == store.keys.of_id(choice.id))
    found = []
    with store.db.read() as connection:
        for row in connection.execute(query.execution_options(yield_per=_PAGE)):
            stated = orjson.loads(row.feedback)
            at = given_at(epoch_seconds(stated.get("timestamp")), row.source_time, row.received_at)
            is_theirs = choice.moderator in (None, stated.get("moderator"))
            is_theirs &= in_scope(stated.get("community"), choice.scope)
            if is_theirs and at >= (choice.since or 0) and not stated.get("report"):
                found.append(row.fingerprint)
    return found


def set_undone(
    store: Store,
    choice: Choice,
    undone: bool,
    now: float,
    early: Sequence[int] = (),
) -> int:
    """Start a generation without the chosen labels, or with them again. `early` comes from
    `still_waiting`, and some of those may have been logged since."""
    condition = choice.condition(store)
    if early:
        condition |= among(labels.c.fingerprint, early)
    update = labels.update().where(condition, labels.c.undone != undone).values(undone=undone)
    with store.db.write() as connection:
        changed = connection.execute(update.returning(*labels.c["subject", "seed", "truth"])).all()
        if not undone:
            _check_fit({row.truth for row in changed}, generations.newest(connection).task)
        subjects = [row.subject for row in changed]
        for start in range(0, len(subjects), _PAGE):
            log.relink(connection, page := subjects[start : start + _PAGE])
            dequeuing.update_audits(connection, page, now)
        if subjects:
            of_seed = " of a seed" if any(row.seed for row in changed) else ""
            generations.begin(connection, ("undo" if undone else "restore") + of_seed, now)
        mark = waiting.update().where(among(waiting.c.fingerprint, early)).values(undone=undone)
        return len(subjects) + connection.execute(mark).rowcount


def _check_fit(truths: set[bytes | None], task: Task) -> None:
    """The task can change while every label is undone."""
    for truth in filter(None, map(unpack_truth, truths)):
        if not task.has_label(truth):
            if name := next(filter(task.is_removed, classes_in(truth)), None):
                raise UsageError(
                    f"nothing was restored: some of these labels have the class {name!r}, which "
                    "was removed. `streamer labels add-class` brings it back"
                )
            raise UsageError(
                "nothing was restored: some of these labels belong to another task than today's, "
                f"which is {task.kind} with the labels {', '.join(task.classes)}"
            )
