"""Join feedback to the message that it labels, whichever came first."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from sqlalchemy import Connection, select, union_all

from streamer.errors import Unreadable
from streamer.store import generations, locks
from streamer.store.bulk import among, among_given, listed
from streamer.store.keys import Keys
from streamer.store.labels import waiting_labels
from streamer.store.labels.binding import Binder, TextErased, labels_to_rebind
from streamer.store.labels.chain import LogRow
from streamer.store.labels.submission import Submission, WaitingLabel
from streamer.store.review import reports
from streamer.store.schema import counters, labels, waiting
from streamer.store.tombstones import erased_rows
from streamer.text.document import Document

Fate = Literal["learnt", "reported", "waiting", "repeated", "erased", "refused"]
# The first condition spares SQLite the list when no label waits.
_ANY_WAITING = (
    select(waiting.c.message_key)
    .where(
        select(counters.c.waiting).scalar_subquery() > 0, among_given(waiting.c.message_key, "keys")
    )
    .limit(1)
)


class Receipt(NamedTuple):
    fate: Fate
    reason: str = ""
    delay: float | None = None  # seconds from the verdict to the label


def join_arrived(
    connection: Connection, keys: Keys, ids: Sequence[int], sent: dict[int, float], now: float
) -> int:
    """For messages that were stored without the log's lock, which is taken only if a label came
    ahead of one. Returns how many waiting labels took effect."""
    is_awaited = connection.execute(_ANY_WAITING, {"keys": listed(ids)}).first()
    if not (is_awaited or labels_to_rebind(connection, sent)):
        return 0
    locks.take(connection, locks.Lock.LOG)
    return sum(row.effective for row in Joiner(connection, keys, now).texts_arrived(ids, sent))


class Joiner:
    """Joins feedback within one transaction, which holds its ids and the log's lock."""

    def __init__(self, connection: Connection, keys: Keys, now: float) -> None:
        self._connection, self._keys, self._now = connection, keys, now
        self._task = generations.newest(connection).task

    def submit(self, batch: Sequence[Submission], max_waiting: int) -> list[Receipt]:
        connection, now = self._connection, self._now
        keys = self._keys.of_ids(item.feedback.id for item in batch).tolist()
        authors = [
            i.feedback.reported_by if i.feedback.report else i.feedback.author for i in batch
        ]
        times = [item.given_at(now) for item in batch]
        erased = erased_rows(connection, self._keys, keys, authors, times)
        fingerprints = self._fingerprints(batch, keys)
        seen = self._seen([mark for marks in fingerprints for mark in marks])
        binder = Binder(connection, self._task, keys, now)
        items = list(zip(batch, keys, strict=True))
        binder.revisions.preload((key, i.feedback.id, i.document) for i, key in items if i.document)
        room = max_waiting - waiting_labels.count(connection)
        receipts = [Receipt("erased" if at in erased else "repeated") for at in range(len(batch))]
        # Both are by place in the batch.
        bound: dict[int, LogRow] = {}
        early: dict[int, WaitingLabel] = {}
        for at, (item, key) in enumerate(items):
            if at in erased or not seen.isdisjoint(fingerprints[at]):
                continue
            fingerprint = fingerprints[at][0]
            try:
                is_report = item.feedback.report
                if is_report and (fate := reports.add(connection, self._keys, key, item.feedback)):
                    receipts[at] = Receipt(fate)
                elif not is_report and (row := binder.bind(item, key, fingerprint, times[at])):
                    bound[at] = row
                elif is_report and len(early) >= room - max_waiting // 2:
                    raise Unreadable(
                        "no message has this id, and reports may fill only half of "
                        "retention.max_waiting"
                    )
                elif len(early) < room:
                    stated = item.feedback.model_dump_json(exclude_unset=True)
                    early[at] = WaitingLabel(fingerprint, key, now, stated, *item.source)
                    receipts[at] = Receipt("waiting")
                else:
                    raise Unreadable(
                        f"no message has this id, and {max_waiting:,} labels wait already "
                        "(retention.max_waiting)"
                    )
                seen.add(fingerprint)
            except TextErased:
                receipts[at] = Receipt("erased")
            except Unreadable as problem:
                receipts[at] = Receipt("refused", str(problem))
        binder.append(list(bound.values()))
        waiting_labels.add(connection, list(early.values()))
        # For the other labels on its id, a text that a label brings is as good as the message.
        if brought := binder.texts_from_labels:
            places = {label.fingerprint: at for at, label in early.items()}
            joined = self.texts_arrived(list(brought), brought)
            bound |= {places[row.fingerprint]: row for row in joined if row.fingerprint in places}
        for at, row in bound.items():
            delay = None if row.served_at is None else max(0.0, now - row.served_at)
            receipts[at] = Receipt("learnt", delay=delay) if row.effective else Receipt("repeated")
        return receipts

    def texts_arrived(self, keys: Sequence[int], sent: dict[int, float]) -> list[LogRow]:
        """Move the logged labels that meant these ids' new texts, then log and return the labels
        that waited for them. `sent` is as for `labels_to_rebind`."""
        connection, task, now = self._connection, self._task, self._now
        if logged := labels_to_rebind(connection, sent):
            Binder(connection, task, [row.message_key or 0 for row in logged], now).rebind(logged)
        if not (early := waiting_labels.read(connection, among(waiting.c.message_key, keys))):
            return []
        binder = Binder(connection, task, [label.message_key for label in early], now)
        rows, reported = [], []
        for label in early:
            item = label.submission
            if item.feedback.report:
                if reports.add(connection, self._keys, label.message_key, item.feedback):
                    reported.append(label.fingerprint)
                continue
            at = item.given_at(label.received_at)
            # If the task has changed or the text is erased, it waits on to become a dead letter.
            with suppress(Unreadable, TextErased):
                if row := binder.bind(item, label.message_key, label.fingerprint, at):
                    row.undone = label.undone
                    rows.append(row)
        binder.append(rows)
        done = [*reported, *(row.fingerprint for row in rows)]
        waiting_labels.drop(connection, among(waiting.c.fingerprint, done))
        return rows

    def _fingerprints(self, batch: Sequence[Submission], keys: list[int]) -> list[list[int]]:
        items = list(zip(batch, keys, strict=True))
        readings = defaultdict(list)
        if with_mail := [key for item, key in items if item.document and item.document.origin]:
            query = select(*labels.c["message_key", "text", "traits"]).distinct()
            for row in self._connection.execute(
                query.where(among(labels.c.message_key, with_mail))
            ):
                readings[row.message_key].append(Document(row.text, row.traits or ""))
        return [item.fingerprints(readings.get(key, ())) for item, key in items]

    def _seen(self, fingerprints: list[int]) -> set[int]:
        columns = labels.c.fingerprint, waiting.c.fingerprint
        query = union_all(*(select(c).where(among(c, fingerprints)) for c in columns))
        return set(self._connection.scalars(query))
