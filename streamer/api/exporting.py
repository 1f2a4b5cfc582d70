"""All that the store holds on one person, for a request for their data."""

from collections.abc import Iterator
from typing import Any

from streamer.api.appeals import describe_message
from streamer.api.labels import describe_label
from streamer.events import as_name
from streamer.models.learner import SENDER_SIGNALS
from streamer.store.messages.stored import unpack_signals
from streamer.store.people import Person
from streamer.store.store import Store
from streamer.times import iso_time

Record = dict[str, Any]


def records_of(store: Store, author: str) -> Iterator[Record]:
    """Each record says in `record` what it is. None is another author's message."""
    with store.db.read() as connection:
        person = Person(connection, store.keys, as_name(author))
        if (first_seen := person.first_seen()) is not None:
            yield {"record": "author", "author": author, "first_seen": iso_time(first_seen)}
        for message, reporters in person.messages():
            more = {"reporters": reporters, **_signals(message.signals)}
            yield {"record": "message", **describe_message(message), **more}
        for row in person.labels():
            label = describe_label(row, with_verdict=True)
            yield {"record": "label", **label, **_signals(row.signals)}
        for feedback in person.waiting():
            yield {"record": "waiting", **feedback.model_dump(mode="json", exclude_unset=True)}
        for id in person.reported_ids():
            yield {"record": "report", "id": id}
        for rule in person.rules():
            facts = {name: getattr(rule, name) for name in ("action", "community", "shadow")}
            times = {"timestamp": rule.changed_at, "expires": rule.expires_at}
            facts |= {name: at and iso_time(at) for name, at in times.items()}
            yield {"record": "rule", **facts, "changed_by": rule.changed_by}
        for change in person.rule_changes():
            # What changed, and the name of a list, may name the others on it.
            facts = {"timestamp": iso_time(change.at), "community": change.community}
            yield {"record": "rule_change", **facts, "changed_by": change.changed_by}


def _signals(packed: bytes | None) -> Record:
    return {"signals": dict(zip(SENDER_SIGNALS, unpack_signals(packed), strict=True))}
