"""Labelled rows as seeds, with the keys by which the store and the model know them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from streamer.store.keys import digest
from streamer.store.labels.chain import pack_truth
from streamer.task import Truth
from streamer.text.document import Document
from streamer.training.example import Example


class Row(NamedTuple):
    """One labelled message.

    A reader puts the label in `truth` as the file wrote it, with lists and maps in JSON, and
    `read_corpus` replaces it. Rows with the same label then share one truth, so never change it
    in place.
    """

    id: str | None
    document: Document
    truth: Truth
    author: str | None
    where: str  # such as comments.csv:12
    source: str = ""  # the full path of the file or folder that was given
    automatic: bool = False  # a machine gave the label
    channel: str | None = None
    timestamp: float | None = None  # in epoch seconds


def keyed_rows(rows: Sequence[Row]) -> list[tuple[int, Row]]:
    """Each row with its key, sorted by key. That is a shuffle in which no file's order matters.

    A row's key hashes its text, its community and which copy it is, so that a file can be read
    again, renamed or with labels mended, and add nothing twice. The store also knows a mail by its
    raw bytes: see `streamer.store.labels.seed_origins`.
    """
    copies: Counter[int] = Counter()
    keyed = []
    for row in sorted(rows, key=lambda r: (pack_truth(r.truth), r.author or "", r.id or "")):
        text = digest("seed", row.document.text, row.document.traits, *community_of(row.document))
        keyed.append((digest(text, copies[text]) if text in copies else text, row))
        copies[text] += 1
    return sorted(keyed, key=lambda pair: pair[0])


def community_of(document: Document) -> list[str]:
    """As parts of a key. A seed with no community keeps the key that stores hold for it."""
    return [document.community] if document.community else []


def seed_examples(rows: Sequence[Row]) -> list[tuple[str | None, Example]]:
    """Each row's id and example, as the store takes them."""
    return [(row.id, as_example(key, row)) for key, row in keyed_rows(rows)]


def examples_of(rows: Sequence[Row]) -> list[Example]:
    return [as_example(key, row) for key, row in keyed_rows(rows)]


def as_example(key: int, row: Row) -> Example:
    return Example(
        key,
        row.document,
        row.truth,
        author=row.author,
        seed=True,
        automatic=row.automatic,
        channel=row.channel,
    )
