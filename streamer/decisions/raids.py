"""Notice a raid: near-identical text from several authors, or often from one, in a few minutes.

The messages of one raid are a *campaign*. Times are the messages' own, and may come in any order.
"""

from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple, Self
from zlib import crc32

import numpy as np

from streamer.compiled import Bytes, Codes, Ints, kernel
from streamer.decisions.rules.rulebook import Ruling
from streamer.decisions.similar import BANDS, FEW, SketchIndex, find_alike, hash_bands, insert
from streamer.settings import PolicySettings
from streamer.text.folded import FoldedBatch
from streamer.text.hashing import extend
from streamer.text.sketches import SKETCH_BYTES

CAPACITY = 1 << 17  # messages that are remembered
# The columns of `Sightings.facts`. AUTHOR is a hash, TIME is in milliseconds, and CAMPAIGN is 0
# for none. SEQ and BATCH are the store's.
_FACTS = 6
KEY, AUTHOR, TIME, CAMPAIGN, SEQ, BATCH = range(_FACTS)
_ENTRY = np.dtype([("facts", "<i8", _FACTS), ("sketch", "u1", SKETCH_BYTES)])

Size = tuple[int, int]  # a campaign's messages and authors


class Sightings(NamedTuple):
    """Messages, as much as is needed to tell a raid. They hold no text and no name."""

    facts: Ints
    sketches: Bytes

    def chosen(self, rows: np.ndarray) -> "Sightings":
        return Sightings(self.facts[rows], self.sketches[rows])

    def to_bytes(self) -> bytes:
        entries = np.empty(len(self.facts), _ENTRY)
        entries["facts"], entries["sketch"] = self
        return entries.tobytes()

    @staticmethod
    def count_in(packed: bytes) -> int:
        return len(packed) // _ENTRY.itemsize

    @classmethod
    def from_bytes(cls, packed: bytes) -> Self:
        entries = np.frombuffer(packed, _ENTRY)
        return cls(entries["facts"].copy(), entries["sketch"].copy())


class Candidates(NamedTuple):
    """The messages of a batch that could be part of a raid."""

    rows: Ints
    sightings: Sightings


def campaign_id(number: int) -> str:
    return f"{number:016x}"


def raid_candidates(
    batch: FoldedBatch,
    authors: Sequence[str | None],
    keys: Ints,
    times: Sequence[float],
    rulings: Mapping[int, Ruling],
    min_letters: int,
) -> Candidates | None:
    """Those that have an author, are long enough, and that no rule lets off."""
    sketches, is_long = batch.sketches(min_letters)
    facts = np.zeros((len(authors), _FACTS), np.int64)
    facts[:, KEY], facts[:, TIME] = keys, np.array(times) * 1000
    facts[:, AUTHOR] = [crc32(author.encode()) if author else -1 for author in authors]
    may_count = is_long & (facts[:, AUTHOR] >= 0)
    may_count[[row for row, ruling in rulings.items() if ruling.is_no_raid]] = False
    rows = may_count.nonzero()[0]
    return Candidates(rows, Sightings(facts, sketches).chosen(rows)) if len(rows) else None


class Joined(NamedTuple):
    """Messages that have joined a campaign, by column."""

    slots: list[int]
    campaigns: list[int]
    on_arrival: list[int]  # 0 for an early copy
    # What each adds to its campaign's counts: 0 or 1.
    new_messages: list[int]
    new_authors: list[int]

    def counted(self, sizes: dict[int, Size]) -> list[Size]:
        """Add these to the campaigns' sizes. Returns each one's campaign's size with it."""
        so_far = []
        for number, message, author in zip(
            self.campaigns, self.new_messages, self.new_authors, strict=True
        ):
            messages, authors = sizes.get(number, (0, 0))
            sizes[number] = size = messages + message, authors + author
            so_far.append(size)
        return so_far


class Observed(NamedTuple):
    slots: Ints  # where in the window each new message is
    joined: Joined
    linked: set[tuple[int, int]]  # pairs of campaigns that one message is like


class RaidWindow:
    """The latest messages, in memory of a fixed size."""

    def __init__(self, capacity: int = CAPACITY) -> None:
        self._index, self._capacity, self._added = SketchIndex.empty(capacity), capacity, 0
        self.facts = np.zeros((capacity + 1, _FACTS), np.int64)
        # Hashes of a campaign with one of its authors. A newer one takes an older one's place.
        self._members = np.zeros(4 * capacity, np.uint32)
        self.sizes: dict[int, Size] = {}  # by campaign, as far as `Joined.counted` was given it

    def replay(self, new: Sightings, policy: PolicySettings) -> None:
        """Messages that another process judges. Any campaign that they name is kept."""
        self.observe(new, policy).joined.counted(self.sizes)

    def observe(self, new: Sightings, policy: PolicySettings) -> Observed:
        """Judge each message by those before it, and add it."""
        if len(self.sizes) > self._capacity:
            live = set(self.facts[:, CAMPAIGN].tolist())
            self.sizes = {number: size for number, size in self.sizes.items() if number in live}
        slots = self._next_slots(len(new.facts))
        limits = policy.raid_authors, policy.raid_flood, int(policy.raid_minutes * 60_000)
        joined, linked = _observe(*self._index, self.facts, self._members, *new, slots, *limits)
        return Observed(slots, Joined(*joined.T.tolist()), set(map(tuple, linked.tolist())))

    def members_of(self, campaigns: Set[int]) -> list[int]:
        """Their slots."""
        if not campaigns:
            return []
        return np.flatnonzero(np.isin(self.facts[:, CAMPAIGN], list(campaigns))).tolist()

    def _next_slots(self, count: int) -> Ints:
        self._added += count
        return np.arange(self._added - count, self._added) % self._capacity + 1


@kernel
def _observe(
    sketches: Bytes,
    earlier: Codes,
    buckets: Codes,
    facts: Ints,
    members: Codes,
    new_facts: Ints,
    new_sketches: Bytes,
    slots: Ints,
    authors: int,
    flood: int,
    window: int,
) -> tuple[Ints, Ints]:
    """Returns the rows of `Joined`, and the pairs of linked campaigns."""
    bands, joined, linked = np.empty(BANDS, np.int64), [], []
    # With more copies than this in the window, one of the two limits has been passed.
    depth = (authors - 1) * (flood - 1)
    found = np.empty(2 * depth + FEW * BANDS + 1, np.int64)
    room, times = found[:-1], facts[:, TIME]  # The last place is for the new message itself.
    for row, slot in enumerate(slots):
        new, now = new_sketches[row], new_facts[row, TIME]
        hash_bands(buckets, new, bands)
        # The latest copies say all that is needed if there are none, or if they are a campaign's.
        count = find_alike(sketches, earlier, buckets, new, bands, room, FEW, times, now - window)
        if not _are_in_campaigns(facts, found[:count]):
            count = find_alike(
                sketches, earlier, buckets, new, bands, room, depth + BANDS, times, now - window
            )
        # Another worker may be far ahead in the same campaign, so any later copy will do.
        campaign = new_facts[row, CAMPAIGN]
        for copy in found[:count]:
            theirs = facts[copy, CAMPAIGN]
            if campaign and theirs and theirs != campaign:
                linked.append(campaign)
                linked.append(theirs)
            campaign = campaign or theirs
        recent = _keep_until(found[:count], times, now + window, slot)
        insert(sketches, earlier, buckets, new, bands, slot)
        _copy(new_facts[row], facts[slot])
        facts[slot, CAMPAIGN] = 0  # It joins below.
        if recent and not campaign and _is_raid(facts, slot, found[:recent], authors, flood):
            # With the text in it, as an edit may make the same message start another raid.
            campaign = (facts[slot, KEY] ^ bands[0]) | 1
        found[recent] = slot
        for member in found[: recent + 1 if campaign else 0]:
            if not facts[member, CAMPAIGN]:
                is_new = _is_uncounted(facts, member, found[:recent])
                is_new_author = _add_member(members, campaign, facts[member, AUTHOR])
                facts[member, CAMPAIGN] = campaign
                for value in (member, campaign, np.int64(member == slot), is_new, is_new_author):
                    joined.append(value)
    return np.array(joined, np.int64).reshape(-1, 5), np.array(linked, np.int64).reshape(-1, 2)


@kernel
def _copy(source: Ints, target: Ints) -> None:
    """numba is slow to compile an assignment to a whole row."""
    for at in range(len(source)):
        target[at] = source[at]


@kernel
def _keep_until(slots: Ints, times: Ints, until: int, replaced: int) -> int:
    """Moves those that are no later to the front, and returns how many they are."""
    kept = 0
    for slot in slots:
        if times[slot] <= until and slot != replaced:
            slots[kept] = slot
            kept += 1
    return kept


@kernel
def _are_in_campaigns(facts: Ints, slots: Ints) -> bool:
    every = True
    for slot in slots:
        every &= facts[slot, CAMPAIGN] != 0
    return every


@kernel
def _add_member(members: Codes, campaign: int, author: int) -> np.int64:
    """Returns 1 if the author is new to the campaign."""
    both = extend(extend(np.uint64(0), np.uint64(campaign)), np.uint64(author))
    place, check = (both >> np.uint64(32)) % np.uint64(len(members)), np.uint32(both) | 1
    is_new = members[place] != check
    members[place] = check
    return np.int64(is_new)


@kernel
def _is_uncounted(facts: Ints, slot: int, copies: Ints) -> np.int64:
    """1 unless one of the copies is the same message, and is in a campaign already."""
    is_counted = False
    for copy in copies:
        is_counted |= facts[copy, KEY] == facts[slot, KEY] and facts[copy, CAMPAIGN] != 0
    return np.int64(not is_counted)


@kernel
def _is_raid(facts: Ints, slot: int, copies: Ints, authors: int, flood: int) -> bool:
    """The edits of one message count once."""
    distinct, own = 1, 1
    for at, copy in enumerate(copies):
        is_new_message = facts[copy, KEY] != facts[slot, KEY]
        is_own = facts[copy, AUTHOR] == facts[slot, AUTHOR]
        is_new_author = not is_own
        for before in copies[:at]:
            is_new_message &= facts[copy, KEY] != facts[before, KEY]
            is_new_author &= facts[copy, AUTHOR] != facts[before, AUTHOR]
        own += is_own and is_new_message
        distinct += is_new_author
    return distinct >= authors or own >= flood
