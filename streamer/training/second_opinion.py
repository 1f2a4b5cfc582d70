"""What the model makes of the messages that a pretrained network has read.

It has its own mix and its own corrections. So the verdict on a message that was not read is the
same as if there were no such network.
"""

from collections.abc import Sequence

import numpy as np

from streamer.compiled import Floats
from streamer.models.discriminant import Discriminant
from streamer.models.heads import Answers, Heads
from streamer.models.learner import Batch
from streamer.models.state import Saved
from streamer.settings import ModelSettings
from streamer.text.document import Vector
from streamer.training.corrections import Corrections
from streamer.training.mixing import OTHER_PENALTY, Mix, hashed_voters

# The weights at which the mix starts: the lead learner's, and those of the discriminant's two log
# odds. In arrays of log odds, these two follow the learners'.
LEAD_WEIGHT, INPUTS = 0.5, {"vector": 0.5, "output": 0.3}


class SecondOpinion(Saved):
    saved = ("discriminant", "mix", "alone", "corrections")

    def __init__(self, learners: list[str], heads: Heads, settings: ModelSettings) -> None:
        self._heads, names = heads, [*learners, *INPUTS]
        self.discriminant, self.corrections = Discriminant(heads), Corrections(heads.independent)
        inputs = {name: (weight, OTHER_PENALTY) for name, weight in INPUTS.items()}
        self.mix = Mix(
            names, heads, settings, hashed_voters(learners, settings, LEAD_WEIGHT) | inputs
        )
        self.alone = Mix(names, heads, settings, inputs)  # for `models.pretrained` in verdicts

    def logits(self, vectors: Sequence[Vector | None]) -> Floats:
        """By input, row and head. A row with no vector gets zeros."""
        logits = np.zeros((len(INPUTS), len(vectors), self._heads.count))
        rows, stacked = _present(vectors)
        if rows:
            logits[:, rows] = self.discriminant.logits(stacked)
        return logits

    def overrule(
        self, batch: Batch, logits: Floats, mixed: Floats, unseen: list[int], offsets: Floats
    ) -> None:
        """Replace the hashed mix's log odds, in place, in the rows that have a vector. It cannot
        lower the `unseen` rows, which are flagged for what it did not read. `offsets` are the
        hashed mix's."""
        if rows := [row for row, vector in enumerate(batch.vectors) if vector is not None]:
            second = self.mix(logits)
            if unseen:
                second[unseen] = np.maximum(
                    second[unseen], mixed[unseen] + offsets - self.mix.offsets
                )
            self.corrections.apply(batch, second, self.mix.offsets)
            mixed[rows] = second[rows]

    def learn(self, vectors: Sequence[Vector | None], answers: Answers, times: float = 1.0) -> None:
        rows, stacked = _present(vectors)
        if rows:
            self.discriminant.learn(stacked, answers[rows], times)


def _present(vectors: Sequence[Vector | None]) -> tuple[list[int], Floats]:
    rows = [row for row, vector in enumerate(vectors) if vector is not None]
    return rows, np.array([vectors[row] for row in rows], float)
