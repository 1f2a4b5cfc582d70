"""From scores to verdicts. The worker, the APIs, the library and `evaluate` all use this."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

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
_DIGITS = 6  # of a verdict's scores
T = TypeVar("T")


class _Decided(NamedTuple):
    """What the model and the policy make of a batch, before any rule."""

    assessment: Assessment
    scores: list[float]
    class_scores: Floats  # by row and class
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

    def labels(
        self, model: Model, documents: Sequence[Document], signals: Sequence[Signals]
    ) -> list[Label]:
        """Those of the verdicts that it would give, with no rules and no earlier messages."""
        assessment = model.assess(documents, signals)
        scores = model.heads.scores(assessment.mixed, _DIGITS)[0].tolist()
        return self._labels(model, assessment, scores, documents)[0]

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
        if not decided.suspects:
            return []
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
        overall, class_scores = model.heads.scores(assessment.mixed, _DIGITS)
        scores = overall.tolist()
        labels, rows, uncertain = self._labels(model, assessment, scores, documents)
        actions: list[Action] = ["allow"] * len(scores)
        suspects: dict[int, str | None] = {}
        flagged, read, limits = [False] * len(scores), set(assessment.read), {}
        for row in rows:
            if (community := documents[row].community) not in self.policy.communities:
                community = None
            if community not in limits:
                limits[community] = Limits(
                    model, self.policy.in_community(community), self.evidence
                )
            flagged[row] = True
            actions[row], suspects[row] = limits[community].action_on(
                labels[row], scores[row], class_scores[row], row in read
            )
        by_row = labels, flagged, suspects, actions, uncertain
        return _Decided(assessment, scores, class_scores, *by_row)

    def _labels(
        self,
        model: Model,
        assessment: Assessment,
        scores: list[float],
        documents: Sequence[Document],
    ) -> tuple[list[Label], list[int], list[int]]:
        """Each message's label, the rows that are flagged, and the others that are uncertain."""
        flags, normal, ready = model.task.flags, model.task.normal_label, model.ready
        labels = [normal] * len(scores) if flags and not ready else model.decide(assessment)
        uncertain = self._budget.uncertain(
            model, scores, assessment.read, self.policy.review_budget
        )
        if self.policy.communities and flags and ready:
            own = dict(self._by_own_thresholds(model, assessment, documents, labels))
            labels = [own.get(row, label) for row, label in enumerate(labels)]
            uncertain = [row for row in uncertain if row not in own]
        flagged = [row for row, label in enumerate(labels) if label != normal] if flags else []
        if not (flagged or uncertain):
            return labels, flagged, uncertain
        if flags:
            uncertain = [row for row in uncertain if labels[row] == normal]
        cleared = {
            row
            for row in flagged + uncertain
            if (flags and documents[row].is_blank) or model.is_approved(documents[row])
        }
        if cleared:
            labels = [normal if row in cleared else label for row, label in enumerate(labels)]
            flagged = [row for row in flagged if row not in cleared]
            uncertain = [row for row in uncertain if row not in cleared]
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
    assessment, task, ready = decided.assessment, model.task, model.ready
    count, names, logits = len(ids), assessment.names, assessment.logits
    alone, _ = model.heads.scores(logits.reshape(-1, logits.shape[2]), _DIGITS)
    by_class = _dicts(task.classes, decided.class_scores.T.tolist(), count)
    by_model = _dicts(names, alone.reshape(len(names), count).tolist(), count)
    votes: Sequence[dict[str, Label] | None] = [None] * count
    if not task.sole_flagged_class:
        votes = _dicts(names, list(map(model.heads.labels, logits)), count)
    field = task.label_field
    verdicts: list[Any] = [
        {
            "id": id,
            "revision": 1,
            field: label,
            "score": score,
            "action": action,
            "audit": chance is not None,
            "ready": ready,
            "scores": scores,
            "model_version": version,
            "models": models,
        }
        for id, label, score, action, chance, scores, models in zip(  # noqa: B905
            ids, decided.labels, decided.scores, decided.actions, chances, by_class, by_model
        )
    ]
    for row, document in enumerate(documents):
        if document.community is not None:
            verdicts[row]["community"] = document.community
    if assessment.read:
        _drop_missing_second_opinions(verdicts, votes, set(assessment.read))
    return verdicts, votes


def _dicts(keys: Sequence[str], columns: list[list[T]], count: int) -> list[dict[str, T]]:
    """One for each row. Filling them by column takes half the time of `dict(zip(...))`."""
    dicts: list[dict[str, T]] = [{} for _ in range(count)]
    for at, key in enumerate(keys):
        for each, value in zip(dicts, columns[at]):  # noqa: B905
            each[key] = value
    return dicts


def _drop_missing_second_opinions(
    verdicts: list[Verdict], votes: Sequence[dict[str, Label] | None], read: set[int]
) -> None:
    for row, (verdict, own_labels) in enumerate(zip(verdicts, votes, strict=True)):
        if row not in read:
            del verdict["models"][PRETRAINED]
            if own_labels:
                del own_labels[PRETRAINED]
