"""From scores to verdicts. The worker, the APIs, the library and `evaluate` all use this."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamer.compiled import Floats
from streamer.decisions.audits import Auditor
from streamer.decisions.explain import remarks, telling_words, unread_remark
from streamer.decisions.grounds import Criteria
from streamer.decisions.judgement import Judgement
from streamer.decisions.overruling import apply_rules, leave_rule_blocks_out_of_queue
from streamer.decisions.policy import Limits
from streamer.decisions.quoting import Quoting, excused, read_as_the_whole
from streamer.decisions.review import ReviewBudget
from streamer.decisions.rules.rulebook import Ruling
from streamer.models.registry import PRETRAINED
from streamer.quality.evidence import BlockingAudit, Evidence
from streamer.settings import PolicySettings
from streamer.task import Action, Label
from streamer.text.document import Document
from streamer.text.quotes import own_words
from streamer.text.survey import MAX_CHARACTERS
from streamer.training.example import Signals
from streamer.training.model import Assessment, Model
from streamer.verdict import Verdict

_has_word = re.compile(r"\w").search
_MILLION = np.array(1e6)


class _Decided(NamedTuple):
    """What the model and the policy make of a batch, before any rule."""

    assessment: Assessment
    scores: Floats
    class_scores: Floats
    labels: list[Label]
    flagged: list[bool]
    # For each flagged row: its `evidence_class`, or None if its class is never blocked there.
    suspects: dict[int, str | None]
    actions: list[Action]
    uncertain: list[int]  # the unflagged rows that deserve a review, if the budget allows


class Judge:
    """Whoever holds it must keep `policy` and `evidence` up to date."""

    def __init__(self, policy: PolicySettings) -> None:
        self.policy, self.evidence = policy, Evidence([], policy, 0.0)
        self._budget = ReviewBudget()

    def __call__(
        self,
        model: Model,
        version: str,
        ids: Sequence[str],
        documents: Sequence[Document],
        signals: Sequence[Signals],
        audits: tuple[Auditor, Floats] | None = None,
        is_traffic: bool = True,
        rulings: Mapping[int, Ruling] | None = None,
        quoting: Quoting | None = None,
    ) -> Judgement:
        """`audits` has a draw in [0, 1) for each message, which is audited if that is under its
        chance. Texts that are only being tried out are not traffic, and ignore the review budget.
        """
        decided, rulings = self._decide(model, documents, signals), rulings or {}
        suspect = [*decided.suspects, *decided.uncertain]
        shorter = excused(model, ids, documents, suspect, quoting) if quoting and suspect else {}
        if shorter:
            documents = [shorter.get(row, document) for row, document in enumerate(documents)]
            decided = self._decide(model, documents, signals)
        blockable = dict(decided.suspects)
        only_quotes = self._limit_quotes(model, documents, signals, decided, quoting)
        uncertain, budget = decided.uncertain, self.policy.review_budget
        for row in self._budget.spend(uncertain, len(ids), budget) if is_traffic else uncertain:
            decided.actions[row] = "review"
        chances: list[float | None] = [None] * len(ids)
        candidates: list[BlockingAudit | None] = [None] * len(ids)
        if audits:
            auditor, draws = audits
            # Where a rule decides, the model blocks nothing, so no answer is evidence that it may.
            ruled = {
                row: None for row in decided.suspects if row in rulings and rulings[row].action
            }
            chances, candidates = auditor.choose(
                model.featurise,
                documents,
                decided.scores,
                decided.suspects | ruled,
                draws,
                self.evidence.earned,
            )
        verdicts, votes = _verdicts(model, version, ids, documents, decided, chances)
        for row in shorter:
            verdicts[row]["quote"] = "excused"
        for row in only_quotes:
            verdicts[row]["quote"] = "counted"
        self._give_reasons(model, documents, signals, decided, verdicts)
        judgement = Judgement(verdicts, signals, decided.flagged, chances, votes, candidates)
        if rulings:

            def actions_on(rows: list[int], others: list[Document]) -> list[Action]:
                again = self._decide(model, others, [signals[row] for row in rows])
                pairs = zip(again.actions, again.flagged, others, strict=True)
                return [
                    a if is_flagged and _has_word(d.text) else "allow" for a, is_flagged, d in pairs
                ]

            apply_rules(judgement, rulings, documents, self.policy, actions_on)
            if audits:
                share = self.policy.audit_flagged
                leave_rule_blocks_out_of_queue(judgement, rulings, audits[1].tolist(), share)
        if audits:
            criteria = Criteria(model, self.policy, self.evidence, self._budget)
            judgement.grounds = criteria.grounds(
                judgement, decided.assessment.read, blockable, decided.suspects
            )
        return judgement

    def _limit_quotes(
        self,
        model: Model,
        documents: Sequence[Document],
        signals: Sequence[Signals],
        decided: _Decided,
        quoting: Quoting | None,
    ) -> list[int]:
        """A message with a quote is blocked only if it would be without it. Returns the rows whose
        own words are not even flagged."""
        own = {row: own_words(documents[row]) for row in decided.suspects}
        if not (own := {row: words for row, words in own.items() if words is not documents[row]}):
            return []
        own = read_as_the_whole(own, documents, quoting)
        alone = self._decide(model, list(own.values()), [signals[row] for row in own])
        for row, action in zip(own, alone.actions, strict=True):
            if action != "block":
                decided.suspects[row] = None
                if decided.actions[row] == "block":
                    decided.actions[row] = "review"
        return [row for row, is_flagged in zip(own, alone.flagged, strict=True) if not is_flagged]

    def _give_reasons(
        self,
        model: Model,
        documents: Sequence[Document],
        signals: Sequence[Signals],
        decided: _Decided,
        verdicts: list[Verdict],
    ) -> None:
        """What went unread is always said, since that quotes nothing."""
        for row, document in enumerate(documents):
            if len(document.text) > MAX_CHARACTERS and (remark := unread_remark(document)):
                verdicts[row]["reasons"] = remark
        for row in decided.suspects if self.policy.reasons else ():
            words = [word for word, _ in telling_words(model, documents[row], decided.labels[row])]
            told = remarks(model, documents[row], verdicts[row], signals[row], words)
            verdicts[row]["reasons"] = words + told

    def _decide(
        self, model: Model, documents: Sequence[Document], signals: Sequence[Signals]
    ) -> _Decided:
        assessment = model.assess(documents, signals)
        scores, class_scores = map(_rounded, model.heads.scores(assessment.mixed))
        labels, flagged, uncertain = self._labels(model, assessment, scores, documents)
        actions: list[Action] = ["allow"] * len(scores)
        suspects: dict[int, str | None] = {}
        read, limits = set(assessment.read), {}
        for row in flagged.nonzero()[0].tolist():
            if (community := documents[row].community) not in self.policy.communities:
                community = None
            if community not in limits:
                limits[community] = Limits(
                    model, self.policy.in_community(community), self.evidence
                )
            actions[row], suspects[row] = limits[community].action_on(
                labels[row], scores[row], class_scores[row], row in read
            )
        by_row = labels, flagged.tolist(), suspects, actions, uncertain.nonzero()[0].tolist()
        return _Decided(assessment, scores, class_scores, *by_row)

    def _labels(
        self, model: Model, assessment: Assessment, scores: Floats, documents: Sequence[Document]
    ) -> tuple[list[Label], np.ndarray, np.ndarray]:
        """Each message's label, whether it is flagged, and if not, whether it is uncertain."""
        flags, normal = model.task.flags, model.task.normal_label
        labels = [normal] * len(scores) if flags and not model.ready else model.decide(assessment)
        flagged = np.array([flags and label != normal for label in labels], bool)
        share = self.policy.review_budget
        uncertain = ~flagged & self._budget.is_uncertain(model, scores, assessment.read, share)
        if self.policy.communities and flags and model.ready:
            for row, label in self._by_own_thresholds(model, assessment, documents, labels):
                labels[row], flagged[row], uncertain[row] = label, label != normal, False
        for row in (flagged | uncertain).nonzero()[0].tolist():
            if (flags and documents[row].is_blank) or model.is_approved(documents[row]):
                labels[row], flagged[row], uncertain[row] = model.task.normal_label, False, False
        return labels, flagged, uncertain

    def _by_own_thresholds(
        self,
        model: Model,
        assessment: Assessment,
        documents: Sequence[Document],
        labels: list[Label],
    ) -> Iterator[tuple[int, Label]]:
        """The rows to which their community's threshold gives another label. It leaves alone a text
        that a person has ruled on there, whose correction must hold."""
        own = (self.policy.communities.get(document.community or "") for document in documents)
        thresholds = {
            row: each.threshold for row, each in enumerate(own) if each and each.threshold
        }
        for row, label in enumerate(model.decide(assessment, thresholds) if thresholds else ()):
            if label != labels[row] and not model.approvals.is_ruled_on(documents[row]):
                yield row, label


def _verdicts(
    model: Model,
    version: str,
    ids: Sequence[str],
    documents: Sequence[Document],
    decided: _Decided,
    chances: list[float | None],
) -> tuple[list[Verdict], Sequence[dict[str, Label] | None]]:
    """Also returns each model's own label, as `Judgement.votes`."""
    own_scores, votes = _each_model_alone(model, decided.assessment)
    field, classes, ready = model.task.label_field, model.task.classes, model.ready
    names, scores = list(decided.assessment.by_model), decided.scores.tolist()
    # Each row takes its values from these in turn, which is cheaper than a list for each row.
    by_class = iter(decided.class_scores.ravel().tolist())
    by_model = iter(own_scores.T.ravel().tolist())
    verdicts: list[Any] = [
        {
            "id": id,
            "revision": 1,
            field: label,
            "score": score,
            "action": action,
            "audit": chance is not None,
            "ready": ready,
            "scores": dict(zip(classes, by_class)),  # noqa: B905
            "model_version": version,
            "models": dict(zip(names, by_model)),  # noqa: B905
        }
        for id, label, score, action, chance in zip(
            ids, decided.labels, scores, decided.actions, chances, strict=True
        )
    ]
    for verdict, document in zip(verdicts, documents, strict=True):
        if document.community is not None:
            verdict["community"] = document.community
    if decided.assessment.read:
        _drop_missing_second_opinions(verdicts, votes, set(decided.assessment.read))
    return verdicts, votes


def _each_model_alone(
    model: Model, assessment: Assessment
) -> tuple[Floats, Sequence[dict[str, Label] | None]]:
    """The scores by model and message, and for each message every model's own label."""
    logits, heads = assessment.by_model, model.heads
    scores = _rounded(heads.score(np.array(list(logits.values()))))
    if model.task.sole_flagged_class:
        return scores, [None] * scores.shape[1]
    by_row = zip(*map(heads.labels, logits.values()), strict=True)
    return scores, [dict(zip(logits, labels, strict=True)) for labels in by_row]


def _rounded(scores: Floats) -> Floats:
    """As `round(6)`, in a third of its time for one message."""
    rounded: Floats = np.rint(scores * _MILLION) / _MILLION
    return rounded


def _drop_missing_second_opinions(
    verdicts: list[Verdict], votes: Sequence[dict[str, Label] | None], read: set[int]
) -> None:
    for row, (verdict, own_labels) in enumerate(zip(verdicts, votes, strict=True)):
        if row not in read:
            del verdict["models"][PRETRAINED]
            if own_labels:
                del own_labels[PRETRAINED]
