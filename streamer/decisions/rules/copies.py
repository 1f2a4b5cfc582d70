"""Recognise the texts of a campaign that a moderator has decided, and texts like them.

Such a rule holds no text. An entry is a text's digest and, for some, a blank and its sketch; or the
digest of a host that the texts have.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from streamer.decisions.rules.rule import Rule
from streamer.decisions.similar import SketchIndex
from streamer.text.document import Document
from streamer.text.folded import FoldedBatch
from streamer.text.hosts import hosts_of
from streamer.text.sketches import SKETCH_BYTES

MAX_SKETCHES = 50  # in one rule
_HOST = "@"  # starts the entry for a host


def entries_for(documents: Sequence[Document], min_letters: int) -> tuple[str, ...]:
    texts = list({document.text: document for document in documents}.values())
    sampled = texts[:: -(-len(texts) // MAX_SKETCHES)]
    sketches, _ = FoldedBatch(sampled).sketches(min_letters)
    near = {d.text: f" {each.tobytes().hex()}" for d, each in zip(sampled, sketches, strict=True)}
    exact = (_digest(document.text) + near.get(document.text, "") for document in texts)
    return *exact, *sorted({digest for document in texts for digest in _host_digests(document)})


class CopyMatcher:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self._exact: dict[str, list[Rule]] = defaultdict(list)
        near: dict[str, list[Rule]] = defaultdict(list)
        for rule in rules:
            for digest, _, sketched in (entry.partition(" ") for entry in rule.entries):
                self._exact[digest].append(rule)
                if sketched:
                    near[sketched].append(rule)
        sketches = np.frombuffer(bytearray.fromhex("".join(near)), np.uint8)
        self._index = SketchIndex.of(sketches.reshape(-1, SKETCH_BYTES))
        self._near = list(near.values())

    def hits(self, batch: FoldedBatch, min_letters: int) -> Iterator[tuple[int, Rule, bool]]:
        """Each row, a rule that matches it, and whether it is an exact copy."""
        for row, document in enumerate(batch.documents):
            for rule in self._exact.get(_digest(document.text), ()):
                yield row, rule, True
        alike = self._index.search(*batch.sketches(min_letters))
        rules = {(row, id(rule)): rule for row, place in alike for rule in self._near[place]}
        for (row, _), rule in rules.items():
            if not (rule.is_approval and self._adds_a_host(batch.documents[row], rule)):
                yield row, rule, False

    def _adds_a_host(self, document: Document, rule: Rule) -> bool:
        """Then it is not what the moderator approved, however alike the words are."""
        known = (self._exact.get(digest, ()) for digest in _host_digests(document))
        return not all(any(each is rule for each in rules) for rules in known)


def _host_digests(document: Document) -> set[str]:
    return {_HOST + _digest(host) for host in hosts_of(document)}


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
