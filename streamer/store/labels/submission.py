"""Feedback on its way into the log."""

from typing import NamedTuple

from streamer.events import Feedback, believable
from streamer.store.keys import digest
from streamer.text.document import Document
from streamer.training.example import NO_SIGNALS, Signals
from streamer.verdict import Served

# Starts the `topic` of a command's line, and the rest tells which input. No topic has a space.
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

    @property
    def fingerprints(self) -> list[int]:
        """Its own, which is equal for a record that is delivered again or sent again with its own
        timestamp. Then, for a machine's label, that of the same label by a person.

        Stores hold these, so what goes into them must never change.
        """
        f, where = self.feedback, None if self.feedback.timestamp else self.source[:3]
        stated = f.id, f.revision, f.given, f.moderator, f.audit, f.learn
        at = f.stamp_as_epoch
        # A line's time is when it was read, which differs each time.
        if at is None and not self.source.topic.startswith(COMMAND):
            at = self.source.timestamp
        plain = digest(*stated, at, where, self.document and tuple(self.document))
        return [digest(plain, "automatic"), plain] if f.automatic else [plain]


def given_at(stated: float | None, record_time: float, received_at: float) -> float:
    """A label cannot have been given after it was sent, nor sent after it was received."""
    sent_at = believable(record_time, received_at)
    return sent_at if stated is None else believable(stated, sent_at)
