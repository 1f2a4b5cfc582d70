"""What the pages and the APIs ask of the model."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from streamer.api.records import new_ids
from streamer.api.status import blocking_now, policy_in_force
from streamer.decisions.explain import as_judged, remarks, telling_words
from streamer.decisions.judgement import Judgement
from streamer.decisions.policy import Blocking
from streamer.decisions.teaching import most_instructive, wants_teaching
from streamer.errors import Unavailable, Unreadable
from streamer.events import Feedback
from streamer.intake.reader import Incoming
from streamer.metrics.requests import ServerCounters
from streamer.models.registry import PRETRAINED
from streamer.service.measuring import count_served, current_quality
from streamer.settings import Settings
from streamer.store.labels.joining import Receipt
from streamer.store.labels.submission import COMMAND, Source
from streamer.store.messages.stored import StoredMessage, unpack_signals
from streamer.store.store import Store
from streamer.task import Label, Task
from streamer.text.document import Document
from streamer.training.model import Model
from streamer.verdict import Verdict, decode_verdict
from streamer.web.batcher import Batcher
from streamer.web.live_model import LiveUseCases

# Pages mark this many words, if each has this share of the heaviest word's weight.
_MARKED_WORDS, _MARKED_SHARE = 5, 0.2


class ModelState(NamedTuple):
    version: str
    ready: bool
    blocking: Blocking
    drifts: list[float]


class Judged(NamedTuple):
    verdict: Verdict  # today's, even on a text that is stored with an earlier one
    is_objectionable: bool
    task: Task
    stored: bytes  # the verdict that the store has, as JSON; empty if it was not to be stored


class Scorer(LiveUseCases):
    def __init__(self, store: Store, settings: Settings) -> None:
        quality = partial(current_quality, store, settings.metrics.window)
        self.counters = ServerCounters(quality, (store.policy() or settings.policy).communities)
        self._storing, self._previewing = Batcher(self._store_all), Batcher(self._preview_all)
        super().__init__(store, settings)  # Last, since it starts a thread.

    async def judge(self, batch: Sequence[Incoming], remember: bool) -> list[Judged]:
        """Along with any other messages that wait. With `remember`, it returns only once they are
        committed to the store."""
        self._note_if_idle()
        return await (self._storing if remember else self._previewing)(batch)

    def _store_all(self, batch: Sequence[Incoming]) -> list[Judged]:
        with self._replayer_for_a_write() as replayer:
            judgement, stored = self._remember(replayer, batch)
        count_served(self.counters, judgement, stored)
        return _by_message(judgement, replayer.model.task, stored.verdicts)

    def _preview_all(self, batch: Sequence[Incoming]) -> list[Judged]:
        with self.replayer() as replayer:
            judgement = self.scoring.preview(replayer, batch, is_traffic=True)
        self.counters.judged(judgement.verdicts)
        return _by_message(judgement, replayer.model.task, [b""] * len(batch))

    def teach(self, labels: Sequence[tuple[Feedback, Document | None]]) -> list[Receipt]:
        """Log labels with no broker. Each comes with the text that it brings, if any."""
        call, now = f"{COMMAND} {next(new_ids())}", time.time()
        batch = [
            (label, document, Source(call, 0, at, now, None, label.as_record()))
            for at, (label, document) in enumerate(labels)
        ]
        with self._replayer_for_a_write(teaches=True) as replayer:
            receipts = self.scoring.take_labels(replayer, batch, now)
            # The labels are safe, so an outage from here on is no failure of this request.
            with suppress(Unavailable):
                replayer.advance()
        for receipt in receipts:
            self.counters.feedback.labels(receipt.fate).inc()
        return receipts

    def teach_one(self, label: Feedback, document: Document) -> bool:
        """Returns whether that changed anything."""
        (receipt,) = self.teach([(label, document)])
        if receipt.fate == "refused":
            raise Unreadable(receipt.reason)
        return receipt.fate == "learnt"

    def telling_words(self, document: Document, label: Label) -> list[tuple[str, float]]:
        """The words to mark on a page. There are none for a label of an earlier task, nor while
        the model is missing: moderators must be able to work without it."""
        with self._replayer_for_a_page() as replayer:
            if replayer is None:
                return []
            model = replayer.model
            if not (model.ready and model.task.has_label(label)):
                return []
            words = telling_words(model, document, label, _MARKED_WORDS)
        return [(word, weight) for word, weight in words if weight >= _MARKED_SHARE * words[0][1]]

    def remarks(self, message: StoredMessage, words: Sequence[str]) -> list[str]:
        """By today's model, as the marked `words` are."""
        with self._replayer_for_a_page() as replayer:
            if replayer is None:
                return []
            verdict, encoder = decode_verdict(message.verdict), replayer.encoder
            document, signals = as_judged(message.document, verdict), message.signals
            if encoder and PRETRAINED in verdict["models"]:
                (document,) = encoder.read([document])
            return remarks(replayer.model, document, verdict, unpack_signals(signals), words)

    @property
    def lacks_labels(self) -> bool:
        return self._is_true_of_model(lambda model: not model.ready)

    @property
    def has_few_labels(self) -> bool:
        return self._is_true_of_model(wants_teaching)

    def _is_true_of_model(self, test: Callable[[Model], bool]) -> bool:
        with self._replayer_for_a_page() as replayer:
            return replayer is not None and test(replayer.model)

    def most_instructive(self, documents: Sequence[Document]) -> int | None:
        with self._replayer_for_a_page() as replayer:
            return most_instructive(replayer.model, documents) if replayer else None

    def model_state(self, community: str | None) -> ModelState:
        serving = self._serving()
        policy = policy_in_force(self, serving.generation)
        blocking = blocking_now(self.store, serving.generation, policy, community)
        return ModelState(serving.version, serving.model.ready, blocking, [*serving.model.drifts])


def _by_message(judgement: Judgement, task: Task, stored: Sequence[bytes]) -> list[Judged]:
    return [
        Judged(verdict, judgement.is_objectionable(row), task, stored[row])
        for row, verdict in enumerate(judgement.verdicts)
    ]
