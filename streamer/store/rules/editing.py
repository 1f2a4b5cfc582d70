"""Add, change and remove the rules that people write."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from streamer.decisions.rules.regexes import check_together
from streamer.decisions.rules.rule import Rule, WrittenKind
from streamer.errors import Forbidden, Unreadable
from streamer.events import Scope, in_scope
from streamer.store.database import Database
from streamer.store.rules.table import RuleWriter

MAX_NAME = 100
_QUOTED_ENTRIES = 3
_SETTINGS = "action", "shadow", "expires_at"


def default_name(kind: WrittenKind, entry: str) -> str:
    return f"{kind}:{entry}"


def clean_name(written: str) -> str:
    if not re.fullmatch(rf"\w[\w .-]{{0,{MAX_NAME - 1}}}", name := written.strip()):
        raise Unreadable(
            f"a rule's name starts with a letter or digit, and has up to {MAX_NAME} of them, "
            "spaces and . _ -"
        )
    return name


class Editing:
    """Raises `Unreadable` for a change that cannot be made, and then changes nothing."""

    def __init__(self, db: Database, by: str, scope: Scope = None) -> None:
        self._db, self._by, self._scope = db, by, scope

    def add(
        self, rule: Rule, replace: bool = False, unstated: Sequence[str] = ()
    ) -> tuple[Rule, str]:
        """If a rule has this name, the entries join its own, or with `replace` take their place.
        It keeps its own values for the `unstated` fields, but not an expiry that has passed.
        Returns the rule as it is stored, and what was done."""
        self._check_scope(rule)
        with self._writer() as writer:
            named = writer.named(rule.name, self._scope)
            old = next((r for r in named if r.community == rule.community), None)
            if old is None:
                what = f"added {_entries(rule.entries)}, to {_settings(rule)}"
                return self._save(writer, rule, what), what
            if old.kind != rule.kind:
                raise Unreadable(f"{rule.name} is a rule of another kind: choose another name")
            kept = {*unstated} - {"expires_at"} if old.is_expired(time.time()) else unstated
            rule = rule._replace(**{name: getattr(old, name) for name in kept})
            if not (replace or set(old.entries) <= set(rule.entries)):
                if (old.action, old.shadow) != (rule.action, rule.shadow):
                    raise Unreadable(
                        f"{rule.name} is a rule to {_settings(old)}, and all its entries share "
                        "that: ask for the same, or choose another name"
                    )
                rule = old._replace(entries=tuple(dict.fromkeys(old.entries + rule.entries)))
            return self._replace(writer, old, rule._replace(number=old.number))

    def change(self, name: str, community: str | None, **settings: Any) -> tuple[Rule, str]:
        with self._writer() as writer:
            old = self._one(writer, name, community)
            if old.kind == "copies" and "action" in settings:
                raise Unreadable("a campaign's rule keeps its action: remove it instead")
            return self._replace(writer, old, old._replace(**settings))

    def remove(self, name: str, community: str | None) -> Rule:
        with self._writer() as writer:
            rule = self._one(writer, name, community)
            writer.remove([rule], f"removed it, with {_entries(rule.entries, rule.kind)}")
            return rule

    def remove_entry(self, kind: WrittenKind, entry: str, community: str | None) -> list[Rule]:
        """From every rule that has it in that community. Returns those rules."""
        with self._writer() as writer:
            having = [rule for rule in writer.of_kind(kind) if entry in rule.entries]
            for rule in (found := chosen(having, f"has the {kind} {entry!r}", community)):
                self._check_scope(rule)
                if rest := tuple(other for other in rule.entries if other != entry):
                    self._replace(writer, rule, rule._replace(entries=rest))
                else:
                    writer.remove([rule], f"removed it, with {_entries(rule.entries)}")
            return found

    @contextmanager
    def _writer(self) -> Iterator[RuleWriter]:
        with self._db.write() as connection:
            yield RuleWriter(connection, self._by, time.time())

    def _one(self, writer: RuleWriter, name: str, community: str | None) -> Rule:
        (rule,) = chosen(writer.named(name, self._scope), f"is named {name!r}", community)
        self._check_scope(rule)
        return rule

    def _check_scope(self, rule: Rule) -> None:
        if not in_scope(rule.community, self._scope):
            raise Forbidden

    def _replace(self, writer: RuleWriter, old: Rule, new: Rule) -> tuple[Rule, str]:
        before, after, done = set(old.entries), set(new.entries), []
        if added := [entry for entry in new.entries if entry not in before]:
            done.append(f"added {_entries(added)}")
        if dropped := [entry for entry in old.entries if entry not in after]:
            done.append(f"removed {_entries(dropped)}")
        if any(getattr(old, name) != getattr(new, name) for name in _SETTINGS):
            done.append(f"set it to {_settings(new)}")
        what = "; ".join(done)
        return (self._save(writer, new, what), what) if done else (old, "nothing has changed")

    def _save(self, writer: RuleWriter, rule: Rule, what: str) -> Rule:
        saved = writer.save(rule, what)
        if rule.kind == "regex":
            check_together([entry for each in writer.of_kind("regex") for entry in each.entries])
        return saved


def chosen(rules: Sequence[Rule], described: str, community: str | None) -> list[Rule]:
    """Those of that community. It need not be named if only one has any."""
    if own := [rule for rule in rules if rule.community == community]:
        return own
    places = sorted({rule.community or "" for rule in rules})
    if community is None and len(places) == 1:
        return list(rules)
    if community is None and places:
        raise Unreadable(f"say which community's rule you mean: {', '.join(places[:10])}")
    where = "" if community is None else f" in {community}"
    raise Unreadable(f"no rule{where} {described}")


def _entries(entries: Sequence[str], kind: str = "") -> str:
    if len(entries) > _QUOTED_ENTRIES or kind == "copies":
        return f"{len(entries):,} {'entry' if len(entries) == 1 else 'entries'}"
    return ", ".join(f"“{entry}”" for entry in entries)


def _settings(rule: Rule) -> str:
    ends = rule.expires_at and datetime.fromtimestamp(rule.expires_at, UTC)
    until = f" until {ends:%Y-%m-%d %H:%M} UTC" if ends else ""
    return f"{rule.action}{' in shadow' * rule.shadow}{until}"
