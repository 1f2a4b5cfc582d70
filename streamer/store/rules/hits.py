"""Which stored messages a rule has hit, or would hit, and how people labelled them."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from streamer.events import Scope
from streamer.store import generations
from streamer.store.bulk import add_counts, among, insert_rows
from streamer.store.database import Database
from streamer.store.labels.chain import unpack_truth
from streamer.store.labels.precedence import PERSONS_LABEL
from streamer.store.messages.message_index import messages_where
from streamer.store.messages.stored import StoredMessage
from streamer.store.schema import labels, messages, rule_hits, rule_totals, within
from streamer.task import Task, Truth, label_text
from streamer.text.document import Document

if TYPE_CHECKING:
    from streamer.decisions.rules.rule import Rule

LATEST_HITS = 10_000  # A rule's precision is from the labels on this many.
EXAMPLES, _CONSIDERED, _SLICE = 10, 1000, 5000


class Tally(NamedTuple):
    hits: int
    labels: dict[str, int]  # how many of the hits people have given each label
    # The share of those that bear the rule out: normal for `allow`, and not normal for the others.
    precision: float | None


class Preview(NamedTuple):
    tally: Tally
    read: int  # stored messages, from the newest back
    is_whole: bool
    examples: list[tuple[StoredMessage, Truth | None]]  # any that speak against it come first


def record(
    connection: Connection,
    hit: Mapping[int, list[Rule]],
    fresh: Iterable[int],
    seqs: Mapping[int, int],
) -> None:
    """`hit` and `seqs` are by row. A row that was not stored has no `seq`, and is only counted."""
    if not hit:
        return
    pairs = [(rule.number, row) for row in hit.keys() & fresh for rule in hit[row]]
    insert_rows(connection, rule_hits, [(rule, seqs[row]) for rule, row in pairs if row in seqs])
    add_counts(connection, rule_totals, list(Counter(rule for rule, _ in pairs).items()))


def tallies(db: Database, listed: Sequence[Rule], scope: Scope) -> list[Tally]:
    """Hits are since the rule was made or, if it reaches past the scope, in stored messages."""
    found = []
    with db.read() as connection:
        task = generations.newest(connection).task
        totals = {row.rule: row.hits for row in connection.execute(select(rule_totals))}
        for rule in listed:
            hits, truths = totals.get(rule.number, 0), {}
            if hits:
                stored = select(rule_hits.c.seq).where(
                    rule_hits.c.rule == rule.number,
                    rule_hits.c.seq == messages.c.seq,
                    within(messages, scope),
                )
                if scope is not None and rule.community is None:
                    hits = connection.scalar(select(func.count()).select_from(stored.subquery()))
                latest = stored.order_by(rule_hits.c.seq.desc()).limit(LATEST_HITS)
                truths = _truths(connection, among(messages.c.seq, connection.scalars(latest)))
            found.append(_tally(rule, hits, list(truths.values()), task))
    return found


def preview(
    db: Database, rule: Rule, scope: Scope, raid_letters: int, seconds: float = math.inf
) -> Preview:
    """As if it were the only rule. It stops after about that many seconds."""
    from streamer.decisions.rules.rulebook import RuleBook
    from streamer.text.folded import FoldedBatch

    book, deadline = RuleBook([rule._replace(expires_at=None)]), time.monotonic() + seconds
    scope = scope if rule.community is None else (rule.community,)
    columns = select(*messages.c["seq", "text", "traits", "community", "author"])
    seqs: list[int] = []
    with db.read() as connection:
        oldest, end = (
            connection.scalar(select(f(messages.c.seq))) or 0 for f in (func.min, func.max)
        )
        read = 0
        while end and end >= oldest and not (read and time.monotonic() > deadline):
            in_slice = messages.c.seq.between(end - _SLICE + 1, end), within(messages, scope)
            rows = connection.execute(
                columns.where(*in_slice).order_by(messages.c.seq.desc())
            ).all()
            batch = FoldedBatch([Document(r.text, r.traits or "", r.community) for r in rows])
            matched = book.match(batch, [row.author for row in rows], raid_letters)
            seqs += (rows[at].seq for at in sorted(matched))
            read, end = read + len(rows), end - _SLICE
        task = generations.newest(connection).task
        truths = _truths(connection, among(messages.c.seq, seqs))
        against = {seq for seq, truth in truths.items() if not _bears_out(rule, truth, task)}
        first = sorted(seqs, key=lambda seq: seq not in against)[:_CONSIDERED]
        by_seq = {m.seq: m for m in messages_where(connection, among(messages.c.seq, first))}
    # One message for each text, so that a raid does not hide the rest.
    by_text: dict[str, StoredMessage] = {}
    for seq in first:
        by_text.setdefault(by_seq[seq].text, by_seq[seq])
    examples = [(message, truths.get(message.seq)) for message in by_text.values()][:EXAMPLES]
    tally = _tally(rule, len(seqs), list(truths.values()), task)
    return Preview(tally, read, not end or end < oldest, examples)


def _truths(connection: Connection, which: ColumnElement[bool]) -> dict[int, Truth]:
    query = select(messages.c.seq, labels.c.truth).join_from(messages, labels, PERSONS_LABEL)
    rows = connection.execute(query.where(which))
    return {row.seq: truth for row in rows if (truth := unpack_truth(row.truth))}


def _tally(rule: Rule, hits: int, truths: list[Truth], task: Task) -> Tally:
    right = sum(_bears_out(rule, truth, task) for truth in truths)
    counts = dict(Counter(map(label_text, truths)).most_common())
    return Tally(hits, counts, right / len(truths) if truths and task.flags else None)


def _bears_out(rule: Rule, truth: Truth, task: Task) -> bool:
    return task.is_flagged(truth) != (rule.action == "allow")
