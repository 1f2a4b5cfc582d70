"""A whole learner in one file: how often a message with this share of capitals was abusive."""

import numpy as np

from streamer.models.heads import UNKNOWN
from streamer.models.learner import CONTEXT, Learner


class Shouting(Learner):
    saved = ("counts",)

    def __init__(self, heads, settings):
        self.counts = np.ones((11, heads, 2))  # by tenth of capitals and head: of no, and of yes

    def logits(self, batch):
        return self._logits(self._tenths(batch))

    def learn(self, batch, targets):
        before = np.empty(targets.answers.shape)
        for row, tenth in enumerate(self._tenths(batch)):
            before[row] = self._logits(tenth)
            for head, answer in enumerate(targets.answers[row]):
                if answer != UNKNOWN and not targets.is_replay[row]:
                    self.counts[tenth, head, answer] += 1
        return before

    def _tenths(self, batch):
        return (10 * batch.context[:, CONTEXT.index("capitals")]).astype(int)

    def _logits(self, tenths):
        return np.log(self.counts[tenths, :, 1] / self.counts[tenths, :, 0])
