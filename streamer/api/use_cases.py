"""Scoring, feedback and explaining on one store.

What needs the model is imported where it is used, since many commands use only the store.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, cast, get_args

from streamer.decisions.judgement import Judgement
from streamer.service import model_summary
from streamer.service.model_summary import ModelSummary
from streamer.settings import Settings
from streamer.store.labels.joining import Fate, Receipt
from streamer.store.messages.recent import Remembered
from streamer.store.snapshots import Snapshots
from streamer.store.store import Store
from streamer.verdict import Verdict, label_of

if TYPE_CHECKING:
    from streamer.intake.reader import Incoming
    from streamer.service.reading_time import ReadingTime
    from streamer.service.replayer import LogReplayer
    from streamer.service.scoring import Arrival, ScoringService

FATES: tuple[Fate, ...] = get_args(Fate)
_LABELS_A_TRANSACTION, _EXPLAINED_WORDS = 100, 10
_EXPIRY_SECONDS = 60.0


class Explanation(Verdict):
    weights: dict[str, float]  # for each word in `reasons`, its log odds towards the label
    normalised: str  # the text as the model reads it
    approved: bool  # a person has labelled this exact text normal, so it is allowed


class UseCases:
    def __init__(
        self, store: Store, settings: Settings, reading_time: ReadingTime | None = None
    ) -> None:
        self.store, self.settings, self._time_to_read = store, settings, reading_time
        self._loaded: LogReplayer | None = None
        self._expiry_due = 0.0

    @cached_property
    def scoring(self) -> ScoringService:
        from streamer.service.scoring import ScoringService

        return ScoringService(self.store, self.settings.policy, self._time_to_read)

    @contextmanager
    def replayer(self) -> Iterator[LogReplayer]:
        """The model to use. A command loads it once. The web server and the library run for
        longer, so they override this to follow the label log and to hold a lock."""
        from streamer.service.model_manager import current_model

        self._loaded = self._loaded or current_model(self.store, self.settings.state)
        yield self._loaded

    def model_summary(self) -> ModelSummary:
        """Loads the model only if no process has left a current summary of it."""
        if saved := model_summary.load(self.store, self.settings.state, time.time()):
            return saved
        with self.replayer() as replayer:
            model_summary.save(self.store, self.settings.state, replayer)
            return model_summary.summarise(replayer)

    def preview(self, batch: Sequence[Incoming], is_traffic: bool = False) -> list[Verdict]:
        """Score without storing anything. Only traffic spends the review budget."""
        with self.replayer() as replayer:
            return self.scoring.preview(replayer, batch, is_traffic).verdicts

    def serve(self, batch: Sequence[Incoming]) -> list[bytes]:
        """Score and store the messages, as a worker does. Returns each verdict as JSON."""
        with self.replayer() as replayer:
            return self._remember(replayer, batch)[1].verdicts

    def _remember(
        self, replayer: LogReplayer, batch: Sequence[Incoming]
    ) -> tuple[Judgement, Remembered]:
        now = time.time()
        return self.scoring.serve(replayer, batch, [now] * len(batch), now)

    def deletes_messages(self) -> bool:
        """Not where workers run, whose retention may differ."""
        return not self.store.may_have_workers()

    def expire_messages(self, now: float) -> bool:
        """Returns whether more may be due."""
        if now < self._expiry_due:
            return False
        expired = self.deletes_messages() and self.store.expire_messages(now)
        self._expiry_due = now if expired else now + _EXPIRY_SECONDS
        return bool(expired)

    def feedback(self, batch: Sequence[Arrival]) -> list[Receipt]:
        """Put labels into the log, and learn them."""
        receipts = []
        for start in range(0, len(batch), _LABELS_A_TRANSACTION):
            part = batch[start : start + _LABELS_A_TRANSACTION]
            with self.replayer() as replayer:
                receipts += self.scoring.take_labels(replayer, part, time.time())
                while replayer.advance():
                    pass
        return receipts

    def explain(self, message: Incoming) -> Explanation:
        from streamer.decisions.explain import as_judged, remarks, telling_words

        with self.replayer() as replayer:
            model, text = replayer.model, message.document.text
            if replayer.encoder:
                message = message._replace(document=replayer.encoder.read([message.document])[0])
            judged = self.scoring.preview(replayer, [message])
            (verdict,), (signals,) = judged.verdicts, judged.signals
            document = as_judged(message.document, verdict)
            weights = dict(telling_words(model, document, label_of(verdict), _EXPLAINED_WORDS))
            details = {
                "reasons": [*weights, *remarks(model, document, verdict, signals, [*weights])],
                "weights": weights,
                "normalised": model.featurise.normalised([text], document.community)[0],
                "approved": model.is_approved(message.document),
            }
        return cast(Explanation, {**verdict, **details})

    def rebuild(self, progress: Callable[[int], None] = lambda _: None) -> str:
        """Save a snapshot of the exact model for the log as it is now. Returns its version."""
        from streamer.service.model_manager import current_model

        if self._loaded:
            self._loaded.save(Snapshots(self.settings.state))  # so that nothing is learnt twice
        self.store.tidy(time.time())
        rebuilt = current_model(self.store, self.settings.state, True, progress)
        return rebuilt.version
