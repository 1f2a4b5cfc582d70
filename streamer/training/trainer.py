"""Feed rows to the learners in batches, and act on the mistakes that the model made on them."""

from collections.abc import Container

import numpy as np

from streamer.compiled import Floats
from streamer.models.heads import Answers, Heads
from streamer.models.learner import Targets
from streamer.models.state import Saved
from streamer.text.document import Vector
from streamer.training.corrections import MARGIN, Corrections, shortfalls
from streamer.training.drift import DriftWatch, Sample
from streamer.training.ensemble import Ensemble
from streamer.training.mixing import Mix
from streamer.training.rows import (
    TrainingRow,
    answers_of,
    batch_of,
    by_row,
    logits_before,
    targets_of,
)

_GOALS = np.array([-MARGIN, MARGIN, np.nan])  # indexed by an answer: 0, 1 or UNKNOWN


class Trainer(Saved):
    """Rows wait in a queue until `flush`. When that is called changes only the speed.

    A mistake is judged by the model's own log odds, from before it learnt the row. The verdict as
    served plays no part, since it may have come from a label that has been undone since.
    """

    saved = ("corrections", "drift", "false_alarms", "_drifts_handled")

    def __init__(self, ensemble: Ensemble, heads: Heads) -> None:
        self._ensemble, self._heads = ensemble, heads
        self.corrections, self.drift = Corrections(heads.independent), DriftWatch()
        self._queue: list[TrainingRow] = []
        self._new: list[int] = []  # the places in the queue that are not replays
        self._feedback: dict[int, Sample | None] = {}  # by place in the queue
        self.false_alarms = 0  # the normal labels on texts that it would have flagged
        # The key of a normal row to come that needs a correction though its whole text is right.
        self.flagged_by_passage: int | None = None
        self._drifts_handled = 0

    def learn(self, row: TrainingRow) -> None:
        self._new.append(len(self._queue))
        self._queue.append(row)

    def learn_feedback(self, row: TrainingRow, sample: Sample | None) -> None:
        """Also correct the verdict on its text. With no `sample`, it tells nothing of drift."""
        self._feedback[len(self._queue)] = sample
        self.learn(row)

    def replay(self, rows: list[TrainingRow]) -> None:
        self._queue += rows

    def flush(self) -> None:
        rows, new, feedback = self._queue, self._new, self._feedback
        if not rows:
            return
        self._queue, self._new, self._feedback = [], [], {}
        answers, is_replay, places = answers_of(rows), np.ones(len(rows), bool), np.array(new, int)
        is_replay[places] = False
        certain, goals = self._heads.certain(answers), None
        if feedback:
            goals, judged = np.full(answers.shape, np.nan), np.fromiter(feedback, int)
            goals[judged] = _GOALS[certain[judged]]
        logits = self._ensemble.learn(batch_of(rows), Targets(answers, is_replay), goals)
        gaps = self._shortfalls(self._ensemble.mix, logits, certain)
        for place in feedback if self.flagged_by_passage is not None else ():
            if rows[place].key == self.flagged_by_passage and not rows[place].pool:
                gaps[place] = gaps[place] or MARGIN
        _correct(self.corrections, rows, new, feedback, certain, gaps)
        if second := self._ensemble.second:
            second_gaps = self._shortfalls(second.mix, logits, certain)
            _correct(second.corrections, rows, new, feedback, certain, second_gaps)
        for place, before in zip(new, by_row(logits.swapaxes(0, 1)[places]), strict=True):
            row, is_wrong = rows[place], _is_wrong(gaps[place])
            row.logits_before, row.vector = before, None
            if is_wrong and not (row.pool or row.is_starter):
                self.false_alarms += 1
            if sample := feedback.get(place):
                self.drift.add(sample, is_wrong)

    def withhold(self, row: TrainingRow) -> None:
        """The hashed model has this feedback right already. The second opinion may not."""
        if second := self._ensemble.second:
            self.flush()
            second.corrections.add(row.fingerprint, self._heads.certain(row.answers[None])[0])

    def unlearn(self, row: TrainingRow, vector: Vector | None) -> None:
        self.flush()
        before = logits_before([row]).swapaxes(0, 1) if row.is_learnt else None
        self._ensemble.unlearn(batch_of([row]), targets_of([row]), before)
        if second := self._ensemble.second:
            second.learn([vector], row.answers[None], times=-1.0)
        self.end_corrections(row)

    def end_corrections(self, row: TrainingRow) -> None:
        self.flush()
        self.corrections.remove(row.fingerprint)
        if second := self._ensemble.second:
            second.corrections.remove(row.fingerprint)

    def refresh(self) -> None:
        """What changes the way that later rows are learnt happens only here, after fixed numbers of
        labels, so that it cannot depend on where batches end."""
        if len(self.drift.times) > self._drifts_handled:
            self.fade()
        self._drifts_handled = len(self.drift.times)
        for learner in self._ensemble.learners:
            learner.refresh()
        if second := self._ensemble.second:
            second.discriminant.refresh()

    def fade(self) -> None:
        for learner in self._ensemble.learners:
            learner.fade()
        if second := self._ensemble.second:
            second.discriminant.fade()

    def is_mistaken(self, row: TrainingRow) -> bool:
        self.flush()
        if row.is_learnt:
            logits = logits_before([row]).swapaxes(0, 1)
        else:
            logits = self._ensemble.logits(batch_of([row]))
        certain = self._heads.certain(row.answers[None])
        return _is_wrong(self._shortfalls(self._ensemble.mix, logits, certain)[0])

    def _shortfalls(self, mix: Mix, logits: Floats, answers: Answers) -> list[float]:
        """Each row's largest, over its heads."""
        by_head = shortfalls(mix(logits) + mix.offsets, answers, self._heads.independent)
        largest: list[float] = abs(by_head).max(axis=1).tolist()
        return largest


def _correct(
    corrections: Corrections,
    rows: list[TrainingRow],
    new: list[int],
    feedback: Container[int],
    answers: Answers,
    gaps: list[float],
) -> None:
    """Hold the texts of the feedback that fell short, and end the holds that replays contradict."""
    latest = None  # The replays that follow a label do not end that label's own correction.
    is_new, held = set(new), corrections.texts
    for place, row in enumerate(rows):
        if place not in is_new:
            if row.fingerprint in held and row.fingerprint != latest:
                corrections.end_if_contradicted(row.fingerprint, answers[place])
            continue
        latest = row.fingerprint
        if place in feedback:
            if latest in held:
                corrections.remove(latest)
            if gaps[place]:
                corrections.add(latest, answers[place].copy())


def _is_wrong(shortfall: float) -> bool:
    """A smaller shortfall is on the right side of the threshold, only too close to it."""
    return shortfall > MARGIN
