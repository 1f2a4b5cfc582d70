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
from streamer.training.rows import TrainingRow, batch_of, stacked, targets_of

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
        self._is_replay: list[bool] = []
        self._feedback: dict[int, Sample | None] = {}  # by place in the queue
        self.false_alarms = 0  # the normal labels on texts that it would have flagged
        # The key of a normal row to come that needs a correction though its whole text is right.
        self.flagged_by_passage: int | None = None
        self._drifts_handled = 0

    def learn(self, row: TrainingRow) -> None:
        self._queue.append(row)
        self._is_replay.append(False)

    def learn_feedback(self, row: TrainingRow, sample: Sample | None) -> None:
        """Also correct the verdict on its text. With no `sample`, it tells nothing of drift."""
        self._feedback[len(self._queue)] = sample
        self.learn(row)

    def replay(self, row: TrainingRow) -> None:
        self._queue.append(row)
        self._is_replay.append(True)

    def flush(self) -> None:
        rows, is_replay, feedback = self._queue, self._is_replay, self._feedback
        if not rows:
            return
        self._queue, self._is_replay, self._feedback = [], [], {}
        answers, replayed = stacked([row.answers for row in rows]), np.array(is_replay)
        certain, places = self._heads.certain(answers), list(feedback)
        goals = np.full(answers.shape, np.nan)
        goals[places] = _GOALS[certain[places]]
        logits = self._ensemble.learn(batch_of(rows), Targets(answers, replayed), goals)
        gaps = self._shortfalls(self._ensemble.mix, logits, certain)
        for place in feedback if self.flagged_by_passage is not None else ():
            if rows[place].key == self.flagged_by_passage and not rows[place].pool:
                gaps[place] = gaps[place] or MARGIN
        _correct(self.corrections, rows, is_replay, feedback, certain, gaps)
        if second := self._ensemble.second:
            second_gaps = self._shortfalls(second.mix, logits, certain)
            _correct(second.corrections, rows, is_replay, feedback, certain, second_gaps)
        for place, row in enumerate(rows):
            if not is_replay[place]:
                row.logits_before, row.vector = logits[:, place].copy(), None
                self.false_alarms += not (row.pool or row.is_starter) and _is_wrong(gaps[place])
            if sample := feedback.get(place):
                self.drift.add(sample, _is_wrong(gaps[place]))

    def withhold(self, row: TrainingRow) -> None:
        """The hashed model has this feedback right already. The second opinion may not."""
        if second := self._ensemble.second:
            self.flush()
            second.corrections.add(row.fingerprint, self._heads.certain(row.answers[None])[0])

    def unlearn(self, row: TrainingRow, vector: Vector | None) -> None:
        self.flush()
        before = None if row.logits_before is None else row.logits_before[:, None]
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
        if row.logits_before is None:
            logits = self._ensemble.logits(batch_of([row]))
        else:
            logits = row.logits_before[:, None]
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
    is_replay: list[bool],
    feedback: Container[int],
    answers: Answers,
    gaps: list[float],
) -> None:
    """Hold the texts of the feedback that fell short, and end the holds that replays contradict."""
    latest = None  # The replays that follow a label do not end that label's own correction.
    for place, row in enumerate(rows):
        if not is_replay[place]:
            latest = row.fingerprint
        elif row.fingerprint != latest:
            corrections.end_if_contradicted(row.fingerprint, answers[place])
        if place in feedback:
            corrections.remove(row.fingerprint)
            if gaps[place]:
                corrections.add(row.fingerprint, answers[place].copy())


def _is_wrong(shortfall: float) -> bool:
    """A smaller shortfall is on the right side of the threshold, only too close to it."""
    return shortfall > MARGIN
