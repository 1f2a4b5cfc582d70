"""The 62-bit hashes by which rows are found."""

import hashlib
from collections.abc import Iterable

import numpy as np
import orjson

from streamer.compiled import Floats, Ints
from streamer.text.document import Document

KEY_SPACE = 1 << 62


def digest(*parts: object) -> int:
    """Uses no secret, so that equal logs in two stores make equal models."""
    return int.from_bytes(hashlib.blake2b(orjson.dumps(parts), digest_size=8).digest()) >> 2


def subject_of(id: str, document: Document) -> int:
    """A *subject* is what a label is about: one text of one message."""
    return digest(id, document.text, document.traits)


class Keys:
    """Hashes under the store's secret, so that no sender can tell which ids will be audited."""

    def __init__(self, secret: bytes) -> None:
        self._ids = hashlib.blake2s(key=secret, digest_size=8, person=b"id")
        self._authors = hashlib.blake2s(key=secret, digest_size=8, person=b"author")

    def of_ids(self, ids: Iterable[str]) -> Ints:
        return _hashed(self._ids, ids)

    def of_id(self, id: str) -> int:
        return int(self.of_ids([id])[0])

    def of_authors(self, authors: Iterable[str]) -> Ints:
        return _hashed(self._authors, authors)


def audit_draws(keys: Ints) -> Floats:
    return keys / KEY_SPACE


def _hashed(keyed: hashlib.blake2s, names: Iterable[str]) -> Ints:
    digests = []
    for name in names:
        state = keyed.copy()
        state.update(name.encode())
        digests.append(state.digest())
    keys: Ints = np.frombuffer(b"".join(digests), "<i8") & (KEY_SPACE - 1)
    return keys
