"""Judge messages and take labels, with the model and the store. Kafka is not its concern."""

import logging
import time
from collections.abc import Sequence
from functools import partial

from streamer.compiled import Ints
from streamer.decisions.audits import Auditor
from streamer.decisions.judge import Judge
from streamer.decisions.judgement import Judgement
from streamer.decisions.policy import block_thresholds
from streamer.decisions.quoting import Quoting
from streamer.decisions.raids import Candidates, raid_candidates
from streamer.decisions.rules.rulebook import Ruling
from streamer.events import Feedback, believable
from streamer.intake.reader import Incoming
from streamer.quality.evidence import Evidence
from streamer.quality.outcomes import Traffic
from streamer.service.reading_time import ReadingTime
from streamer.service.replayer import LogReplayer
from streamer.service.screening import CurrentRules, LocalRaids, warm_up
from streamer.settings import PolicySettings
from streamer.store import policies
from streamer.store.keys import audit_draws
from streamer.store.labels.joining import Receipt
from streamer.store.labels.submission import Source, Submission
from streamer.store.messages import quoted
from streamer.store.messages.edits import KnownKeys
from streamer.store.messages.identity import with_final_ids
from streamer.store.messages.recent import Remembered
from streamer.store.store import Store
from streamer.text.document import Document
from streamer.text.folded import FoldedBatch
from streamer.training.senders import Activity

log = logging.getLogger("streamer.policy")

# Feedback, the text that it brings, if any, and the record that it came in.
Arrival = tuple[Feedback, Document | None, Source]

# The policy is read every second. So is the evidence, or less often when there is much of it.
_REFRESH_SECONDS, _AUDITS_READ_A_SECOND = 1.0, 1000


class ScoringService:
    def __init__(
        self, store: Store, policy: PolicySettings, reading_time: ReadingTime | None = None
    ) -> None:
        """`policy` applies only to a store in which no worker has stored its own. With no
        `reading_time`, a pretrained model reads every message, however long that takes."""
        self._store, self._own_policy, self._reading_time = store, policy, reading_time
        self._judge, self._auditor = Judge(policy), Auditor(policy, [], Traffic(), 0.0)
        self._activity, self._rules = Activity(), CurrentRules(store)
        self._local_raids: LocalRaids | None = None
        self._generation: int | None = None
        self._policy_due = self._evidence_due = 0.0

    @property
    def policy(self) -> PolicySettings:
        return self._judge.policy

    def preview(
        self, replayer: LogReplayer, batch: Sequence[Incoming], is_traffic: bool = False
    ) -> Judgement:
        """Verdicts that are not stored, and so ask for no audit. Only traffic can be a raid."""
        self._refresh_if_due(replayer, now := time.time())
        batch = with_final_ids(self._store, batch, [now] * len(batch))
        model, ids, documents = replayer.model, [m.id for m in batch], self._read(replayer, batch)
        authors = [message.author for message in batch]
        signals = model.reputations.signals(authors)
        rulings, raiders = self._screen(batch, authors, [now] * len(batch), now, is_traffic)
        quoting = self._quoting(replayer, authors)
        judgement = self._judge(
            model, replayer.version, ids, documents, signals, None, is_traffic, rulings, quoting
        )
        if raiders:
            self._local_raids = self._local_raids or LocalRaids()
            self._local_raids.mark(raiders, judgement, self.policy)
        return judgement

    def serve(
        self, replayer: LogReplayer, batch: Sequence[Incoming], sent: Sequence[float], now: float
    ) -> tuple[Judgement, Remembered]:
        """Judge and store. `sent` is when each message was sent. Publish `Remembered.verdicts` and
        not the judgement's: a message that comes again must get its first verdict again."""
        self._refresh_if_due(replayer, now)
        batch = with_final_ids(self._store, batch, sent)
        model, ids, documents = replayer.model, [m.id for m in batch], self._read(replayer, batch)
        authors, texts = [m.author for m in batch], [document.text for document in documents]
        store, hashed = self._store, self._store.keys.of_ids(ids)
        keys, generation = hashed.tolist(), replayer.generation.number
        known = store.known_keys(keys) if any(authors) else KnownKeys()
        rulings, raiders = self._screen(batch, authors, sent, now, True, hashed)
        with self._activity.counting(authors, texts, sent, keys, known.keys) as recent:
            signals = model.reputations.signals(
                authors, recent, store.first_seen.ages(authors, sent)
            )
            audits = self._auditor, audit_draws(hashed)
            quoting = self._quoting(replayer, authors)
            judgement = self._judge(
                model, replayer.version, ids, documents, signals, audits, True, rulings, quoting
            )
            raids = raiders and (raiders, self.policy)
            stored = store.remember(batch, keys, known, sent, judgement, generation, now, raids)
        return judgement, stored

    def take_labels(
        self, replayer: LogReplayer, batch: Sequence[Arrival], now: float
    ) -> list[Receipt]:
        """A label that brings its own text is scored first, for the quality figures."""
        submissions = [Submission(feedback, source) for feedback, _, source in batch]
        own = {
            at: Incoming(feedback.id, document, feedback.author)
            for at, (feedback, document, _) in enumerate(batch)
            if document is not None
        }
        if own:
            judged = self.preview(replayer, list(own.values()))
            for row, (at, message) in enumerate(own.items()):
                served, signals = judged.served(row, replayer.model.task), judged.signals[row]
                submissions[at] = submissions[at]._replace(
                    document=message.document, served=served, signals=signals
                )
        return self._store.submit(submissions, now)

    def blocks(self, replayer: LogReplayer, now: float) -> bool:
        self._refresh_if_due(replayer, now)
        return bool(block_thresholds(replayer.model, self.policy, self._judge.evidence))

    def _quoting(self, replayer: LogReplayer, authors: Sequence[str | None]) -> Quoting:
        stored, encoder = partial(quoted.candidates, self._store.db), replayer.encoder
        return Quoting(authors, stored, encoder.read if encoder else None)

    def _screen(
        self,
        batch: Sequence[Incoming],
        authors: Sequence[str | None],
        sent: Sequence[float],
        now: float,
        is_traffic: bool,
        keys: Ints | None = None,
    ) -> tuple[dict[int, Ruling], Candidates | None]:
        """What the rules say, and the messages that could be part of a raid."""
        folded, policy = FoldedBatch([message.document for message in batch]), self.policy
        rulings = self._rules.at(now).match(folded, authors, policy.raid_letters)
        if not (is_traffic and policy.raids and any(authors)):
            return rulings, None
        warm_up()
        keys = self._store.keys.of_ids(m.id for m in batch) if keys is None else keys
        times = [
            believable(m.timestamp, at) if m.timestamp else at
            for m, at in zip(batch, sent, strict=True)
        ]
        return rulings, raid_candidates(folded, authors, keys, times, rulings, policy.raid_letters)

    def _read(self, replayer: LogReplayer, batch: Sequence[Incoming]) -> Sequence[Document]:
        """The documents, with a vector for each that the pretrained model reads."""
        documents, encoder = [message.document for message in batch], replayer.encoder
        if encoder is None or all(document.vector is not None for document in documents):
            return documents
        if self._reading_time is None:
            return encoder.read(documents)
        share = self.policy.pretrained_share
        return self._reading_time.read(replayer.model, encoder, documents, share)

    def _refresh_if_due(self, replayer: LogReplayer, now: float) -> None:
        if replayer.generation.number != self._generation:
            self._refresh(replayer, now)
        elif now >= self._policy_due:
            self._policy_due = now + _REFRESH_SECONDS
            if now >= self._evidence_due or self._stored_policy() != self.policy:
                self._refresh(replayer, now)

    def _refresh(self, replayer: LogReplayer, now: float) -> None:
        """Read the policy, audits and answers that all workers share."""
        policy, generation = self._stored_policy(), replayer.generation.number
        if policy is self._own_policy:
            policy.check_against(replayer.model.task)
        asked = self._store.blocking_audits(generation)
        last_hour = self._store.traffic_since(now - 3600)
        if policy != self.policy:
            self._warn_if_overruled(policy)
        self._judge.policy, self._judge.evidence = policy, Evidence(asked, policy, now)
        expired_before = self._store.appeals_expired_before(now)
        self._auditor = Auditor(policy, asked, last_hour, now, expired_before)
        self._generation, self._policy_due = generation, now + _REFRESH_SECONDS
        self._evidence_due = now + len(asked) / _AUDITS_READ_A_SECOND

    def _stored_policy(self) -> PolicySettings:
        return self._store.policy() or self._own_policy

    def _warn_if_overruled(self, policy: PolicySettings) -> None:
        own = self._own_policy
        wanted = policy.model_copy(update={key: getattr(own, key) for key in own.model_fields_set})
        if overruled := policies.differences(policy, wanted):
            log.warning("the workers' policy holds here too, with %s", overruled)
