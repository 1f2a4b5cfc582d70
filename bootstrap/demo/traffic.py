"""A platform and a moderator, who know the service only through its topics."""

import secrets
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any, NamedTuple

import orjson

from bootstrap.demo.script import Post
from streamer.errors import UsageError
from streamer.kafka.clients import ensure_topics, open_inbox, open_outbox
from streamer.kafka.interface import Inbox, Outbox
from streamer.service.retry import Retry
from streamer.settings import KafkaSettings, TopicSettings
from streamer.task import Label, agrees
from streamer.verdict import Verdict, decode_verdict, label_of

MODERATOR, READING_SECONDS = "demo-moderator", 2.0
_TICK_SECONDS = 0.05


class Judged(NamedTuple):
    post: Post
    verdict: Verdict

    @property
    def label(self) -> Label:
        return label_of(self.verdict)

    @property
    def right(self) -> bool:
        return agrees(self.label, self.post.truth)


class Moment(NamedTuple):
    """The verdicts that have just come, and those that the moderator has just labelled."""

    judged: list[Judged]
    labelled: list[Judged]


class Traffic:
    def __init__(
        self, inbox: Inbox, outbox: Outbox, topics: TopicSettings, stop: threading.Event
    ) -> None:
        self._inbox, self._outbox, self._topics, self._stop = inbox, outbox, topics, stop
        self._with_retry = Retry(stop).call
        # A repeated id would be a redelivery or an edit of an earlier run's message.
        self._run, self._sent = secrets.token_hex(3), 0
        self._unjudged: dict[str, Post] = {}
        self._context: deque[tuple[float, Judged]] = deque()

    def play(self, posts: Iterable[Post], rate: float) -> Iterator[Moment]:
        """Until every post has its verdict and label. Posting waits for a worker that is behind."""
        waiting, due, more = iter(posts), time.monotonic(), True
        while (more or self._unjudged or self._context) and not self._stop.is_set():
            now = time.monotonic()
            if len(self._unjudged) > rate / 2:
                due = now
            elif more and now >= due:
                count = min(int((now - due) * rate), int(rate)) + 1
                batch = list(islice(waiting, count))
                self._post(batch)
                due, more = max(due + count / rate, now - 1), len(batch) == count
            yield Moment(self._hear(), self._moderate(now))

    def _post(self, posts: Sequence[Post]) -> None:
        named = {f"{self._run}-{at}": post for at, post in enumerate(posts, self._sent + 1)}
        self._sent += len(posts)
        self._unjudged |= named
        messages = [{"id": id, "text": p.text, "author": p.author} for id, p in named.items()]
        self._send(self._topics.messages, messages)

    def _hear(self) -> list[Judged]:
        records = self._inbox.poll(2000, _TICK_SECONDS)
        self._inbox.commit(records)
        heard = []
        for record in records:
            post = self._unjudged.pop((record.key or b"").decode(errors="replace"), None)
            if post and record.value:
                heard.append(Judged(post, decode_verdict(record.value)))
        read_by = time.monotonic() + READING_SECONDS
        self._context += [(read_by, judged) for judged in heard if judged.post.moderated]
        return heard

    def _moderate(self, now: float) -> list[Judged]:
        read = []
        while self._context and self._context[0][0] <= now:
            read.append(self._context.popleft()[1])
        self._send(self._topics.feedback, list(map(_feedback, read)))
        return read

    def _send(self, topic: str, events: Sequence[dict[str, Any]]) -> None:
        records = [(event["id"].encode(), orjson.dumps(event)) for event in events]
        if refused := self._with_retry(lambda: self._outbox.deliver(topic, records)):
            raise UsageError(f"Kafka refused a record for {topic}: {min(refused.values())}")


def _feedback(judged: Judged) -> dict[str, Any]:
    truth, verdict = judged.post.truth, judged.verdict
    field = "label" if isinstance(truth, str) else "labels"
    return {"id": verdict["id"], field: truth, "moderator": MODERATOR, "audit": verdict["audit"]}


@contextmanager
def open_traffic(
    kafka: KafkaSettings, topics: TopicSettings, stop: threading.Event
) -> Iterator[Traffic]:
    Retry(stop).call(lambda: ensure_topics(kafka, list(topics.model_dump().values())))
    # In a shared group, another player would take some of this one's verdicts.
    own = kafka.model_copy(update={"group": f"{kafka.group}-demo-{secrets.token_hex(4)}"})
    with closing(open_inbox(own, [topics.verdicts])) as inbox, closing(open_outbox(own)) as outbox:
        yield Traffic(inbox, outbox, topics, stop)
