"""The rules and the raids, as one process follows them."""

from functools import cache

import numpy as np

from streamer.decisions.judgement import Judgement
from streamer.decisions.overruling import join_campaign
from streamer.decisions.raids import (
    Candidates,
    RaidWindow,
    raid_candidates,
)
from streamer.decisions.rules.copies import entries_for
from streamer.decisions.rules.rule import Rule
from streamer.decisions.rules.rulebook import RuleBook
from streamer.settings import PolicySettings
from streamer.store.rules import table
from streamer.store.store import Store
from streamer.text.document import Document
from streamer.text.folded import FoldedBatch

CHECK_SECONDS = 0.25


@cache
def warm_up() -> None:
    """Compile or load the kernels now, and not under the first rule or the writers' lock."""
    policy, batch = PolicySettings(), FoldedBatch([Document("https://example.org")])
    copies = entries_for(batch.documents, policy.raid_letters)
    written = Rule("", "phrase", ("a",), "review"), Rule("", "domain", ("a.org",), "review")
    rules = *written, Rule("", "copies", copies, "block")
    RuleBook(rules).match(batch, [None], policy.raid_letters)
    if seen := raid_candidates(batch, ["a"], np.zeros(1, np.int64), [0], {}, policy.raid_letters):
        RaidWindow(capacity=2).observe(seen.sightings, policy)


class CurrentRules:
    def __init__(self, store: Store) -> None:
        self._db, self._book = store.db, RuleBook()
        self._version, self._due = 0, 0.0

    def at(self, now: float) -> RuleBook:
        has_expired = now >= self._book.valid_until
        if has_expired or not 0 < self._due - now <= CHECK_SECONDS:
            version = table.version(self._db)
            if has_expired or version != self._version:
                self._book, self._version = RuleBook(table.every(self._db), now), version
            self._due = now + CHECK_SECONDS
        return self._book


class LocalRaids:
    """Raids among messages that are not stored, as in `streamer score`. No other process hears."""

    def __init__(self) -> None:
        self._window = RaidWindow()

    def mark(self, candidates: Candidates, judgement: Judgement, policy: PolicySettings) -> None:
        slots, joined, _ = self._window.observe(candidates.sightings, policy)
        row_of = dict(zip(slots.tolist(), candidates.rows.tolist(), strict=True))
        sizes = joined.counted(self._window.sizes)
        columns = joined.slots, joined.campaigns, joined.on_arrival, sizes
        for slot, number, on_arrival, size in zip(*columns, strict=True):
            if on_arrival:
                join_campaign(judgement, row_of[slot], number, size)
