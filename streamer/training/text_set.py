"""A set of exact texts, each held as its 16-byte `text_digest`."""

import hashlib

import numpy as np
import orjson

from streamer.text.document import Document

_DIGEST_BYTES = 16  # enough that nobody can write spam with the digest of an approved text
_MOST_CHANGES = 10_000


class TextSet:
    """A sorted array of digests, which is a fifth of a set's size, and the changes since."""

    def __init__(self) -> None:
        self._sorted = _array([])
        self._changes: dict[bytes, bool] = {}

    def __bool__(self) -> bool:
        return bool(self._changes or len(self._sorted))

    def __contains__(self, digest: bytes) -> bool:
        if digest in self._changes:
            return self._changes[digest]
        at = self._sorted.searchsorted(digest)
        return self._sorted[at : at + 1].tobytes() == digest

    def set(self, digest: bytes, is_member: bool) -> None:
        self._changes[digest] = is_member
        if len(self._changes) > _MOST_CHANGES:
            self._sorted, self._changes = self.dump(), {}

    def restore(self, digests: np.ndarray) -> None:
        self._sorted = digests

    def dump(self) -> np.ndarray:
        changed = _array(list(self._changes))
        kept = np.delete(self._sorted, _places(self._sorted, changed))
        added = np.sort(changed[np.fromiter(self._changes.values(), bool)])
        return np.insert(kept, kept.searchsorted(added), added)


def _places(ordered: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where those of the wanted digests that are present lie."""
    starts = ordered.searchsorted(wanted)
    return starts[starts < ordered.searchsorted(wanted, side="right")]


def _array(digests: list[bytes]) -> np.ndarray:
    return np.array(digests, f"S{_DIGEST_BYTES}")


def text_digest(document: Document) -> bytes:
    return hashlib.blake2b(orjson.dumps(tuple(document)), digest_size=_DIGEST_BYTES).digest()
