"""A simulated platform and moderator, which reach the service only through its topics."""

import secrets
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any, NamedTuple

import orjson

from bootstrap.demo.scenario import Post
from streamer.errors import UsageError
from streamer.kafka.clients import ensure_topics
from streamer.kafka.inbox import GroupInbox
from streamer.kafka.outbox import ConfirmingOutbox
from streamer.service.retry import Retry
from streamer.settings import KafkaSettings, TopicSettings
from streamer.task import agrees, label_field
from streamer.verdict import Verdict, decode_verdict, label_of

MODERATOR, LABEL_DELAY_SECONDS = "demo-moderator", 2.0
_TICK_SECONDS = 0.05


class ScoredPost(NamedTuple):
    post: Post
    verdict: Verdict
    label_at: float  # when the moderator will answer

    @property
    def correct(self) -> bool:
        return agrees(label_of(self.verdict), self.post.truth)


class Update(NamedTuple):
    """The verdicts that have just come, and those that the moderator has just labelled."""

    scored: list[ScoredPost]
    labelled: list[ScoredPost]


class Traffic:
    def __init__(
        self,
        inbox: GroupInbox,
        outbox: ConfirmingOutbox,
        topics: TopicSettings,
        stop: threading.Event,
    ) -> None:
        self._inbox, self._outbox, self._topics, self._stop = inbox, outbox, topics, stop
        self._with_retry = Retry(stop).call
        # A repeated id would be a redelivery or an edit of an earlier run's message.
        self._id_prefix, self._sent = secrets.token_hex(3), 0
        self._awaiting_verdict: dict[str, Post] = {}
        self._awaiting_label: deque[ScoredPost] = deque()

    def play(self, posts: Iterable[Post], rate: float) -> Iterator[Update]:
        """Until every post has its verdict and label. Posting waits for a worker that is behind."""
        waiting, due, more = iter(posts), time.monotonic(), True
        while (more or self._awaiting_verdict or self._awaiting_label) and not self._stop.is_set():
            now = time.monotonic()
            if len(self._awaiting_verdict) > rate / 2:
                due = now
            elif more and now >= due:
                count = min(int((now - due) * rate), int(rate)) + 1
                batch = list(islice(waiting, count))
                self._post(batch)
                due, more = max(due + count / rate, now - 1), len(batch) == count
            yield Update(self._receive(), self._moderate(now))

    def _post(self, posts: Sequence[Post]) -> None:
        named = {f"{self._id_prefix}-{at}": post for at, post in enumerate(posts, self._sent + 1)}
        self._sent += len(posts)
        self._awaiting_verdict |= named
        messages = [{"id": id, "text": p.text, "author": p.author} for id, p in named.items()]
        self._send(self._topics.messages, messages)

    def _receive(self) -> list[ScoredPost]:
        records = self._inbox.poll(2000, _TICK_SECONDS)
        self._inbox.commit(records)
        received, label_at = [], time.monotonic() + LABEL_DELAY_SECONDS
        for record in records:
            post = self._awaiting_verdict.pop((record.key or b"").decode(errors="replace"), None)
            if post and record.value:
                received.append(ScoredPost(post, decode_verdict(record.value), label_at))
        self._awaiting_label += [scored for scored in received if scored.post.moderated]
        return received

    def _moderate(self, now: float) -> list[ScoredPost]:
        due = []
        while self._awaiting_label and self._awaiting_label[0].label_at <= now:
            due.append(self._awaiting_label.popleft())
        self._send(self._topics.feedback, list(map(_feedback, due)))
        return due

    def _send(self, topic: str, events: Sequence[dict[str, Any]]) -> None:
        records = [(event["id"].encode(), orjson.dumps(event)) for event in events]
        if refused := self._with_retry(lambda: self._outbox.deliver(topic, records)):
            raise UsageError(f"Kafka refused a record for {topic}: {min(refused.values())}")


def _feedback(scored: ScoredPost) -> dict[str, Any]:
    truth, verdict = scored.post.truth, scored.verdict
    field = label_field(truth)
    return {"id": verdict["id"], field: truth, "moderator": MODERATOR, "audit": verdict["audit"]}


@contextmanager
def open_traffic(
    kafka: KafkaSettings, topics: TopicSettings, stop: threading.Event
) -> Iterator[Traffic]:
    Retry(stop).call(lambda: ensure_topics(kafka, list(topics.model_dump().values())))
    # In a shared consumer group, a second demo would take some of this one's verdicts.
    own = kafka.model_copy(update={"group": f"{kafka.group}-demo-{secrets.token_hex(4)}"})
    with (
        closing(GroupInbox(own, [topics.verdicts])) as inbox,
        closing(ConfirmingOutbox(own)) as outbox,
    ):
        yield Traffic(inbox, outbox, topics, stop)
