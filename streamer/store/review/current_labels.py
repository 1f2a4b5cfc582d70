"""What people have said of a message, as the review page shows it and an undo restores it."""

from collections.abc import Sequence

from sqlalchemy import select

from streamer.store.bulk import among
from streamer.store.database import Database
from streamer.store.labels.chain import unpack_truth
from streamer.store.labels.precedence import STANDS, TIME_ORDER
from streamer.store.messages.stored import StoredMessage
from streamer.store.review.decisions import HumanLabel, unpack_label
from streamer.store.schema import labels, outbox

_BY_PEOPLE = select(
    *labels.c["subject", "truth", "learn", "moderator", "labelled_at", "undone", "bulk"]
)
_BY_PEOPLE = _BY_PEOPLE.where(~labels.c.automatic)


def current_labels(db: Database, batch: Sequence[StoredMessage]) -> dict[int, HumanLabel]:
    """By `seq`: from the log, or from what Kafka has confirmed and is not in the log yet."""
    seqs = {message.subject: message.seq for message in batch}
    found = dict.fromkeys(seqs.values(), HumanLabel())
    applies = ~labels.c.limited | labels.c.community.in_({m.community for m in batch} - {None})
    logged = _BY_PEOPLE.where(among(labels.c.subject, seqs), applies)
    sent = select(outbox.c.seq, outbox.c.label).where(
        among(outbox.c.seq, found), outbox.c.confirmed
    )
    with db.read() as connection:
        for row in connection.execute(logged.where(STANDS)):
            found[seqs[row.subject]] = HumanLabel(
                unpack_truth(row.truth), row.learn, row.moderator, bulk=row.bulk
            )
        for row in connection.execute(logged.order_by(*TIME_ORDER)):
            label = found[seq := seqs[row.subject]]
            # The label goes by whoever agreed with it last, so that another's undo leaves it be.
            agrees = (unpack_truth(row.truth), row.learn) == (label.truth, label.learn)
            moderator = row.moderator if agrees and not row.undone else label.moderator
            found[seq] = label._replace(moderator=moderator, at=row.labelled_at)
        for row in connection.execute(sent):
            if (label := unpack_label(row.label)).at > found[row.seq].at:
                found[row.seq] = label
    return found


def learnt_by(db: Database, message: StoredMessage, at: float) -> HumanLabel:
    """What a person had taught the model about the message by that time."""
    teaches = labels.c.learn, ~labels.c.undone, labels.c.labelled_at <= at
    query = _BY_PEOPLE.where(labels.c.subject == message.subject, *teaches)
    for row in db.rows(query.order_by(*(column.desc() for column in TIME_ORDER)).limit(1)):
        return HumanLabel(unpack_truth(row.truth), True, row.moderator)
    return HumanLabel()
