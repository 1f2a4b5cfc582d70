"""Campaigns, and how many messages and authors each has. A batch takes the same few statements
however many campaigns it touches.

Every process counts all the sightings, so a row keeps the highest count that any has reached. It
counts only its own number's messages, and not those of campaigns that were merged into it.
"""

from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import Connection, exists, func, select, union

from streamer.decisions.raids import Joined, Size
from streamer.store import locks
from streamer.store.bulk import among_given, execute_at_commit, keep_greatest, listed
from streamer.store.schema import WAITS_IN_CAMPAIGN, campaigns, messages

_ASKED = among_given(campaigns.c.number, "numbers")
_ROOTS = select(func.coalesce(campaigns.c.merged_into, campaigns.c.number)).where(_ASKED).cte()
_WITH_THEIR_PARTS = union(
    *(select(campaigns).where(c.in_(_ROOTS.select())) for c in campaigns.c["number", "merged_into"])
)


class Campaigns:
    """Within one transaction."""

    def __init__(
        self, connection: Connection, numbers: Iterable[int], counted: dict[int, Size], now: float
    ) -> None:
        """`numbers` are all that will be asked about. `counted` is this process's own count of
        each, which is kept up to date."""
        self._connection, self._counted, self._now = connection, counted, now
        # By each number: the campaign that it has become part of, or itself.
        self.current = {number: number for number in numbers}
        self.unstored = set(self.current)
        self._merged: set[int] = set()  # by this transaction
        self.load()

    def load(self) -> None:
        rows = self._connection.execute(_WITH_THEIR_PARTS, {"numbers": listed(self.current)})
        for number, merged_into, count, authors, _ in rows.all():
            self.current[number] = merged_into or number
            self._counted[number] = max(self._counted.get(number, (0, 0)), (count, authors))
            self.unstored.discard(number)

    def merge(self, pairs: list[tuple[int, int]]) -> None:
        """A raid that varies much may first be seen as two. The larger keeps its id."""
        if all(self.current[one] == self.current[other] for one, other in pairs):
            return
        locks.take(self._connection, locks.Lock.MERGING)
        self.load()
        for pair in pairs:
            if len(both := {self.current[number] for number in pair}) == 2:
                sizes = self._sizes()
                gone, kept = sorted(both, key=lambda number: (sizes[number], number))
                theirs = messages.update().where(WAITS_IN_CAMPAIGN, messages.c.campaign == gone)
                execute_at_commit(self._connection, theirs.values(campaign=kept))
                parts = {number: kept for number, into in self.current.items() if into == gone}
                self.current |= parts
                self._merged |= parts.keys()

    def join(self, joined: Joined) -> list[tuple[int, Size]]:
        """Returns each message's campaign, and its size with that message. Saves the merges too."""
        numbers = [self.current[number] for number in joined.campaigns]
        sizes = joined._replace(campaigns=numbers).counted(self._sizes())
        joined.counted(self._counted)
        merged_into = {number: self.current[number] for number in self._merged}
        changed = {*joined.campaigns, *numbers, *merged_into, *merged_into.values()}
        rows = [(n, merged_into.get(n), *self._counted.get(n, (0, 0)), self._now) for n in changed]
        keep_greatest(self._connection, campaigns, rows, but_replace="merged_into")
        return list(zip(numbers, sizes, strict=True))

    def _sizes(self) -> dict[int, Size]:
        """Of each whole campaign."""
        sizes: dict[int, Size] = defaultdict(lambda: (0, 0))
        for number, into in self.current.items():
            (count, authors), (more, others) = sizes[into], self._counted.get(number, (0, 0))
            sizes[into] = count + more, authors + others
        return sizes


def expire(connection: Connection, before: float) -> None:
    into = campaigns.alias()
    target = into.c.number == func.coalesce(campaigns.c.merged_into, campaigns.c.number)
    is_over = ~exists().where(target, into.c.last_at >= before)
    connection.execute(campaigns.delete().where(is_over))
