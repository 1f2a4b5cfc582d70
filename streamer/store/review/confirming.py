"""Put a moderator's decision into effect, once it is known to be on the feedback topic.

Kafka's confirmation shows that. So does the label log, for a record that arrived though its
confirmation did not.
"""

from collections import defaultdict

from sqlalchemy import Connection, and_, exists, select

from streamer.store.keys import subject_of
from streamer.store.labels.chain import unpack_truth
from streamer.store.review import decisions, queue
from streamer.store.review.decisions import UNDO_SECONDS, Change, Decision, rows_of, sent_where
from streamer.store.review.queue import (
    APART,
    HELD,
    LABELLED,
    LABELLING,
    LATE,
    QUEUED,
    SKIPPED,
    UNDOING,
    UNDONE,
)
from streamer.store.schema import labels, leases, messages
from streamer.store.store import Store


def confirm(store: Store, moderator: str, decision: Decision) -> None:
    with store.db.write() as connection:
        _apply_label(store, connection, moderator, decision, "labelled")


def confirm_undo(
    store: Store, moderator: str, decision: Decision, changes: list[Change], now: float
) -> None:
    """The whole decision is spent, even on the messages that the undo did not change."""
    with store.db.write() as connection:
        spent = LABELLED | LATE, rows_of(store, moderator, decision)
        connection.execute(leases.delete().where(*spent))
        _apply_undo(store, connection, moderator, Decision(decision.at, changes), now)
        _reopen(connection)


def reconcile(store: Store, now: float) -> None:
    """Bring the queue in step with the log, and drop the rows that have done their work."""
    message = messages.c.seq == leases.c.seq
    lapsed = leases.c.since < now - UNDO_SECONDS
    spent = (
        and_(HELD | SKIPPED, leases.c.since < now - queue.SKIP_SECONDS)
        | and_(LABELLING | LATE, lapsed)
        | and_(LABELLED | APART, lapsed, ~exists().where(message, QUEUED))
        | ~exists().where(message)
    )
    with store.db.write() as connection:
        for (moderator, state, since), changes in _logged_unconfirmed(store, connection).items():
            if state == "labelling":
                _apply_label(store, connection, moderator, Decision(since, changes), "late")
            else:
                _apply_undo(store, connection, moderator, Decision(since, changes), now)
        _reopen(connection)
        connection.execute(leases.delete().where(spent))


def _logged_unconfirmed(
    store: Store, connection: Connection
) -> dict[tuple[str, str, float], list[Change]]:
    """By moderator, state and time: what is in the log without Kafka's confirmation."""
    if not (pending := sent_where(connection, LABELLING | UNDOING)):
        return {}
    subjects = [subject_of(row.change.message.id, row.change.message.document) for row in pending]
    query = select(*labels.c["subject", "labelled_at", "moderator", "truth"])
    logged = defaultdict(list)
    for row in connection.execute(query.where(store.db.among(labels.c.subject, subjects))):
        logged[row.subject].append((row.labelled_at, (row.moderator, unpack_truth(row.truth))))
    found = defaultdict(list)
    for subject, (moderator, state, since, change) in zip(subjects, pending, strict=True):
        said = change.said
        if (said.moderator, said.truth) in (what for at, what in logged[subject] if at >= said.at):
            found[moderator, state, since].append(change)
    return found


def _apply_label(
    store: Store, connection: Connection, moderator: str, decision: Decision, state: str
) -> None:
    """It takes the place of the moderator's earlier tries, so that one undo takes back them all."""
    own = LABELLING | LATE, rows_of(store, moderator, decision)
    connection.execute(leases.update().where(*own).values(state=state))
    corrects = {change.message.seq: change.earlier.at for change in decision.changes}
    mine = leases.c.moderator == moderator, store.db.among(leases.c.seq, corrects)
    older = *mine, leases.c.since < decision.at
    connection.execute(leases.delete().where(LABELLING | UNDOING, *older))
    tries = defaultdict(list)
    for row in sent_where(connection, LABELLED | LATE, *older):
        if row.change.said.at > corrects[row.change.message.seq]:
            tries[row.since].append(row.change)
    for since, changes in tries.items():
        replaced = rows_of(store, moderator, Decision(since, changes))
        connection.execute(leases.delete().where(LABELLED | LATE, replaced))


def _apply_undo(
    store: Store, connection: Connection, moderator: str, undo: Decision, now: float
) -> None:
    """What the decision took out of the queue returns to this moderator's hand."""
    done = LABELLED | LATE | UNDOING, rows_of(store, moderator, undo)
    connection.execute(leases.delete().where(*done))
    decisions.insert(store, connection, moderator, "undone", Decision(now, undo.changes))
    if back := [change.message.seq for change in undo.changes if change.settles]:
        queue.hand_over(store, connection, moderator, back, now)


def _reopen(connection: Connection) -> None:
    """A worker may dequeue a message for a label that is undone already, so an undo keeps its
    message in the queue until the undo itself is in the log."""
    for row in sent_where(connection, UNDONE):
        message, said, _, settles = row.change
        since = connection.execute(
            select(*labels.c["labelled_at", "truth", "audit"]).where(
                labels.c.subject == subject_of(message.id, message.document),
                labels.c.labelled_at >= said.at,
                ~labels.c.automatic,
            )
        ).all()
        settled = any(
            at > said.at and truth and (audit or message.audit_chance is None)
            for at, truth, audit in since
        )
        if settles and not (settled or message.queued):
            reopened = messages.update().where(messages.c.seq == message.seq)
            connection.execute(reopened.values(queued=True))
        if since:
            done = UNDONE, leases.c.seq == message.seq, leases.c.since == row.since
            connection.execute(leases.delete().where(*done))
