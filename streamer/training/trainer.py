"""Feed rows to the learners in batches, and act on the mistakes that the model made on them."""

import numpy as np

from streamer.compiled import Floats
from streamer.models.heads import Answers, Heads
from streamer.models.learner import Targets
from streamer.models.state import State
from streamer.training.corrections import MARGIN, Corrections, shortfalls
from streamer.training.drift import DriftWatch, Sample
from streamer.training.ensemble import Ensemble
from streamer.training.rows import TrainingRow, batch_of, stacked, targets_of

# A replayed row has been learnt once, so its error is small: a longer step makes up for it.
REPLAY_WEIGHT = 2.0
# Moderators often report only the model's mistakes, many of which are borderline or mislabelled.
# Steps shrink by up to CAUTION, in proportion to the share of mistakes among recent reports.
CAUTION, RECENT_REPORTS = 0.75, 50


class Trainer:
    """Rows wait in a queue until `flush`. When that is called changes only the speed.

    A mistake is judged by the model's own log odds, from before it learnt the row. The verdict as
    served plays no part, since it may have come from a label that has been undone since.
    """

    def __init__(self, ensemble: Ensemble, heads: Heads) -> None:
        self._ensemble, self._independent_heads = ensemble, heads.independent
        self.corrections, self.drift = Corrections(heads.independent), DriftWatch()
        self._queue: list[TrainingRow] = []
        self._is_replay: list[bool] = []
        self._feedback: dict[int, Sample | None] = {}  # by place in the queue
        self._mistaken_reports, self._step = 0.0, 1.0

    def learn(self, row: TrainingRow) -> None:
        self._queue.append(row)
        self._is_replay.append(False)

    def learn_feedback(self, row: TrainingRow, sample: Sample | None) -> None:
        """Also correct the verdict on its text. With no `sample`, the label is a mere report."""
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
        weights = np.where(replayed, REPLAY_WEIGHT * self._step, self._step)
        logits = self._ensemble.learn(batch_of(rows), Targets(answers, weights, replayed))
        gaps = self._shortfalls(logits, answers)
        for place, row in enumerate(rows):
            if is_replay[place]:
                self.corrections.end_if_contradicted(row.fingerprint, row.answers)
            else:
                row.logits_before = logits[:, place].copy()
            if place in feedback:
                self._note_feedback(row, feedback[place], gaps[place])

    def unlearn(self, row: TrainingRow) -> None:
        self.flush()
        for learner in self._ensemble.learners.values():
            learner.unlearn(batch_of([row]), targets_of([row]))
        self.corrections.remove(row.fingerprint)

    def refresh(self) -> None:
        """The step changes only here, so that it does not depend on where batches end."""
        self._step = 1 - CAUTION * self._mistaken_reports
        for learner in self._ensemble.learners.values():
            learner.refresh()

    def is_mistaken(self, row: TrainingRow) -> bool:
        self.flush()
        if row.logits_before is None:
            logits = self._ensemble.logits(batch_of([row]))
        else:
            logits = row.logits_before[:, None]
        return self._shortfalls(logits, row.answers[None])[0] > MARGIN

    def dump(self) -> State:
        return {
            "corrections": self.corrections.dump(),
            "drift": self.drift.dump(),
            "mistaken_reports": self._mistaken_reports,
            "step": self._step,
        }

    def restore(self, state: State) -> None:
        self.corrections.restore(state["corrections"])
        self.drift.restore(state["drift"])
        self._mistaken_reports, self._step = state["mistaken_reports"], state["step"]

    def _note_feedback(self, row: TrainingRow, sample: Sample | None, shortfall: float) -> None:
        self.corrections.remove(row.fingerprint)
        if shortfall:
            self.corrections.add(row.fingerprint, row.answers)
        wrong = shortfall > MARGIN
        if sample:
            self.drift.add(sample, wrong)
        else:
            self._mistaken_reports += (wrong - self._mistaken_reports) / RECENT_REPORTS

    def _shortfalls(self, logits: Floats, answers: Answers) -> list[float]:
        """Each row's largest. One over MARGIN is on the wrong side of the threshold."""
        mix = self._ensemble.mix
        by_head = shortfalls(mix(logits) + mix.offsets, answers, self._independent_heads)
        largest: list[float] = abs(by_head).max(axis=1).tolist()
        return largest
