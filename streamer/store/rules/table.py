"""Reading and changing rules. Every change is logged, and the log's length tells workers of it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, Table, func, select

from streamer.decisions.rules.rule import Rule
from streamer.events import Scope, canonical
from streamer.store.bulk import among
from streamer.store.database import Database
from streamer.store.schema import rule_changes, rule_hits, rule_totals, rules, within

_VERSION = select(func.coalesce(func.max(rule_changes.c.number), 0))
_RULES = select(*rules.c[Rule._fields]).order_by(rules.c.number)


class RuleChange(NamedTuple):
    at: float
    changed_by: str
    rule: str
    community: str | None
    what: str


def version(db: Database) -> int:
    return int(db.values(_VERSION)[0])


def read(connection: Connection, *conditions: ColumnElement[bool]) -> list[Rule]:
    return list(map(_rule, connection.execute(_RULES.where(*conditions))))


def every(db: Database) -> list[Rule]:
    with db.read() as connection:
        return read(connection)


def listed(db: Database, scope: Scope) -> list[Rule]:
    """Those that apply in any of these communities."""
    with db.read() as connection:
        return read(connection, _applies(rules, scope))


def changes(db: Database, scope: Scope, limit: int) -> list[RuleChange]:
    """From the newest back."""
    query = select(*rule_changes.c[RuleChange._fields]).order_by(rule_changes.c.number.desc())
    query = query.where(_applies(rule_changes, scope)).limit(limit)
    return list(map(RuleChange._make, db.rows(query)))


class RuleWriter:
    """One person's changes, within one transaction."""

    def __init__(self, connection: Connection, by: str, now: float) -> None:
        self._connection, self._by, self._now = connection, by, now

    def named(self, name: str, scope: Scope) -> list[Rule]:
        return read(self._connection, rules.c.name == name, _applies(rules, scope))

    def of_kind(self, kind: str) -> list[Rule]:
        return read(self._connection, rules.c.kind == kind)

    def save(self, rule: Rule, what: str) -> Rule:
        """A rule that has a number takes the place of the stored one, and keeps its hits."""
        change = self._log(rule, what)
        saved = rule._replace(
            number=rule.number or change, changed_by=self._by, changed_at=self._now
        )
        values = saved._asdict() | {"entries": "\n".join(rule.entries)}
        if rule.number:
            self._connection.execute(rules.update().where(rules.c.number == rule.number), values)
        else:
            self._connection.execute(rules.insert(), values)
        return saved

    def remove(self, removed: Sequence[Rule], what: str) -> None:
        for rule in removed:
            self._log(rule, what)
        self.drop(removed)

    def drop(self, spent: Sequence[Rule]) -> None:
        """With no entry in the log, and so only for rules that no worker follows any more."""
        numbers = [rule.number for rule in spent]
        self._connection.execute(rules.delete().where(among(rules.c.number, numbers)))
        for table in (rule_hits, rule_totals):
            self._connection.execute(table.delete().where(among(table.c.rule, numbers)))

    def _log(self, rule: Rule, what: str) -> int:
        number: int = self._connection.execute(_VERSION).scalar_one() + 1
        change = RuleChange(self._now, self._by, rule.name, rule.community, what)
        self._connection.execute(rule_changes.insert(), change._asdict() | {"number": number})
        return number


def naming(connection: Connection, author: str) -> list[Rule]:
    name = canonical(author)
    return [rule for rule in read(connection, rules.c.kind == "author") if name in rule.entries]


def changes_naming(connection: Connection, author: str) -> list[RuleChange]:
    about, quoted = _mentions(canonical(author))
    query = select(*rule_changes.c[RuleChange._fields]).where(about | quoted)
    return list(map(RuleChange._make, connection.execute(query.order_by(rule_changes.c.number))))


def erase_author(connection: Connection, author: str) -> int:
    """Take the name out of the log of changes. A rule is someone's decision to keep an author out,
    or to let them in, so it stays: returns how many name this one."""
    about, quoted = _mentions(name := canonical(author))
    connection.execute(rule_changes.update().where(about).values(rule="author:(erased)"))
    unnamed = func.replace(rule_changes.c.what, f"“{name}”", "(erased)")
    connection.execute(rule_changes.update().where(quoted).values(what=unnamed))
    return len(naming(connection, author))


def _mentions(name: str) -> tuple[ColumnElement[bool], ColumnElement[bool]]:
    """Match the changes to a rule that is named after an author, and those that quote the name."""
    quoted = rule_changes.c.what.contains(f"“{name}”", autoescape=True)
    return rule_changes.c.rule == f"author:{name}", quoted


def _applies(table: Table, scope: Scope) -> ColumnElement[bool]:
    return within(table, scope) | table.c.community.is_(None)


def _rule(row: Row[Any]) -> Rule:
    return Rule._make(row)._replace(entries=tuple(row.entries.split("\n")))
