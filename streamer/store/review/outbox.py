"""The labels and undos that the review page has sent to the feedback topic.

The label log lags behind the topic, and these rows bridge the gap. Each is written before its
record is sent, and takes effect once the record is known to have arrived. Kafka's confirmation
shows that. So does the log, if the record arrived and the confirmation was lost.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sqlalchemy import ColumnElement, Connection, select, true

from streamer.store.bulk import among
from streamer.store.database import Database
from streamer.store.labels import log
from streamer.store.labels.chain import unpack_truth
from streamer.store.review import claims, decisions
from streamer.store.review.current_labels import current_labels
from streamer.store.review.decisions import Change, Decision
from streamer.store.review.dequeuing import dequeues
from streamer.store.schema import labels, messages, outbox, undo_stack

_LABEL, _UNDO, _UNCONFIRMED = ~outbox.c.is_undo, outbox.c.is_undo, ~outbox.c.confirmed


def record(db: Database, decision: Decision) -> None:
    """Note labels that are about to be sent."""
    with db.write() as connection:
        decisions.insert(connection, outbox, decision, is_undo=False, confirmed=False)


def record_undo(db: Database, undo: Decision) -> None:
    """Note an undo that is about to be sent, except where an earlier try has noted it."""
    tried = select(outbox.c.seq).where(_UNDO, undo.rows_in(outbox))
    with db.write() as connection:
        noted = set(connection.scalars(tried))
        new = undo._replace(changes=[c for c in undo.changes if c.message.seq not in noted])
        decisions.insert(connection, outbox, new, is_undo=True, confirmed=False)


def confirm(db: Database, decision: Decision) -> None:
    with db.write() as connection:
        _label_arrived(connection, decision)
        for table in (outbox, undo_stack):
            connection.execute(table.update().where(decision.rows_in(table)).values(confirmed=True))


def confirm_undo(db: Database, decision: Decision, undo: Decision, now: float) -> None:
    """The whole decision leaves the undo stack, even if the undo covers only some of it."""
    with db.write() as connection:
        _forget_labels(connection, decision)
        _undo_arrived(connection, undo, now)
        _requeue_undone(connection)


def catch_up(connection: Connection, now: float) -> None:
    """Put into effect what has reached the log without Kafka's confirmation."""
    for decision in _in_the_log(connection, _LABEL):
        _label_arrived(connection, decision)
        connection.execute(outbox.delete().where(_LABEL, decision.rows_in(outbox)))
    for undo in _in_the_log(connection, _UNDO):
        _undo_arrived(connection, undo, now)
    _requeue_undone(connection)


def arrived_unconfirmed(db: Database, moderator: str, seqs: Sequence[int]) -> dict[int, Change]:
    """By `seq`: the moderator's labels that stand in the log, though Kafka never confirmed them."""
    found = []
    with db.read() as connection:
        for table, is_label in ((undo_stack, true()), (outbox, _LABEL)):
            mine = table.c.moderator == moderator, among(table.c.seq, seqs)
            found += decisions.read(connection, table, *mine, is_label, ~table.c.confirmed)
    tries = [change for decision in found for change in decision.changes]
    current = current_labels(db, [change.message for change in tries])
    return {c.message.seq: c for c in tries if c.stands(current[c.message.seq])}


def _in_the_log(connection: Connection, kind: ColumnElement[bool]) -> Iterator[Decision]:
    """As much of each unconfirmed decision as a worker has logged."""
    for decision in decisions.read(connection, outbox, _UNCONFIRMED, kind):
        subjects = among(labels.c.subject, (change.message.subject for change in decision.changes))
        logged = defaultdict(list)
        for row in log.rows_where(connection, subjects):
            logged[row.subject, row.moderator].append(row)
        arrived = [
            change
            for change in decision.changes
            if any(
                row.labelled_at >= change.label.at and unpack_truth(row.truth) == change.label.truth
                for row in logged[change.message.subject, change.label.moderator]
            )
        ]
        if arrived:
            yield decision._replace(changes=arrived)


def _label_arrived(connection: Connection, decision: Decision) -> None:
    """Push it on the undo stack in place of earlier tries, so that one undo takes back them all."""
    names = undo_stack.c.keys()
    own = select(*outbox.c[tuple(names)]).where(_LABEL, _UNCONFIRMED, decision.rows_in(outbox))
    connection.execute(undo_stack.insert().from_select(names, own))
    connection.execute(outbox.delete().where(_UNCONFIRMED, decision.older_rows_in(outbox)))
    # An earlier decision was only a try if this one does not name it as the label that it corrects.
    corrects = {change.message.seq: change.previous.at for change in decision.changes}
    for older in decisions.read(connection, undo_stack, decision.older_rows_in(undo_stack)):
        tries = [c for c in older.changes if c.label.at > corrects[c.message.seq]]
        _forget_labels(connection, older._replace(changes=tries))


def _undo_arrived(connection: Connection, undo: Decision, now: float) -> None:
    """The messages that the decision took out of the queue go back to its moderator."""
    for table in (outbox, undo_stack):
        connection.execute(table.delete().where(undo.rows_in(table)))
    decisions.insert(connection, outbox, undo, is_undo=True, confirmed=True)
    back = [change.message.seq for change in undo.changes if change.dequeues]
    claims.assign(connection, undo.moderator, back, now)


def _forget_labels(connection: Connection, decision: Decision) -> None:
    connection.execute(outbox.delete().where(_LABEL, decision.rows_in(outbox)))
    connection.execute(undo_stack.delete().where(decision.rows_in(undo_stack)))


def _requeue_undone(connection: Connection) -> None:
    """A worker may dequeue a message for a label that is undone already. So an undo puts its
    message back each time, until the undo itself is in the log."""
    for undo in decisions.read(connection, outbox, _UNDO, outbox.c.confirmed):
        for change in undo.changes:
            message, at = change.message, change.label.at
            on_it = labels.c.subject == message.subject, ~labels.c.automatic
            since = log.rows_where(connection, *on_it, labels.c.labelled_at >= at)
            is_relabelled = any(row.labelled_at > at and dequeues(row) for row in since)
            if change.dequeues and not (is_relabelled or message.queued):
                requeue = messages.update().where(messages.c.seq == message.seq)
                connection.execute(requeue.values(queued=True))
            if since:
                logged = undo._replace(changes=[change])
                connection.execute(outbox.delete().where(_UNDO, logged.rows_in(outbox)))
