"""Rebuild the workers' models from the label log, as they should have been at any position."""

from collections import defaultdict
from itertools import groupby

import numpy as np

from streamer.intake.reader import Incoming
from streamer.service.replayer import LogReplayer
from streamer.service.scoring import ScoringService
from streamer.store.snapshots import Snapshots
from streamer.text.document import Document


class _LogUpTo:
    """The store, as it looked to a worker when the label log ended at `end`."""

    def __init__(self, store):
        self._store, self.end = store, 0

    def read_log(self, generation, part, after, limit):
        if part != "feedback":
            return self._store.read_log(generation, part, after, limit)
        # Some positions have no row, so a page of this many rows may still reach too far.
        for rows in range(min(limit, self.end - after), 0, -1):
            head, page = self._store.read_log(generation, part, after, rows)
            if page.position <= self.end:
                return head._replace(position=self.end), page
        head, page = self._store.read_log(generation, part, self.end, 1)
        return head._replace(position=self.end), page._replace(examples=[], is_last=True)


def rebuilt(store, versions):
    """Yields each version's model, from the oldest. It is valid until the next is yielded."""
    ordered = sorted({tuple(map(int, version.split("."))) for version in versions})
    for number, positions in groupby(ordered, key=lambda version: version[0]):
        log = _LogUpTo(store)
        replayer = LogReplayer(log, store.generation(number))
        for _, log.end in positions:
            while replayer.advance():
                pass
            yield replayer


def rescored(store, policy, messages, verdicts):
    """By version and text, a rebuilt model's verdict on each message that has no author."""
    anonymous = {(m.id, m.revision): m.text for m in messages if m.author is None}
    texts_by_version = defaultdict(list)
    for verdict in verdicts:
        if text := anonymous.get((verdict["id"], verdict["revision"])):
            texts_by_version[verdict["model_version"]].append(text)
    scoring, found = ScoringService(store, policy), {}
    for replayer in rebuilt(store, texts_by_version):
        texts = texts_by_version[replayer.version]
        judged = scoring.preview(replayer, [Incoming("probe", Document(text)) for text in texts])
        found |= {(replayer.version, t): v for t, v in zip(texts, judged.verdicts, strict=True)}
    return found


def saved_and_rebuilt(store, state):
    """Every array of the model that a worker saved as it stopped, and of the same generation
    rebuilt from the whole log. The first is empty if there is no valid snapshot."""
    snapshots, head = Snapshots(state), store.head()
    number = max(snapshots.generations(), default=head.generation.number)
    own = LogReplayer(store, store.generation(number))
    saved = own.model.snapshot() if own.restore(snapshots) else {}
    return saved, next(rebuilt(store, [f"{number}.{head.position}"])).model.snapshot()


def differing_arrays(one, other):
    def is_same(name):
        a, b = one[name], other[name]
        return np.array_equal(a, b, equal_nan=a.dtype.kind == b.dtype.kind == "f")

    return sorted(n for n in one | other if not (n in one and n in other and is_same(n)))
