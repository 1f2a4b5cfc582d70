"""Publish unusable records, cut shorter until the broker accepts them."""

from base64 import b64encode
from collections.abc import Sequence
from typing import NamedTuple

from streamer.errors import UsageError
from streamer.events import DeadLetter
from streamer.kafka.driver import Record
from streamer.kafka.outbox import ConfirmingOutbox

# How many bytes of the value to keep at each try. In base64, the first fits the largest record
# that is ever sent, and the second fits Kafka's default limit.
_SIZES = (37_000_000, 740_000, 200_000, 50_000, 10_000, 1000, 0)
_KEY_BYTES = 4000


class Reject(NamedTuple):
    record: Record
    reason: str


def send_dead_letters(outbox: ConfirmingOutbox, topic: str, rejects: Sequence[Reject]) -> None:
    for size in _SIZES:
        refused = outbox.deliver(topic, [(_key(r.record), _letter(r, size)) for r in rejects])
        rejects = [rejects[index] for index in refused]
        if not rejects:
            return
    raise UsageError(f"topic {topic} refuses even an empty dead letter: {min(refused.values())}")


def _letter(reject: Reject, size: int) -> bytes:
    record, key_size = reject.record, min(size, _KEY_BYTES)
    value = record.value or b""
    letter = DeadLetter(
        reason=reject.reason,
        topic=record.topic,
        partition=record.partition,
        offset=record.offset,
        key_base64=None if record.key is None else b64encode(record.key[:key_size]).decode(),
        value_base64=b64encode(value[:size]).decode(),
        size=len(value),
        truncated=len(value) > size or len(record.key or b"") > key_size,
    )
    return letter.model_dump_json().encode()


def _key(record: Record) -> bytes:
    """The same at a redelivery, so that readers and compaction can drop repeats."""
    return f"{record.topic}:{record.partition}:{record.offset}".encode()
