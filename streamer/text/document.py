"""A message as the models and the store see it."""

import hashlib
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# What a pretrained network made of a text: a classifier's output in log odds, or else 0, and then
# a unit vector. All are multiples of VECTOR_STEP, so that their sums are exact in any order.
Vector = NDArray[np.float16]
VECTOR_STEP = 2.0**-11
_LINK_TRAIT = re.compile(r"(?<!\S)(?:link|image|from):(\S+)")


class Document(NamedTuple):
    """`text` is what a person would read. `traits` are space-separated facts about an email,
    such as `from:example.org`, each hashed whole. `community` says by whose norms it is judged."""

    text: str
    traits: str = ""
    community: str | None = None

    @property
    def is_blank(self) -> bool:
        """As for an image with no caption. All such messages read alike, whatever they show."""
        return not (self.traits or self.text.strip())

    @property
    def origin(self) -> int | None:
        """None for a text that came as it is: see `Extracted`."""
        return None

    @property
    def vector(self) -> Vector | None:
        """None unless the pretrained network has read it: see `Encoded`."""
        return None

    @property
    def links(self) -> str:
        """A mail's links, images and sender. Once it is stored, only its traits tell of them."""
        return " ".join(_LINK_TRAIT.findall(self.traits)) if self.traits else ""

    @property
    def left_out(self) -> str:
        """A mail's alternatives that a client does not show. Rules read them, and nothing else."""
        return ""


class Extracted(Document):
    """A document that a reader got out of a raw mail or a platform's event.

    Its `origin` is a digest of those bytes. The store knows a message by it, since a better reader
    may get another text from them. It is no field, so documents that read alike are equal.
    """

    origin: int = 0
    links: str = ""
    left_out: str = ""


class Encoded(Document):
    """A document with its vector. The model gives a second opinion on just these."""

    origin: int | None = None
    vector: Vector | None = None


def in_community(document: Document, community: str | None) -> Document:
    """Unlike `_replace`, this keeps a subclass's attributes."""
    if community == document.community:
        return document
    moved = document._replace(community=community)
    if type(document) is not Document:
        vars(moved).update(vars(document))
    return moved


def encoded(document: Document, vector: Vector) -> Document:
    marked = Encoded(*document)
    marked.origin, marked.vector = document.origin, vector
    return marked


def extracted(document: Document, *received: bytes) -> Extracted:
    """The document, marked with what it was read from. Stores hold the digest: never change it."""
    digest = hashlib.sha256()
    for part in received:
        digest.update(len(part).to_bytes(8))
        digest.update(part)
    marked = Extracted(*document)
    marked.origin = int.from_bytes(digest.digest()[:8]) >> 2
    return marked
