"""Judge messages and take labels, with the model and the store. Kafka is not its concern."""

import logging
import time
from collections.abc import Sequence

from streamer.compiled import Floats
from streamer.events import Feedback
from streamer.intake.reader import Incoming
from streamer.learning.audits import Auditor, Traffic
from streamer.learning.evidence import Evidence
from streamer.learning.example import Signals
from streamer.learning.judge import Judge, Judgement
from streamer.learning.policy import Blocking, block_thresholds, describe_blocking
from streamer.learning.senders import Activity
from streamer.service.follower import Follower
from streamer.settings import PolicySettings
from streamer.store import audits, policies, traffic
from streamer.store.joining import Receipt
from streamer.store.keys import audit_draws
from streamer.store.messages import KnownKeys, Remembered
from streamer.store.store import Store
from streamer.store.submission import Source, Submission
from streamer.text.document import Document

log = logging.getLogger("streamer.policy")

Arrival = tuple[Feedback, Document | None, Source]

# The policy is read every second. So is the evidence, or less often when there is much of it.
_REFRESH_SECONDS, _AUDITS_READ_A_SECOND = 1.0, 1000


class Classifier:
    def __init__(self, store: Store, policy: PolicySettings) -> None:
        """`policy` holds only until a worker has stored its own."""
        self._store, self._own_policy = store, policy
        self._judge, self._auditor = Judge(policy), Auditor(policy, [], Traffic(), 0.0)
        self._activity = Activity()
        self._generation: int | None = None
        self._policy_due = self._evidence_due = 0.0

    @property
    def policy(self) -> PolicySettings:
        return self._judge.policy

    def preview(
        self, follower: Follower, batch: Sequence[Incoming], is_traffic: bool = False
    ) -> Judgement:
        """Verdicts that leave no trace, and so ask for no audit."""
        self._refresh(follower, time.time())
        signals = follower.model.reputations.signals([message.author for message in batch])
        return self._verdicts(follower, batch, signals, None, is_traffic)

    def serve(
        self, follower: Follower, batch: Sequence[Incoming], sent: Sequence[float], now: float
    ) -> tuple[Judgement, Remembered]:
        """Judge and store. `sent` is when each message was sent. What is published must be
        `Remembered.verdicts`: the first stored verdict for an id and revision is final."""
        self._refresh(follower, now)
        authors, texts = [m.author for m in batch], [m.document.text for m in batch]
        hashed = self._store.keys.of_ids([message.id for message in batch])
        keys, generation = hashed.tolist(), follower.generation.number
        known = self._store.known_keys(keys) if any(authors) else KnownKeys()
        with self._activity.counting(authors, texts, sent, keys, known.keys) as recent:
            signals = follower.model.reputations.signals(authors, recent)
            judgement = self._verdicts(follower, batch, signals, audit_draws(hashed), True)
            stored = self._store.remember(batch, keys, known, sent, judgement, generation, now)
        return judgement, stored

    def take_labels(
        self, follower: Follower, batch: Sequence[Arrival], now: float
    ) -> list[Receipt]:
        submissions = [Submission(feedback, source) for feedback, _, source in batch]
        own = {
            at: Incoming(feedback.id, document, feedback.author)
            for at, (feedback, document, _) in enumerate(batch)
            if document is not None
        }
        if own:
            judged = self.preview(follower, list(own.values()))
            for row, (at, message) in enumerate(own.items()):
                served, signals = judged.served(row, follower.model.task), judged.signals[row]
                submissions[at] = submissions[at]._replace(
                    document=message.document, served=served, signals=signals
                )
        return self._store.submit(submissions, now)

    def blocks(self, follower: Follower, now: float) -> bool:
        self._refresh(follower, now)
        return bool(block_thresholds(follower.model.task, self.policy, self._judge.evidence))

    def blocking(self, follower: Follower, now: float) -> Blocking:
        self._generation = None
        self._refresh(follower, now)
        return describe_blocking(follower.model.task, self.policy, self._judge.evidence)

    def _verdicts(
        self,
        follower: Follower,
        batch: Sequence[Incoming],
        signals: Sequence[Signals],
        draws: Floats | None,
        is_traffic: bool,
    ) -> Judgement:
        ids, documents = [message[0] for message in batch], [message[1] for message in batch]
        model, version = follower.model, follower.version
        auditing = None if draws is None else (self._auditor, draws)
        return self._judge(model, version, ids, documents, signals, auditing, is_traffic)

    def _refresh(self, follower: Follower, now: float) -> None:
        """Catch up with the policy, audits and answers that all workers share."""
        generation, judge = follower.generation.number, self._judge
        if generation == self._generation and now < self._policy_due:
            return
        with self._store.db.read() as connection:
            policy = policies.stored(connection) or self._own_policy
            self._policy_due = now + _REFRESH_SECONDS
            unchanged = (generation, policy) == (self._generation, judge.policy)
            if unchanged and now < self._evidence_due:
                return
            asked = audits.read(connection, generation)
            last_hour = traffic.since(connection, now - 3600)
        if policy != judge.policy:
            self._warn_if_overruled(policy)
        judge.policy, judge.evidence = policy, Evidence(asked, policy, now)
        self._auditor = Auditor(policy, asked, last_hour, now, self._store.expired_before(now))
        self._generation = generation
        self._evidence_due = now + len(asked) / _AUDITS_READ_A_SECOND

    def _warn_if_overruled(self, policy: PolicySettings) -> None:
        own = self._own_policy
        wanted = policy.model_copy(update=own.model_dump(exclude_unset=True))
        if overruled := policies.differences(policy, wanted):
            log.warning("the workers' policy holds here too, with %s", overruled)
