"""From scores to verdicts. The worker, the API, `score` and `evaluate` all come through here."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streamer.compiled import Floats
from streamer.decisions.audits import Auditor
from streamer.decisions.explain import telling_words
from streamer.decisions.policy import block_thresholds, review_threshold
from streamer.models.heads import sigmoid
from streamer.quality.evidence import BlockingAudit, Evidence
from streamer.settings import PolicySettings
from streamer.task import Label, Task
from streamer.text.document import Document
from streamer.training.example import Signals
from streamer.training.model import Assessment, Model, ReferenceScores
from streamer.verdict import Served, Verdict

# Unspent review budget is saved up to this many messages.
MOST_CREDIT = 20.0


class Judgement(NamedTuple):
    """Verdicts, and for each what the store keeps beside it."""

    verdicts: list[Verdict]
    signals: Sequence[Signals]
    flagged: list[bool]
    audit_chances: list[float | None]
    votes: Sequence[dict[str, Label] | None]  # None where the models' scores tell their labels
    candidates: Sequence[BlockingAudit | None]  # the audits that are evidence for blocking

    def served(self, row: int, task: Task) -> Served:
        return Served.of(self.verdicts[row], self.votes[row], self.audit_chances[row], task)


class Judge:
    """Its owner keeps `policy` and `evidence` current."""

    def __init__(self, policy: PolicySettings) -> None:
        self.policy, self.evidence = policy, Evidence([], policy, 0.0)
        self._credit = 0.0
        self._review: tuple[ReferenceScores, PolicySettings, float] | None = None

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
        """A message is audited if its draw, in [0, 1), is under its chance. A text that is not
        traffic, and is only being tried out, neither spends the review budget nor depends on it."""
        task, ready = model.task, model.ready
        assessment = model.assess(documents, signals)
        score, classes = (part.round(6) for part in model.heads.scores(assessment.mixed))
        labels = _labels(model, assessment)
        flagged = np.array(list(map(task.is_flagged, labels)), bool)
        uncertain = self._uncertain(model, score, flagged)
        if model.approved:
            for row in np.flatnonzero(flagged | uncertain).tolist():
                if model.is_approved(documents[row]):
                    labels[row], flagged[row], uncertain[row] = task.normal or [], False, False
        suspects = {
            row: _worst(labels[row], classes[row], task) for row in np.flatnonzero(flagged).tolist()
        }
        actions = self._actions(task, score, suspects, uncertain, is_traffic)
        chances: list[float | None] = [None] * len(ids)
        candidates: list[BlockingAudit | None] = [None] * len(ids)
        if audits:
            auditor, draws = audits
            chances, candidates = auditor.choose(
                model.featurise, documents, score, suspects, draws, self.evidence.earned
            )
        names, own, votes = _each_model(model, assessment)
        field, class_names = task.label_field, task.classes
        columns = score.tolist(), actions, classes.tolist(), own
        verdicts: list[Any] = [
            {
                "id": id,
                "revision": 1,
                field: label,
                "score": value,
                "action": action,
                "audit": chance is not None,
                "ready": ready,
                "scores": dict(zip(class_names, of_classes)),  # noqa: B905
                "model_version": version,
                "models": dict(zip(names, of_models)),  # noqa: B905
            }
            for id, label, chance, value, action, of_classes, of_models in zip(
                ids, labels, chances, *columns, strict=True
            )
        ]
        if self.policy.reasons:
            for row in suspects:
                words = telling_words(model, documents[row].text, labels[row])
                verdicts[row]["reasons"] = [word for word, _ in words]
        return Judgement(verdicts, signals, flagged.tolist(), chances, votes, candidates)

    def _uncertain(self, model: Model, score: Floats, flagged: np.ndarray) -> np.ndarray:
        policy = self.policy
        if not (model.ready and policy.review_budget):
            return np.zeros(len(score), bool)
        if not model.task.flags:
            return score < 0.5
        known = self._review
        if not known or known[0] is not model.reference or known[1] is not policy:
            known = model.reference, policy, review_threshold(model, policy.review_budget)
            self._review = known
        return np.asarray(~flagged & (score > known[2]))

    def _actions(
        self,
        task: Task,
        score: Floats,
        suspects: dict[int, str],
        uncertain: np.ndarray,
        is_traffic: bool,
    ) -> list[str]:
        actions = ["allow"] * len(score)
        block = block_thresholds(task, self.policy, self.evidence)
        for row, label in suspects.items():
            actions[row] = "block" if label in block and score[row] >= block[label] else "review"
        rows = np.flatnonzero(uncertain).tolist()
        for row in self._within_budget(rows, len(score)) if is_traffic else rows:
            actions[row] = "review"
        return actions

    def _within_budget(self, rows: list[int], messages: int) -> list[int]:
        afforded, credited = [], 0
        for row in rows:
            self._earn(row + 1 - credited)
            credited = row + 1
            if self._credit >= 1 - 1e-9:
                afforded.append(row)
                self._credit -= 1
        self._earn(messages - credited)
        return afforded

    def _earn(self, messages: int) -> None:
        self._credit = min(MOST_CREDIT, self._credit + messages * self.policy.review_budget)


def _worst(label: Label, scores: Floats, task: Task) -> str:
    """The class by which a flagged message is blocked: of several, the likeliest."""
    if isinstance(label, str):
        return label
    return max(label, key=lambda name: scores[task.classes.index(name)])


def _labels(model: Model, assessment: Assessment) -> list[Label]:
    if model.ready or not model.task.flags:
        return model.decide(assessment)
    return [model.task.normal or [] for _ in assessment.mixed]


def _each_model(
    model: Model, assessment: Assessment
) -> tuple[list[str], list[list[float]], Sequence[dict[str, Label] | None]]:
    logits, heads = model.own_logits(assessment), model.heads
    names = list(logits)
    scores = [
        sigmoid(own[:, 0]) if model.task.flags else heads.scores(own)[0] for own in logits.values()
    ]
    rows = np.array(scores).T.round(6).tolist()
    if model.task.kind == "binary" and model.task.flags:
        return names, rows, [None] * len(rows)
    each = zip(*(heads.labels(own) for own in logits.values()), strict=True)
    return names, rows, [dict(zip(names, labels, strict=True)) for labels in each]
