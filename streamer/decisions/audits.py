"""Choose the verdicts to audit."""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np

from streamer.compiled import Floats
from streamer.quality.evidence import MIN_BLOCK_SCORE, Audit, BlockingAudit
from streamer.quality.outcomes import Traffic
from streamer.settings import PolicySettings
from streamer.text.document import Document
from streamer.text.features import Featuriser

# Until its class has earned blocking, every new high-scoring text is audited, while fewer than
# this many await an answer, and within this share of `audits_per_hour`.
MAX_UNANSWERED, MAX_SHARE_OF_CAP = 200, 0.9


class Auditor:
    """Made afresh every few seconds, from the audits that all workers have asked for so far."""

    def __init__(
        self,
        policy: PolicySettings,
        earlier: Sequence[Audit],
        last_hour: Traffic,
        now: float,
        expired_before: float = -np.inf,
    ) -> None:
        self._policy, cap = policy, policy.audits_per_hour
        self._texts = {audit.candidate.text_hash for audit in earlier}
        unanswered = sum(a.answered_at is None and a.asked_at > expired_before for a in earlier)
        self._evidence_allowance = min(
            MAX_UNANSWERED - unanswered, MAX_SHARE_OF_CAP * cap - last_hour.audits
        )
        if not policy.audit_flagged or policy.block_threshold is not None:
            self._evidence_allowance = 0
        certain = sum(a.candidate.chance == 1 and a.asked_at > now - 3600 for a in earlier)
        left = cap - min(certain, MAX_SHARE_OF_CAP * cap)
        wanted = last_hour.flagged * policy.audit_flagged + last_hour.other * policy.audit_other
        self._sampling_scale = left / max(wanted, left)

    def choose(
        self,
        featuriser: Featuriser,
        documents: Sequence[Document],
        scores: Sequence[float],
        flagged: Mapping[int, str | None],
        draws: Floats,
        earned: Mapping[str, float],
    ) -> tuple[list[float | None], list[BlockingAudit | None]]:
        """Two lists, with None for a message that is not audited: the chance that it had of being
        chosen, and its record if it is evidence for blocking. `flagged` has flagged rows' classes,
        or None for a row that the model would never block."""
        other = self._sampling_scale * self._policy.audit_other
        sampled, drawn = self._sampling_scale * self._policy.audit_flagged, draws.tolist()
        chances = [other if draw < other else None for draw in drawn]
        for row in flagged:
            chances[row] = sampled if drawn[row] < sampled else None
        candidates: list[BlockingAudit | None] = [None] * len(scores)
        high = {
            row: label
            for row, label in flagged.items()
            if label is not None
            and scores[row] >= MIN_BLOCK_SCORE
            and (drawn[row] < sampled or self._needs_evidence(label, earned))
        }
        texts = featuriser.normalised([documents[row].text for row in high]) if high else []
        for (row, label), text in zip(high.items(), map(_digest, texts), strict=True):
            chance = 1.0 if self._needs_evidence(label, earned) else sampled
            if text not in self._texts and drawn[row] < chance:
                self._texts.add(text)
                self._evidence_allowance -= 1
                chances[row] = chance
                candidates[row] = BlockingAudit(text, label, scores[row], chance, earned.get(label))
        return chances, candidates

    def _needs_evidence(self, label: str, earned: Mapping[str, float]) -> bool:
        return self._evidence_allowance >= 1 and label not in earned


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=7).digest())
