"""A message as the models and the store see it."""

import hashlib
from typing import NamedTuple


class Document(NamedTuple):
    """`text` is what a person would read. `traits` are space-separated facts about an email,
    such as `from:example.org`, each hashed whole."""

    text: str
    traits: str = ""

    @property
    def origin(self) -> int | None:
        """None for a text that came as it is: see `Extracted`."""
        return None


class Extracted(Document):
    """A document that a reader got out of a raw mail or a platform's event.

    Its `origin` is a digest of those bytes. The store knows a message by it, since a better reader
    may get another text from them. It is no field, so documents that read alike are equal.
    """

    origin: int = 0


def extracted(document: Document, *received: bytes) -> Document:
    """The document, marked with what it was read from. Stores hold the digest: never change it."""
    digest = hashlib.sha256()
    for part in received:
        digest.update(len(part).to_bytes(8))
        digest.update(part)
    marked = Extracted(document.text, document.traits)
    marked.origin = int.from_bytes(digest.digest()[:8]) >> 2
    return marked
