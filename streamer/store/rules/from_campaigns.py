"""Rules that a decision on a campaign makes for its copies. They bear its moderator and time."""

from collections.abc import Sequence

from sqlalchemy import Connection

from streamer.decisions.rules.rule import Rule
from streamer.store.database import Database
from streamer.store.rules.table import RuleWriter


def add(db: Database, rules: Sequence[Rule], moderator: str, decided_at: float) -> None:
    with db.write() as connection:
        writer = RuleWriter(connection, moderator, decided_at)
        stored, names = writer.of_kind("copies"), {(rule.name, rule.community) for rule in rules}
        writer.remove([old for old in stored if (old.name, old.community) in names], "replaced it")
        writer.drop([old for old in stored if old.is_expired(decided_at)])
        for rule in rules:
            writer.save(rule, "approved a campaign" if rule.is_approval else "rejected a campaign")


def take_back(connection: Connection, moderator: str, decided_at: float, now: float) -> None:
    writer = RuleWriter(connection, moderator, now)
    made = [
        r
        for r in writer.of_kind("copies")
        if (r.changed_by, r.changed_at) == (moderator, decided_at)
    ]
    writer.remove(made, "undid the decision on a campaign")
