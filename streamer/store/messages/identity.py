"""Choose the id of a message that has two, by what is stored.

An edit cannot change a message in another channel, and so is then a message of its own. A message
that is already stored keeps the id that it has there, so that its redelivery is recognised.
"""

from collections.abc import Sequence

from sqlalchemy import Connection, literal, select

from streamer.intake.reader import Incoming
from streamer.store.bulk import among
from streamer.store.keys import Keys
from streamer.store.messages.message_index import messages_where
from streamer.store.messages.revisions import Revisions
from streamer.store.messages.stored import StoredMessage
from streamer.store.schema import labels, messages, revisions, tombstones, tracked_ids
from streamer.store.store import Store


def with_final_ids(
    store: Store, batch: Sequence[Incoming], sent: Sequence[float]
) -> Sequence[Incoming]:
    if not any(message.own_id or message.former_id for message in batch):
        return batch
    with store.db.read() as connection:
        final = _with_stray_edits_apart(connection, store.keys, batch)
        formerly = {at: m._replace(id=m.former_id) for at, m in enumerate(final) if m.former_id}
        for at in _stored_already(connection, store.keys, formerly, sent):
            final[at] = formerly[at]
    return final


def _with_stray_edits_apart(
    connection: Connection, keys: Keys, batch: Sequence[Incoming]
) -> list[Incoming]:
    ids = [id for message in batch if message.own_id for id in (message.id, message.own_id)]
    channels = _channels(connection, dict(zip(keys.of_ids(ids).tolist(), ids, strict=True)))
    final = []
    for message in batch:
        if message.own_id is None:
            channels[message.id] = message.channel
        else:
            target = channels.get(message.id)
            is_stray = target and message.channel and target != message.channel
            # Once it has been stored apart it stays so, even if its target has since expired.
            if is_stray or message.own_id in channels:
                message = message._replace(id=message.own_id, former_id=message.id)
            channels.setdefault(message.id, message.channel)
        final.append(message)
    return final


def _channels(connection: Connection, ids: dict[int, str]) -> dict[str, str | None]:
    """Where the message with each id is, if the store knows. `ids` are by key."""
    if not ids:
        return {}
    only = Revisions(connection, ids).untracked(ids)
    channels = {message.id: message.channel for message in only.values()}
    first_and_last = (
        select(*messages.c["id", "channel", "sent_at"])
        .where(among(tracked_ids.c.key, ids), revisions.c.key == tracked_ids.c.key)
        .where(revisions.c.number.in_([literal(1), tracked_ids.c.last_number]))
        .where(messages.c.seq == revisions.c.seq)
        .order_by(revisions.c.number)
    )
    for row in connection.execute(first_and_last):
        # The last is right even if a stray edit came before its target. But schema 1, which kept
        # no `sent_at`, stored stray edits as revisions.
        if row.id not in channels or row.sent_at is not None:
            channels[row.id] = row.channel
    # A label outlasts its message.
    unknown = among(labels.c.message_key, (key for key, id in ids.items() if id not in channels))
    labelled = select(*labels.c["message_key", "channel"]).where(unknown, labels.c.channel != "")
    for key, channel in connection.execute(labelled.order_by(labels.c.position)):
        channels.setdefault(ids[key], channel)
    return channels


def _stored_already(
    connection: Connection, keys: Keys, batch: dict[int, Incoming], sent: Sequence[float]
) -> list[int]:
    """The places of the messages that the store holds, or has erased, under these ids."""
    if not batch:
        return []
    key_at = dict(zip(batch, keys.of_ids(m.id for m in batch.values()).tolist(), strict=True))
    known = Revisions(connection, key_at.values())  # never saved
    for only in known.untracked(key_at.values()).values():
        known.track(only)
    known.preload((key_at[at], m.id, m.document) for at, m in batch.items())
    found = {at: known.find(key_at[at], m.id, m.document, sent[at]) for at, m in batch.items()}
    seqs = among(messages.c.seq, (same.seq for same in found.values() if same and same.seq))
    stored = {message.seq: message for message in messages_where(connection, seqs)}
    stones = connection.execute(select(tombstones).where(among(tombstones.c.key, key_at.values())))
    erased_at = {stone.key: stone.erased_at for stone in stones}
    return [
        at
        for at, same in found.items()
        if sent[at] <= erased_at.get(key_at[at], -1.0)
        or (same and _is_the_same(batch[at], stored.get(same.seq or 0)))
    ]


def _is_the_same(message: Incoming, alike: StoredMessage | None) -> bool:
    """`alike` has the message's text. It is None if only a label is left of it."""
    if alike is None:
        return message.own_id is None  # A stray edit may repeat its target's text.
    if alike.sent_at is None:  # Schema 1 kept no digest.
        return alike.channel == message.channel
    return alike.origin == message.document.origin
