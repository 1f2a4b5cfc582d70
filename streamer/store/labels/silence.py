"""Label as normal a sample of the messages that nobody has removed, reported or edited.

`counters.silence_seq` is the last message that has been considered, and is null while this is off.
"""

from sqlalchemy import Connection, and_, exists, func, select

from streamer.decisions.silence import SILENCE, may_be_taken_as_normal, sampled_share
from streamer.events import Feedback
from streamer.settings import PolicySettings
from streamer.store import generations
from streamer.store.bulk import among
from streamer.store.labels.joining import Joiner
from streamer.store.labels.submission import Source, Submission
from streamer.store.messages import traffic
from streamer.store.messages.message_index import messages_where
from streamer.store.messages.stored import StoredMessage
from streamer.store.schema import TRACKED, counters, messages, reports
from streamer.store.store import Store
from streamer.task import Task
from streamer.verdict import decode_verdict

# One call takes no more than this many messages and labels.
_MESSAGES_A_STEP, _LABELS_A_STEP = 20_000, 200
_DRAWS = 1 << 20  # The low bits of a message's key draw the sample; its high bits draw audits.

_NEXT = select(messages.c.received_at).order_by(messages.c.seq).limit(1)
_NEXT = _NEXT.where(messages.c.seq > select(counters.c.silence_seq).scalar_subquery())
_IS_UNREMOVED = and_(
    ~messages.c.queued,
    messages.c.campaign.is_(None),
    ~exists().where(reports.c.seq == messages.c.seq),
    ~TRACKED,
)


def label_the_unremoved(store: Store, policy: PolicySettings, now: float) -> bool:
    """Returns whether more may be due."""
    if policy.silence_hours is None:
        return False
    due = now - policy.silence_hours * 3600
    if not any(received_at <= due for received_at in store.db.values(_NEXT)):
        return False
    with store.db.read() as connection:
        after: int | None = connection.scalar(select(counters.c.silence_seq))
        if after is None:
            return False
        flags = generations.newest(connection).task.flags
        hourly = traffic.since(connection, due - 3600).other / (policy.silence_hours + 1)
        keys, last = _sample(connection, after, due, sampled_share(policy, hourly) if flags else 0)
    with store.db.write(ids=keys.values()) as connection:
        advance = counters.update().where(counters.c.silence_seq == after).values(silence_seq=last)
        if not connection.execute(advance).rowcount:  # Another worker has taken them.
            return False
        task = generations.newest(connection).task
        sample = messages_where(connection, among(messages.c.seq, keys), _IS_UNREMOVED)[::-1]
        taken = [m for m in sample if may_be_taken_as_normal(decode_verdict(m.verdict), m.text)]
        Joiner(connection, store.keys, now).submit([_as_normal(m, task) for m in taken], 0)
    return last > after


def _sample(
    connection: Connection, after: int, due: float, share: float
) -> tuple[dict[int, int], int]:
    """The keys of the next that are drawn, by `seq`, and the `seq` up to which it looked."""
    step = select(*messages.c["seq", "received_at"]).where(messages.c.seq > after)
    rows = step.order_by(messages.c.seq).limit(_MESSAGES_A_STEP).subquery()
    too_young = func.min(rows.c.seq).filter(rows.c.received_at > due)
    last = connection.scalar(select(func.coalesce(too_young - 1, func.max(rows.c.seq), after)))
    query = select(*messages.c["seq", "key"]).where(
        messages.c.seq.between(after + 1, last),
        messages.c.key % _DRAWS < int(share * _DRAWS),
        _IS_UNREMOVED,
    )
    found = connection.execute(query.order_by(messages.c.seq).limit(_LABELS_A_STEP))
    keys = {row.seq: row.key for row in found}
    return keys, max(keys) if len(keys) == _LABELS_A_STEP else int(last or 0)


def _as_normal(message: StoredMessage, task: Task) -> Submission:
    fields = {"id": message.id, "revision": message.revision, task.label_field: task.normal_label}
    feedback = Feedback.model_validate(fields | {"moderator": SILENCE, "automatic": True})
    return Submission(feedback, Source(SILENCE, 0, message.seq, message.received_at, None, b""))
