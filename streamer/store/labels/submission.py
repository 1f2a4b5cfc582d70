"""Feedback on its way into the log."""

from collections.abc import Iterable
from typing import NamedTuple

from streamer.events import Feedback, believable
from streamer.store.keys import digest
from streamer.text.document import Document
from streamer.training.example import NO_SIGNALS, Signals
from streamer.verdict import Served

# For a line that `streamer feedback` reads, `Source.topic` is this and then the input's name. It
# cannot be mistaken for a Kafka topic, whose name has no space.
COMMAND = "streamer feedback"


class Source(NamedTuple):
    """The record that feedback came in, kept in case it becomes a dead letter."""

    topic: str
    partition: int
    offset: int
    timestamp: float
    key: bytes | None
    value: bytes | None


class Submission(NamedTuple):
    feedback: Feedback
    source: Source
    # For feedback that brings its own text: that text, and how the model judges it now.
    document: Document | None = None
    served: Served | None = None
    signals: Signals = NO_SIGNALS

    def given_at(self, received_at: float) -> float:
        stamp = self.feedback.timestamp
        return given_at(stamp.timestamp() if stamp else None, self.source.timestamp, received_at)

    def fingerprints(self, readings: Iterable[Document] = ()) -> list[int]:
        """The hashes by which the log may know this record already. The first is its own, and is
        equal for a record that is delivered again, or sent again with its own timestamp.

        Schema 1 hashed a mail's text in place of its origin, and knew no `automatic`. So the other
        hashes are made in that way, from `readings`: the texts of the labels on this id.
        Stores hold these hashes, so what goes into them must never change.
        """
        f, source, document = self.feedback, self.source, self.document
        if f.report:
            return [digest("report", f.id, f.reported_by)]
        stated = f.id, f.revision, f.given, f.moderator, f.audit, f.learn
        where = None if f.timestamp else (source.topic, source.partition, source.offset)
        at = f.stamp_as_epoch
        # A line's time is when it was read, which differs each time.
        if at is None and not source.topic.startswith(COMMAND):
            at = source.timestamp
        bodies: list[object] = [document and (document.text, document.traits)]
        if document and document.origin:
            bodies = [document.origin, *((old.text, old.traits) for old in readings)]
        hashes = [digest(*stated, at, where, body) for body in bodies]
        return [digest(hashes[0], "automatic"), *hashes] if f.automatic else hashes


class WaitingLabel(NamedTuple):
    """Feedback whose message has not come, as a row of the table `waiting`."""

    fingerprint: int
    message_key: int
    received_at: float
    feedback: str  # JSON: the fields that the label stated
    topic: str
    source_partition: int
    source_offset: int
    source_time: float
    source_key: bytes | None
    source_value: bytes | None
    undone: bool = False  # goes with the label into the log

    @property
    def source(self) -> Source:
        place = self.topic, self.source_partition, self.source_offset
        return Source(*place, self.source_time, self.source_key, self.source_value)

    @property
    def submission(self) -> Submission:
        return Submission(Feedback.model_validate_json(self.feedback), self.source)


def given_at(stated: float | None, record_time: float, received_at: float) -> float:
    """A label cannot have been given after it was sent, nor sent after it was received."""
    sent_at = believable(record_time, received_at)
    return sent_at if stated is None else believable(stated, sent_at)
