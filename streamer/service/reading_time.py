"""Share out the pretrained model's time, so that it never holds verdicts up for long."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from streamer.pretrained.encoder import Encoder
from streamer.text.document import Document
from streamer.training.model import Model

MAX_SECONDS = 0.15  # Unspent time is saved up to this much, which is all that one batch can use.


class ReadingTime:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._counted_to = clock, clock()
        self._seconds = MAX_SECONDS

    def add_spare(self, seconds: float = MAX_SECONDS) -> None:
        """Time in which nothing else was waiting to be done."""
        self._seconds = min(MAX_SECONDS, self._seconds + max(0.0, seconds))

    def read(
        self, model: Model, encoder: Encoder, documents: Sequence[Document], share: float
    ) -> Sequence[Document]:
        """The documents, with vectors for as many of the least certain as there is time for."""
        started = self._clock()
        self.add_spare(share * (started - self._counted_to))
        self._counted_to, deadline = started, started + self._seconds
        if self._seconds <= 0:
            return documents
        done = list(documents)
        for row in np.argsort(model.certainty(model.assess(documents)), kind="stable").tolist():
            (done[row],) = encoder.read([documents[row]])
            if self._clock() >= deadline:
                break
        self._seconds = deadline - self._clock()
        return done
