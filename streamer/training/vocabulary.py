"""The words that the model has met in labelled texts, as hashes."""

import numpy as np
from numpy.typing import NDArray

from streamer.compiled import Codes, kernel
from streamer.models.state import Saved
from streamer.text.hashing import WHOLE_WORD

_SLOTS = 1 << 20


class Vocabulary(Saved):
    """The learners' tables cannot tell this, since their slots are shared. Here a slot holds the
    whole hash of the last word that fell into it."""

    saved = ("_words",)

    def __init__(self) -> None:
        self._words = np.zeros(_SLOTS, np.uint32)

    def add(self, features: Codes) -> None:
        _add(self._words, features)

    def has(self, features: Codes) -> NDArray[np.bool_]:
        """For each feature. Only whole words are ever known."""
        return np.equal(self._words[(features >> 1) % _SLOTS], features)


@kernel
def _add(words: Codes, features: Codes) -> None:
    for feature in features:
        if feature & WHOLE_WORD:
            words[(feature >> 1) % _SLOTS] = feature
