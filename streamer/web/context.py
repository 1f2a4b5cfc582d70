"""What every request works with."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from fastapi import Depends, Request

from streamer.errors import Unavailable, UsageError
from streamer.events import Feedback
from streamer.intake.reader import brought_by
from streamer.kafka.driver import KeyValue
from streamer.kafka.outbox import ConfirmingOutbox
from streamer.settings import PolicySettings, Settings
from streamer.store.store import Store
from streamer.task import Task
from streamer.web.scorer import Scorer


class Unconfirmed(Unavailable):
    """Kafka did not acknowledge a record. It may or may not be on the topic: send it again."""


class WebContext(NamedTuple):
    settings: Settings
    store: Store
    scorer: Scorer
    outbox: ConfirmingOutbox

    @property
    def task(self) -> Task:
        return self.store.head().generation.task

    @property
    def policy(self) -> PolicySettings:
        return self.store.policy() or self.settings.policy

    def send(self, batch: Sequence[Feedback]) -> dict[int, str]:
        """Put labels on the feedback topic, or with no Kafka into the store. Returns why any were
        refused, by index."""
        if not self.settings.web.kafka:
            receipts = self.scorer.teach([(f, brought_by(f)) for f in batch])
            return {at: each.reason for at, each in enumerate(receipts) if each.fate == "refused"}
        # One key for each message keeps a label and its undo in order.
        records = [(f.id.encode(), f.as_record()) for f in batch]
        return self.deliver(self.settings.topics.feedback, records)

    def deliver(self, topic: str, records: Sequence[KeyValue]) -> dict[int, str]:
        try:
            return self.outbox.deliver(topic, records, self.settings.kafka.request_timeout)
        except (Unavailable, UsageError) as problem:
            raise Unconfirmed(str(problem)) from None


async def context_of(request: Request) -> WebContext:
    context: WebContext = request.app.state.context
    return context


Context = Annotated[WebContext, Depends(context_of)]
