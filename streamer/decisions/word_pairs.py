"""Tell that a message cannot hold a quote, without folding the message again for every search."""

from collections import OrderedDict
from collections.abc import Callable
from itertools import pairwise
from threading import Lock

import numpy as np

_SAMPLE = 16
_ENTRY_BYTES = 300  # what Python spends on an entry, beyond its hashes


def sample_of_pairs(words: str) -> list[bytes]:
    """A few of a quote's pairs of neighbouring words. Any text that holds it has them all."""
    hashes = _hashes(words)
    return [pair.tobytes() for pair in hashes[:: len(hashes) // _SAMPLE + 1]]


class WordPairs:
    """The pairs of the texts that were last asked about, in up to `room` bytes. It keeps only
    hashes, so that an erased message cannot be read from it."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._by_text: OrderedDict[tuple[int, int], bytes] = OrderedDict()
        self._lock = Lock()

    def may_have(self, text: str, words: Callable[[], str], sample: list[bytes]) -> bool:
        """False is certain, and True is not. `words` is called only if `text` is new."""
        key = hash(text), len(text)  # Python hashes "ab" and "\u6261" alike.
        with self._lock:
            if (pairs := self._by_text.get(key)) is None:
                pairs = self._by_text[key] = _hashes(words()).tobytes()
                self._room -= len(pairs) + _ENTRY_BYTES
            self._by_text.move_to_end(key)
            while self._room < 0:
                self._room += len(self._by_text.popitem(last=False)[1]) + _ENTRY_BYTES
        return all(pair in pairs for pair in sample)


def _hashes(words: str) -> np.ndarray:
    return np.fromiter(map(hash, pairwise(words.split())), np.int64).astype(np.uint32)
