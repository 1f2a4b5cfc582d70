"""Moderators at a store, with no server. Tests play the worker, and so choose when it reads."""

from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from streamer.decisions.judgement import Judgement
from streamer.errors import Unavailable
from streamer.events import Feedback
from streamer.intake.reader import Incoming
from streamer.store.labels.submission import Source, Submission
from streamer.store.messages.edits import KnownKeys
from streamer.store.review import decisions, search
from streamer.text.document import Document
from streamer.training.example import NO_SIGNALS
from streamer.web import grouping, labelling
from streamer.web.context import Unconfirmed, WebContext

NOW = 1_800_000_000.0


class Topic:
    def __init__(self):
        self.unread, self.offset = [], 0

    def deliver(self, topic, records, timeout):
        self.unread += [Feedback.model_validate_json(value) for _, value in records]
        return {}


class Floor:
    def __init__(self, settings, store):
        self.store, self.topic, self.now = store, Topic(), NOW
        self.context = WebContext(settings, store, None, self.topic)

    def tick(self, seconds=1):
        self.now += seconds
        return self.now

    def arrive(self, audit=False, label="spam", action="review", author=None, late=0, **texts):
        batch = [Incoming(id, Document(text), author) for id, text in texts.items()]
        said = {"label": label, "score": 0.9, "action": action, "audit": audit}
        said |= {"ready": True, "models": {}}
        n = len(batch)
        beside = [NO_SIGNALS] * n, [label == "spam"] * n, [0.1 if audit else None] * n, [None] * n
        judged = Judgement([{"id": id, "revision": 1, **said} for id in texts], *beside, [None] * n)
        keys = self.store.keys.of_ids(texts).tolist()
        self.store.remember(batch, keys, KnownKeys(), [self.now - late] * n, judged, 1, self.now)

    def take(self, moderator):
        return grouping.next_group(self.store, moderator, self.tick())

    def ids(self, moderator):
        return [message.id for message in self.take(moderator)]

    def label(self, moderator, truth):
        labelling.label(self.context, moderator, self.take(moderator), truth, self.tick(), True)

    def correct(self, moderator, id, truth):
        found = search.by_id(self.store, id).messages
        labelling.label(self.context, moderator, found, truth, self.tick(), False)

    def undo(self, moderator):
        decision = decisions.next_to_undo(self.store.db, moderator, self.now)
        return labelling.undo(self.context, decision, self.tick())

    def report(self, id, label, ahead=0, **more):
        stamp = datetime.fromtimestamp(self.tick() + ahead, UTC)
        self.topic.unread.append(Feedback(id=id, label=label, timestamp=stamp, **more))
        self.work()

    def work(self, most=None):
        due = self.topic.unread[:most]
        del self.topic.unread[:most]
        for feedback in due:
            self.topic.offset += 1
            source = Source("feedback", 0, self.topic.offset, self.now, None, b"")
            self.store.submit([Submission(feedback, source)], self.now)

    def standing(self, id):
        rows = search.history(self.store, id=id)[0]
        return [(r.truth, r.learn) for r in rows if r.status in ("stands", "metrics only")]

    @contextmanager
    def unconfirmed(self, arriving):
        """Kafka takes this many of the next records, or all, and confirms none."""

        def deliver(topic, records, timeout):
            Topic.deliver(self.topic, topic, records[:arriving], timeout)
            raise Unavailable("no confirmation")

        self.topic.deliver = deliver
        with pytest.raises(Unconfirmed):
            yield
        del self.topic.deliver
