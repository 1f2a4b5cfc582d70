"""From scores to verdicts. The worker, the APIs, the library and `evaluate` all use this."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streamer.compiled import Floats
from streamer.decisions.audits import Auditor
from streamer.decisions.explain import remarks, telling_words
from streamer.decisions.policy import block_thresholds, evidence_class
from streamer.decisions.review import ReviewBudget
from streamer.models.registry import PRETRAINED
from streamer.quality.evidence import BlockingAudit, Evidence
from streamer.settings import PolicySettings
from streamer.task import Label, Task
from streamer.text.document import Document
from streamer.training.example import Signals
from streamer.training.model import Assessment, Model
from streamer.verdict import Action, Served, Verdict


class Judgement(NamedTuple):
    """A batch's verdicts, and for each what the store keeps beside it."""

    verdicts: list[Verdict]
    signals: Sequence[Signals]
    flagged: list[bool]
    audit_chances: list[float | None]
    votes: Sequence[dict[str, Label] | None]  # see `Served.of`
    candidates: Sequence[BlockingAudit | None]  # the audits that are evidence for blocking

    def served(self, row: int, task: Task) -> Served:
        return Served.of(self.verdicts[row], self.votes[row], self.audit_chances[row], task)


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
    ) -> Judgement:
        """`audits` has a draw in [0, 1) for each message, which is audited if that is under its
        chance. Texts that are only being tried out are not traffic, and ignore the review budget.
        """
        task, ready = model.task, model.ready
        assessment = model.assess(documents, signals)
        scores, class_scores = (part.round(6) for part in model.heads.scores(assessment.mixed))
        labels, flagged, uncertain = self._labels(model, assessment, scores, documents)
        read = set(assessment.read)
        suspects = {
            row: evidence_class(task.likeliest(labels[row], class_scores[row]), row in read)
            for row in flagged.nonzero()[0].tolist()
        }
        actions = self._actions(
            model, scores, suspects, uncertain.nonzero()[0].tolist(), is_traffic
        )
        chances: list[float | None] = [None] * len(ids)
        candidates: list[BlockingAudit | None] = [None] * len(ids)
        if audits:
            auditor, draws = audits
            chances, candidates = auditor.choose(
                model.featurise, documents, scores, suspects, draws, self.evidence.earned
            )
        own_scores, votes = _each_model_alone(model, assessment)
        field, classes, names = task.label_field, task.classes, list(assessment.by_model)
        columns = ids, labels, scores.tolist(), actions, chances, class_scores.tolist(), own_scores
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
            for id, label, score, action, chance, by_class, by_model in zip(*columns, strict=True)
        ]
        if read:
            _drop_missing_second_opinions(verdicts, votes, read)
        if self.policy.reasons:
            for row in suspects:
                words = telling_words(model, documents[row].text, labels[row])
                verdicts[row]["reasons"] = [word for word, _ in words]
                verdicts[row]["reasons"] += remarks(model, documents[row], signals[row])
        return Judgement(verdicts, signals, flagged.tolist(), chances, votes, candidates)

    def _labels(
        self, model: Model, assessment: Assessment, scores: Floats, documents: Sequence[Document]
    ) -> tuple[list[Label], np.ndarray, np.ndarray]:
        """Each message's label, whether it is flagged, and if not, whether it is uncertain."""
        flags, normal = model.task.flags, model.task.normal_label
        labels = [normal] * len(scores) if flags and not model.ready else model.decide(assessment)
        flagged = np.array([flags and label != normal for label in labels], bool)
        share = self.policy.review_budget
        uncertain = ~flagged & self._budget.is_uncertain(model, scores, assessment.read, share)
        for row in (flagged | uncertain).nonzero()[0].tolist():
            if model.is_approved(documents[row]):
                labels[row], flagged[row], uncertain[row] = model.task.normal_label, False, False
        return labels, flagged, uncertain

    def _actions(
        self,
        model: Model,
        scores: Floats,
        suspects: dict[int, str],
        uncertain_rows: list[int],
        is_traffic: bool,
    ) -> list[Action]:
        """`suspects` has the `evidence_class` of each flagged row."""
        actions: list[Action] = ["allow"] * len(scores)
        thresholds = block_thresholds(model, self.policy, self.evidence)
        for row, name in suspects.items():
            actions[row] = "block" if scores[row] >= thresholds.get(name, np.inf) else "review"
        if is_traffic:
            share = self.policy.review_budget
            uncertain_rows = self._budget.spend(uncertain_rows, len(scores), share)
        for row in uncertain_rows:
            actions[row] = "review"
        return actions


def _each_model_alone(
    model: Model, assessment: Assessment
) -> tuple[list[list[float]], Sequence[dict[str, Label] | None]]:
    """For each message: every model's own score, and its own label."""
    logits, heads = assessment.by_model, model.heads
    scores = heads.score(np.array(list(logits.values()))).T.round(6).tolist()
    if model.task.sole_flagged_class:
        return scores, [None] * len(scores)
    by_row = zip(*map(heads.labels, logits.values()), strict=True)
    return scores, [dict(zip(logits, labels, strict=True)) for labels in by_row]


def _drop_missing_second_opinions(
    verdicts: list[Verdict], votes: Sequence[dict[str, Label] | None], read: set[int]
) -> None:
    for row, (verdict, own_labels) in enumerate(zip(verdicts, votes, strict=True)):
        if row not in read:
            del verdict["models"][PRETRAINED]
            if own_labels:
                del own_labels[PRETRAINED]
