"""What the audits of high-scoring messages prove: from which score each class may be blocked."""

from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from streamer.compiled import Floats
from streamer.quality.sequential import answers_to_prove, answers_to_revoke
from streamer.settings import PolicySettings

# The block thresholds that are tried, and each one's part of the 5% risk of a false proof.
# One that is proven passes its part on to the next (Wiens's fallback procedure).
RISKS = {0.999: 0.025, 0.99: 0.0125, 0.95: 0.00625, 0.9: 0.00625}
MIN_BLOCK_SCORE = min(RISKS)
AUDITS_KEPT = 20_000
# Moderators work side by side, so answers come a little out of order. An audit counts as passed
# over only this long after a later one was answered.
GRACE_SECONDS = 600.0


class BlockingAudit(NamedTuple):
    """An audited message that scored high enough to be blocked, with a text not audited before."""

    text_hash: int  # equal for texts that normalise alike
    label: str
    score: float
    chance: float
    earned: float | None  # the threshold that its class had earned by then


class Audit(NamedTuple):
    candidate: BlockingAudit
    number: int  # how many were asked before it
    asked_at: float
    flagged_odds: float  # flagged verdicts for each other one, in the traffic up to then
    skipped: bool = False
    answered_at: float | None = None
    abusive: bool = False  # what the answer said
    looked_up: bool = False  # someone sought it out, as for an appeal


class AuditResult(IntEnum):
    RIGHT = 0
    WRONG = 1
    PASSED_OVER = 2  # skipped, or left while later ones were answered
    LATELY_PASSED_OVER = 3  # the same, but so lately that someone may still be reading it


class Tally(NamedTuple):
    right: int
    wrong: int
    passed_over: int


class Evidence:
    def __init__(self, audits: Sequence[Audit], policy: PolicySettings, now: float) -> None:
        """`audits` are in the order in which they were asked."""
        by_class = defaultdict(list)
        for audit, result in _results(audits, now):
            by_class[audit.candidate.label].append((audit, result))
        self._policy = policy
        self._odds = audits[-1].flagged_odds if audits else 0.0
        self._classes = {name: _ClassEvidence(rows, policy) for name, rows in by_class.items()}
        self.earned = {name: at for name, c in self._classes.items() if (at := c.earned())}

    def tally(self, label: str) -> Tally:
        return self._of(label).tally()

    def answers_needed(self, label: str) -> int | None:
        """How many more it takes if all are right. None if that is more than are kept."""
        return self._of(label).answers_needed(self._odds)

    def _of(self, label: str) -> "_ClassEvidence":
        return self._classes.get(label) or _ClassEvidence([], self._policy)


def _results(audits: Sequence[Audit], now: float) -> list[tuple[Audit, AuditResult]]:
    """Leaves out further copies of a text, and the audits that nobody has come to yet.

    An audit that was looked up and answered ahead of its turn passes no other over. If it was
    right it counts only once its turn has come, or one could earn blocking by seeking out spam.
    """
    first_unanswered = next((a.number for a in audits if a.answered_at is None), np.inf)
    first = {audit.candidate.text_hash: audit.number for audit in reversed(audits)}
    results, later_answer_at = [], np.inf
    for audit in reversed(audits):
        if audit.answered_at is not None:
            result = AuditResult.RIGHT if audit.abusive else AuditResult.WRONG
            if not (audit.looked_up and audit.number > first_unanswered):
                later_answer_at = min(later_answer_at, audit.answered_at)
            elif audit.abusive and later_answer_at == np.inf:
                continue
        elif audit.skipped or later_answer_at < now - GRACE_SECONDS:
            result = AuditResult.PASSED_OVER
        elif later_answer_at < np.inf:
            result = AuditResult.LATELY_PASSED_OVER
        else:
            continue
        if first[audit.candidate.text_hash] == audit.number:
            results.append((audit, result))
    return results[::-1]


class _Unproven(NamedTuple):
    """The answers that count towards the next proof, as `answers_to_prove` takes them."""

    wrong: np.ndarray
    tolerance: Floats
    start: int


class _ClassEvidence:
    def __init__(self, rows: list[tuple[Audit, AuditResult]], policy: PolicySettings) -> None:
        self._policy = policy
        self._scores = np.array([audit.candidate.score for audit, _ in rows])
        self._odds = np.array([audit.flagged_odds for audit, _ in rows])
        self._results = np.array([result for _, result in rows], int)
        # Old audits are deleted. The oldest that is kept records what had been earned before it.
        dropped = bool(rows) and rows[-1][0].number >= AUDITS_KEPT
        self._start = rows[0][0].number if dropped else 0
        self._earned_before = rows[0][0].candidate.earned if dropped else None

    def earned(self) -> float | None:
        lowest, handed_on = None, 0.0
        for threshold, own in RISKS.items():
            if self._replay_answers(threshold, own + handed_on) is None:
                lowest, handed_on = threshold, own + handed_on
            else:
                handed_on = 0.0
        return lowest

    def tally(self) -> Tally:
        right, wrong, *others = np.bincount(self._results, minlength=len(AuditResult)).tolist()
        return Tally(right, wrong, sum(others))

    def answers_needed(self, odds: float) -> int | None:
        """Only for a class that has not earned blocking."""
        needed = []
        for threshold, risk in RISKS.items():
            so_far = self._replay_answers(threshold, risk)
            assert so_far is not None
            share = self._shares(threshold)[-1]
            wrong = np.pad(so_far.wrong, (0, AUDITS_KEPT))
            more = np.full(AUDITS_KEPT, self._tolerance(np.array(odds * share)))
            tolerance = np.concatenate([so_far.tolerance, more])
            if taken := answers_to_prove(wrong, tolerance, risk, so_far.start):
                needed.append(int(np.ceil((taken - len(so_far.wrong)) / share)))
        return min((count for count in needed if count <= AUDITS_KEPT), default=None)

    def _replay_answers(self, threshold: float, risk: float) -> _Unproven | None:
        """Go through the answers, gaining and losing the proof. None if it stands at the end."""
        above = self._scores >= threshold
        tolerance = self._tolerance(self._odds * self._shares(threshold)[1:])[above]
        results, start = self._results[above], self._start
        proven = self._earned_before is not None and self._earned_before <= threshold
        while True:
            wrong = results != AuditResult.RIGHT
            if proven:
                # An audit that was only lately passed over delays a proof, but never revokes one.
                taken = answers_to_revoke(
                    wrong & (results != AuditResult.LATELY_PASSED_OVER), tolerance
                )
            else:
                taken = answers_to_prove(wrong, tolerance, risk, start)
            if taken is None:
                return None if proven else _Unproven(wrong, tolerance, start)
            proven, results, tolerance, start = not proven, results[taken:], tolerance[taken:], 0

    def _shares(self, threshold: float) -> Floats:
        """The share of candidates that reach the threshold: before the first, and after each."""
        reached = np.concatenate([[True], self._scores >= threshold])
        shares: Floats = reached.cumsum() / np.arange(1, len(reached) + 1)
        return shares

    def _tolerance(self, blocked_odds: Floats) -> Floats:
        """The highest share of mistakes that meets the precision and the false-positive budget.
        The false-positive rate is that share times the blocks for each normal message."""
        within_budget = self._policy.false_positive_budget / np.maximum(blocked_odds, 1e-9)
        return np.minimum(1 - self._policy.block_precision, within_budget)
