"""What is known of a message's author."""

import zlib
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager

import numpy as np

from streamer.models.state import Saved
from streamer.training.example import NO_SIGNALS, Signals

_AUTHOR_SLOTS = 1 << 20
RECENT_SECONDS, DAY_SECONDS = 60.0, 86400.0
# Heavy traffic cuts the minute short, so that memory stays bounded.
_MAX_COUNTS = 250_000


class Reputations(Saved):
    """Each author's flagged and normal labels, hashed so that no name is kept and size is fixed."""

    saved = ("counts",)

    def __init__(self) -> None:
        self.counts = np.zeros((_AUTHOR_SLOTS, 2), np.int32)

    def add(self, author: str, flagged: bool, times: int) -> None:
        self.counts[_slot(author), 0 if flagged else 1] += times

    def signals(
        self, authors: Sequence[str | None], recent: Sequence[int] = (), ages: Sequence[float] = ()
    ) -> list[Signals]:
        """`recent` is what `Activity.counting` says of the same messages, and `ages` the seconds
        since each author's first message. Both leave out the messages that have no author."""
        slots = [_slot(name) for name in authors if name is not None]
        if not slots:
            return [NO_SIGNALS] * len(authors)
        counts = np.zeros((len(NO_SIGNALS), len(slots)))
        counts[:2] = self.counts[slots].T.clip(0)
        if recent:
            counts[2:4] = recent[::2], recent[1::2]
        if ages:
            # Newness falls towards 0, which is also its value where it is not known.
            counts[4] = DAY_SECONDS / (RECENT_SECONDS + np.maximum(ages, 0))
        known = zip(*np.log1p(counts).round(3).tolist(), strict=True)
        return [NO_SIGNALS if name is None else next(known) for name in authors]


def _slot(author: str) -> int:
    return zlib.crc32(author.encode()) % _AUTHOR_SLOTS


class Activity:
    """Counts each author's messages and repeats in this minute and the last, in one worker."""

    def __init__(self) -> None:
        self._minute = 0.0
        self._current: dict[int, int] = {}
        self._last: dict[int, int] = {}

    @contextmanager
    def counting(
        self,
        authors: Sequence[str | None],
        texts: Sequence[str],
        times: Sequence[float],
        ids: Sequence[int],
        known_ids: Set[int],
    ) -> Iterator[list[int]]:
        """Yields two counts for each message with an author: their earlier messages, and repeats.

        Edits, redeliveries and empty texts add to neither. Nor does a batch whose handling fails,
        since it will come again.
        """
        if len(self._current) > _MAX_COUNTS:
            self._last, self._current = self._current, {}
        before = self._minute, self._last, self._current
        counts, added, seen_ids = [], [], set(known_ids)
        _, last, current = before
        for author, text, now, id in zip(authors, texts, times, ids, strict=True):
            if author is None:
                continue
            # Partitions are read slightly out of step, so the count never goes back a minute.
            if not -1 <= (ahead := now // RECENT_SECONDS - self._minute) <= 0:
                self._minute += ahead
                last, current = self._last, self._current = current if ahead == 1 else {}, {}
            is_new = id not in seen_ids and bool(text.strip())
            seen_ids.add(id)
            for key in (hash(author), hash((author, text))):
                seen = current.get(key, 0)
                counts.append(seen + last.get(key, 0))
                if is_new:
                    current[key] = seen + 1
                    if current is before[2]:
                        added.append(key)
        try:
            yield counts
        except Exception:
            self._minute, self._last, self._current = before
            for key in added:
                self._current[key] -= 1
            raise
