"""The labels and undos that the review page has sent to the feedback topic.

The label log lags behind the topic, and these rows bridge the gap. Each is written before its
record is sent, and takes effect once the record is known to have arrived. Kafka's confirmation
shows that. So does the log, if the record arrived and the confirmation was lost. A label
that has arrived keeps its row for as long as it can be undone.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from sqlalchemy import ColumnElement, Connection, select, true

from streamer.store.bulk import among
from streamer.store.database import Database
from streamer.store.labels import log
from streamer.store.review import claim_table, decisions, upkeep
from streamer.store.review.current_labels import current_labels
from streamer.store.review.decisions import IS_LABEL, IS_UNDO, Change, Decision
from streamer.store.review.dequeuing import dequeues
from streamer.store.review.queue import ANY_SPENT, DELETE_SPENT
from streamer.store.rules import from_campaigns
from streamer.store.schema import labels, messages, outbox


def record(db: Database, decision: Decision, is_undo: bool = False) -> None:
    """Note what is about to be sent, except where an earlier try has noted it."""
    tried = select(outbox.c.seq).where(outbox.c.is_undo == is_undo, decision.rows)
    with db.write() as connection:
        noted = set(connection.scalars(tried))
        new = [change for change in decision.changes if change.message.seq not in noted]
        decisions.insert(connection, decision._replace(changes=new), is_undo, arrived=False)


def confirm(db: Database, decision: Decision) -> None:
    with db.write() as connection:
        _label_arrived(connection, decision)
        connection.execute(outbox.update().where(IS_LABEL, decision.rows).values(confirmed=True))


def confirm_undo(db: Database, decision: Decision, undo: Decision, now: float) -> None:
    """The whole decision is forgotten, even if the undo covers only some of it."""
    _hand_back(db, [undo], now)
    with db.write() as connection:
        connection.execute(outbox.delete().where(IS_LABEL, decision.rows))
        _undo_arrived(connection, undo, now)
        _requeue_undone(connection)


def reconcile(db: Database, now: float) -> None:
    """Before a form reads the review tables: put into effect what has reached the log without
    Kafka's confirmation, and delete the rows that are spent."""
    if _is_due(db, now):
        with db.write() as connection:
            undos = _reconcile(connection, now)
        _hand_back(db, undos, now)


def try_to_reconcile(db: Database, now: float) -> None:
    """For a page view."""
    if _is_due(db, now):
        _hand_back(db, upkeep.attempt(db, partial(_reconcile, now=now)) or [], now)


def arrived_unconfirmed(db: Database, moderator: str, seqs: Sequence[int]) -> dict[int, Change]:
    """By `seq`: the moderator's labels that stand in the log, though Kafka never confirmed them."""
    mine = outbox.c.moderator == moderator, among(outbox.c.seq, seqs)
    with db.read() as connection:
        found = decisions.read(connection, *mine, IS_LABEL, ~outbox.c.confirmed)
    tries = [change for decision in found for change in decision.changes]
    current = current_labels(db, [change.message for change in tries])
    return {c.message.seq: c for c in tries if c.stands(current[c.message.seq])}


def _is_due(db: Database, now: float) -> bool:
    with db.read() as connection:
        return bool(
            connection.scalar(ANY_SPENT, {"now": now})
            or any(_in_the_log(connection, true()))
            or any(back or logged.changes for back, logged in _undone(connection))
        )


def _reconcile(connection: Connection, now: float) -> list[Decision]:
    """Returns the undos that have arrived."""
    for decision in _in_the_log(connection, IS_LABEL):
        _label_arrived(connection, decision)
    for undo in (undos := list(_in_the_log(connection, IS_UNDO))):
        _undo_arrived(connection, undo, now)
    _requeue_undone(connection)
    for deletion in DELETE_SPENT:
        connection.execute(deletion, {"now": now})
    return undos


def _in_the_log(connection: Connection, kind: ColumnElement[bool]) -> Iterator[Decision]:
    """As much of each unconfirmed decision as a worker has logged."""
    for decision in decisions.read(connection, ~outbox.c.arrived, kind):
        subjects = [change.message.subject for change in decision.changes]
        logged = log.chains_of(log.of_subjects(connection, subjects))
        arrived = [
            c for c in decision.changes if any(map(c.is_logged_as, logged[c.message.subject]))
        ]
        if arrived:
            yield decision._replace(changes=arrived)


def _label_arrived(connection: Connection, decision: Decision) -> None:
    """It takes the place of earlier tries, so that one undo takes back them all."""
    connection.execute(outbox.update().where(IS_LABEL, decision.rows).values(arrived=True))
    connection.execute(outbox.delete().where(~outbox.c.arrived, decision.older_rows))
    # An earlier decision was only a try if this one does not name it as the label that it corrects.
    corrects = {change.message.seq: change.previous.at for change in decision.changes}
    for older in decisions.read(connection, IS_LABEL, decision.older_rows):
        tries = [c for c in older.changes if c.label.at > corrects[c.message.seq]]
        connection.execute(outbox.delete().where(IS_LABEL, older._replace(changes=tries).rows))


def _undo_arrived(connection: Connection, undo: Decision, now: float) -> None:
    """Any rules that the decision made for a campaign's copies are removed."""
    from_campaigns.take_back(connection, undo.moderator, undo.at, now)
    connection.execute(outbox.delete().where(undo.rows))
    decisions.insert(connection, undo, is_undo=True, arrived=True)


def _hand_back(db: Database, undos: Sequence[Decision], now: float) -> None:
    """The messages that each undone decision took out of the queue go back to its moderator."""
    for undo in undos:
        back = [change.message.seq for change in undo.changes if change.dequeues]
        claim_table.assign(db, undo.moderator, back, now)


def _requeue_undone(connection: Connection) -> None:
    """A worker may dequeue a message for a label that is undone already. So an undo puts its
    message back each time, until the undo itself is in the log."""
    for back, logged in _undone(connection):
        connection.execute(messages.update().where(among(messages.c.seq, back)).values(queued=True))
        connection.execute(outbox.delete().where(IS_UNDO, logged.rows))


def _undone(connection: Connection) -> Iterator[tuple[list[int], Decision]]:
    """For each undo that has arrived: the `seq`s to queue again, and as much of it as is logged."""
    for undo in decisions.read(connection, IS_UNDO, outbox.c.arrived):
        subjects = [change.message.subject for change in undo.changes]
        on_them = among(labels.c.subject, subjects), ~labels.c.automatic
        chains, back, logged = log.chains_of(log.rows_where(connection, *on_them)), [], []
        for subject, change in zip(subjects, undo.changes, strict=True):
            at = change.label.at
            since = [row for row in chains[subject] if row.labelled_at >= at]
            is_relabelled = any(row.labelled_at > at and dequeues(row) for row in since)
            if change.dequeues and not (is_relabelled or change.message.queued):
                back.append(change.message.seq)
            if since:
                logged.append(change)
        yield back, undo._replace(changes=logged)
