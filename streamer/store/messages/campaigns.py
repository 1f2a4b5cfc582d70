"""Campaigns, and how many messages and authors each has. A batch takes the same few statements
however many campaigns it touches."""

from collections.abc import Iterable

from sqlalchemy import Connection, exists, func, select

from streamer.decisions.raids import Joined, Size
from streamer.store.bulk import among, replace_rows
from streamer.store.schema import WAITS_IN_CAMPAIGN, campaigns, messages


class Campaigns:
    """Within one transaction."""

    def __init__(self, connection: Connection, numbers: Iterable[int], now: float) -> None:
        """`numbers` are all that will be asked about. Those not yet stored are new campaigns."""
        self._connection, self._now = connection, now
        # By each number: the campaign that it has become part of, or itself.
        self.current = {number: number for number in numbers}
        self._sizes: dict[int, Size] = dict.fromkeys(self.current, (0, 0))
        self.started = len(self.current) - self._load(self.current)
        self._load(set(self.current.values()) - self.current.keys())

    def merge(self, one: int, other: int) -> None:
        """A raid that varies much may first be seen as two. The larger keeps its id."""
        if len(both := {self.current[one], self.current[other]}) == 1:
            return
        gone, kept = sorted(both, key=lambda number: (self._sizes[number], number))
        execute = self._connection.execute
        self._save({gone}, merged_into=kept)
        execute(campaigns.update().where(campaigns.c.merged_into == gone).values(merged_into=kept))
        execute(
            messages.update()
            .where(WAITS_IN_CAMPAIGN, messages.c.campaign == gone)
            .values(campaign=kept)
        )
        (count, authors), (more, others) = self._sizes[kept], self._sizes[gone]
        self._sizes[kept] = count + more, authors + others
        self._save({kept})
        self.current |= {number: kept for number, into in self.current.items() if into == gone}

    def join(self, joined: Joined) -> list[tuple[int, Size]]:
        """Returns each message's campaign, and its size with that message."""
        numbers = [self.current[number] for number in joined.campaigns]
        sizes = joined._replace(campaigns=numbers).counted(self._sizes)
        self._save(set(numbers))
        return list(zip(numbers, sizes, strict=True))

    def _load(self, numbers: Iterable[int]) -> int:
        if not (numbers := list(numbers)):
            return 0
        query = select(campaigns).where(among(campaigns.c.number, numbers))
        rows = self._connection.execute(query).all()
        for number, merged_into, count, authors, _ in rows:
            self.current[number], self._sizes[number] = merged_into or number, (count, authors)
        return len(rows)

    def _save(self, numbers: set[int], merged_into: int | None = None) -> None:
        rows = [(number, merged_into, *self._sizes[number], self._now) for number in numbers]
        replace_rows(self._connection, campaigns, rows)


def expire(connection: Connection, before: float) -> None:
    into = campaigns.alias()
    target = into.c.number == func.coalesce(campaigns.c.merged_into, campaigns.c.number)
    is_over = ~exists().where(target, into.c.last_at >= before)
    connection.execute(campaigns.delete().where(is_over))
