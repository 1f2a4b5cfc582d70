"""Campaigns, and how many messages and authors each has. A batch takes the same few statements
however many campaigns it touches."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, exists, func, select

from streamer.store.bulk import among, insert_new, replace_rows
from streamer.store.schema import campaign_authors, campaigns, messages

Size = tuple[int, int]  # messages, and authors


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
        # With both values of `queued`, the index can be used.
        theirs = messages.c.queued.in_([True, False]), messages.c.campaign == gone
        execute(messages.update().where(*theirs).values(campaign=kept))
        moved = campaign_authors.delete().where(campaign_authors.c.campaign == gone)
        authors = self._connection.scalars(moved.returning(campaign_authors.c.author)).all()
        new = insert_new(self._connection, campaign_authors, [(kept, each) for each in authors])
        count, known = self._sizes[kept]
        self._sizes[kept] = count + self._sizes[gone][0], known + len(new)
        self._save({kept})
        self.current |= {number: kept for number, now in self.current.items() if now == gone}

    def join(self, joining: Sequence[Sequence[int]]) -> list[tuple[int, Size]]:
        """Each is a campaign's number, an author's hash, and 1 for a message not counted before.
        Returns each one's campaign, and its size with that message."""
        pairs = [(self.current[number], author) for number, author, _ in joining]
        new_authors = insert_new(self._connection, campaign_authors, sorted(set(pairs)))
        found, sizes = [], self._sizes
        for pair, (_, _, is_new) in zip(pairs, joining, strict=True):
            count, authors = sizes[pair[0]]
            sizes[pair[0]] = size = count + is_new, authors + (pair in new_authors)
            new_authors.discard(pair)
            found.append((pair[0], size))
        self._save({number for number, _ in pairs})
        return found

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
    over = connection.scalars(campaigns.delete().where(is_over).returning(campaigns.c.number)).all()
    connection.execute(campaign_authors.delete().where(among(campaign_authors.c.campaign, over)))
