"""`streamer rules ...`."""

import getpass
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import typer

from streamer.cli.options import FromFlags, Json, State, settings_with
from streamer.cli.output import answer, note, print_json, print_table, say
from streamer.errors import Unreadable, UsageError
from streamer.times import iso_time

if TYPE_CHECKING:
    from streamer.decisions.rules.rule import Rule
    from streamer.settings import PolicySettings
    from streamer.store.rules.editing import Editing
    from streamer.store.store import Store

app = typer.Typer(
    help="Phrases, patterns, domains and authors to allow, review or block.", no_args_is_help=True
)

Kind = Literal["phrase", "regex", "domain", "author"]
Action = Literal["allow", "review", "block"]
Name = Annotated[str | None, typer.Argument(help="The rule's name: see `rules list`.")]
Does = Annotated[Action | None, typer.Option(help="What it does.  [default: as before, or review]")]
Community = Annotated[str | None, typer.Option(help="Only in this community.")]
Expires = Annotated[str | None, typer.Option(help="In 30m, 2h or 7d, or at an ISO time.")]
Shadow = Annotated[bool, typer.Option("--shadow", help="Record its hits, and change no action.")]
ListKind = Annotated[Kind | None, typer.Option(help="What the list holds.")]


class _Session(NamedTuple):
    store: "Store"
    editing: "Editing"
    policy: "PolicySettings"


@contextmanager
def _session(state: State = None) -> Iterator[_Session]:
    """Rules need no model, so a store is made if there is none."""
    from streamer.store.rules.editing import Editing
    from streamer.store.store import NoStore, Store

    settings, user = settings_with(state), "unknown"
    with suppress(KeyError, OSError):  # A container's user may have no name.
        user = getpass.getuser()
    try:
        store = Store(settings, create=False)
    except NoStore:
        store = Store(settings)
        note(f"There was no store at {store.db.name}, so an empty one was made.")
    with store:
        try:
            # No token's name has a colon, so this cannot pass for someone who signed in.
            editing = Editing(store.db, f"cli:{user}")
            yield _Session(store, editing, store.policy() or settings.policy)
        except Unreadable as problem:
            raise UsageError(str(problem)) from None


@contextmanager
def _entries(
    phrase: Annotated[
        list[str] | None, typer.Option(help="Whole words, however disguised.")
    ] = None,
    regex: Annotated[list[str] | None, typer.Option(help="In RE2's syntax; any case.")] = None,
    domain: Annotated[list[str] | None, typer.Option(help="With its subdomains.")] = None,
    author: Annotated[list[str] | None, typer.Option(help="As messages give it.")] = None,
) -> Iterator[list[tuple[Kind, str]]]:
    given: dict[Kind, list[str] | None]
    given = {"phrase": phrase, "regex": regex, "domain": domain, "author": author}
    yield [(kind, entry) for kind, entries in given.items() for entry in entries or ()]


Session = Annotated[_Session, FromFlags(_session)]
Entries = Annotated[list[tuple[Kind, str]], FromFlags(_entries)]
_FLAGS = "--phrase, --regex, --domain or --author"


@app.command()
def add(
    entries: Entries,
    session: Session,
    action: Does = None,
    name: Annotated[
        str | None, typer.Option(help="A new name, or a list to add to.  [default: KIND:ENTRY]")
    ] = None,
    community: Community = None,
    expires: Expires = None,
    shadow: Shadow = False,
    as_json: Json = False,
) -> None:
    """Add a rule. Running workers follow it within a second."""
    from streamer.api.rules import expiry_time, written_rule

    if len(entries) > 1 and name is None:
        raise UsageError("give one entry, or several of one kind with a --name for them all")
    kind, values = _of_one_kind(entries)
    rule = written_rule(
        kind, values, action or "review", name, community, expiry_time(expires, time.time()), shadow
    )
    _report(*session.editing.add(rule, unstated=[] if action else ["action"]), as_json)


@app.command("import")
def import_list(
    session: Session,
    file: Annotated[Path, typer.Argument(help="One entry to a line; - is standard input.")],
    kind: Annotated[Kind, typer.Option(help="What the list holds.")],
    action: Does = None,
    name: Annotated[str | None, typer.Option(help="[default: the file's name]")] = None,
    community: Community = None,
    expires: Expires = None,
    shadow: Shadow = False,
    as_json: Json = False,
) -> None:
    """Make one rule of a plain list. A rule of that name gets these entries instead."""
    from streamer.api.rules import expiry_time, written_rule

    if name is None and str(file) == "-":
        raise UsageError("give the list a --name")
    ends, lines = expiry_time(expires, time.time()), _read_list(file, kind)
    rule = written_rule(kind, lines, action or "review", name or file.stem, community, ends, shadow)
    given = {"action": action, "expires_at": expires, "shadow": shadow}
    unstated = [field for field, value in given.items() if not value]
    _report(*session.editing.add(rule, True, unstated), as_json)


@app.command()
def change(
    session: Session,
    name: Annotated[str, typer.Argument(help="The rule's name: see `rules list`.")],
    action: Annotated[Action | None, typer.Option(help="Its new action.")] = None,
    shadow: Annotated[
        bool | None, typer.Option("--shadow/--live", help="Switch it off or on.")
    ] = None,
    expires: Annotated[str | None, typer.Option(help="As for `add`, or `never`.")] = None,
    community: Community = None,
    as_json: Json = False,
) -> None:
    """Change a rule's action, shadow or expiry. It keeps its hits."""
    from streamer.api.rules import expiry_time

    given = {"action": action, "shadow": shadow}
    changes: dict[str, object] = {key: value for key, value in given.items() if value is not None}
    if expires is not None:
        changes["expires_at"] = expiry_time(expires, time.time())
    if not changes:
        raise UsageError("say what to change, with --action, --shadow, --live or --expires")
    _report(*session.editing.change(name, community, **changes), as_json)


@app.command()
def remove(
    entries: Entries,
    session: Session,
    name: Name = None,
    community: Community = None,
    as_json: Json = False,
) -> None:
    """Remove a rule by its name, or one entry from the rules that have it."""
    from streamer.api.rules import written_rule

    if len(entries) + (name is not None) != 1:
        raise UsageError(f"give a rule's name, or one {_FLAGS}")
    if name is not None:
        names, what = [session.editing.remove(name, community).name], "Removed"
    else:
        ((kind, written),) = entries
        (entry,) = written_rule(kind, [written], "review").entries
        names = [rule.name for rule in session.editing.remove_entry(kind, entry, community)]
        what = f"Removed the {kind} from"
    answer(as_json, {"removed": names}, f"{what} {', '.join(names)}.")


@app.command("list")
def list_rules(
    session: Session,
    community: Annotated[str | None, typer.Option(help="Those that apply there.")] = None,
    as_json: Json = False,
) -> None:
    """Show the rules, with their hits and their precision."""
    from streamer.cli.rule_tables import show_rules
    from streamer.store.rules import hits, table

    scope = None if community is None else (community,)
    rules = [rule for rule in table.listed(session.store.db, scope) if not rule.is_approval]
    show_rules(rules, hits.tallies(session.store.db, rules, scope), as_json)


@app.command()
def history(
    session: Session,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="How many of the newest.")] = 50,
    as_json: Json = False,
) -> None:
    """Show who changed which rule, and how."""
    from streamer.store.rules import table

    changes = table.changes(session.store.db, None, limit)
    if as_json:
        return print_json({"changes": [c._asdict() | {"at": iso_time(c.at)} for c in changes]})
    rows = ((iso_time(change.at)[:19], *change[1:]) for change in changes)
    return print_table(["time (UTC)", "by", "rule", "community", "change"], rows)


@app.command()
def export(
    session: Session,
    name: Name = None,
    kind: ListKind = None,
    action: Annotated[Action | None, typer.Option(help="Only the rules that do this.")] = None,
    community: Community = None,
) -> None:
    """Print a rule's entries, or those of all rules of a kind, as a list that `import` reads."""
    from streamer.store.rules import table

    found = [
        rule
        for rule in table.listed(session.store.db, None)
        if rule.kind != "copies" and not (name is None and rule.is_expired(time.time()))
        and name in (None, rule.name) and kind in (None, rule.kind)
        and action in (None, rule.action) and community in (None, rule.community)
    ]  # fmt: skip
    if name is not None and not found:
        raise UsageError(f"no such rule is named {name!r}: see `streamer rules list`")
    for field in ("kind", "action"):
        if len({getattr(rule, field) for rule in found}) > 1:
            raise UsageError(f"a plain list has one {field}: give a rule's name, or --{field}")
    entries = dict.fromkeys(entry for rule in found for entry in rule.entries)
    sys.stdout.buffer.write("".join(f"{entry}\n" for entry in entries).encode())


@app.command("test")
def try_out(
    entries: Entries,
    session: Session,
    name: Name = None,
    file: Annotated[Path | None, typer.Option(help="A list, of this --kind.")] = None,
    kind: ListKind = None,
    action: Does = None,
    community: Community = None,
    as_json: Json = False,
) -> None:
    """Show what a rule would hit among the stored messages, and their labels. Changes nothing."""
    from streamer.api.rules import written_rule
    from streamer.cli.rule_tables import show_preview
    from streamer.store.rules import editing, hits, table

    if bool(entries) + (name is not None) + (file is not None) != 1 or bool(file) != bool(kind):
        raise UsageError(f"give a rule's name, a --file with its --kind, or a {_FLAGS}")
    if file and kind:
        rule = written_rule(kind, _read_list(file, kind), action or "review", "list", community)
    elif entries:
        rule = written_rule(*_of_one_kind(entries), action or "review", None, community)
    else:
        named = [rule for rule in table.listed(session.store.db, None) if rule.name == name]
        (rule,) = editing.chosen(named, f"is named {name!r}", community)
    scope = None if community is None else (community,)
    show_preview(hits.preview(session.store.db, rule, scope, session.policy.raid_letters), as_json)


def _of_one_kind(entries: list[tuple[Kind, str]]) -> tuple[Kind, list[str]]:
    if len({kind for kind, _ in entries}) != 1:
        raise UsageError(f"a rule is of one kind: give {_FLAGS}")
    return entries[0][0], [entry for _, entry in entries]


def _read_list(file: Path, kind: Kind) -> dict[int, str]:
    from streamer.api.rules import MAX_LIST_BYTES, list_lines

    with sys.stdin.buffer if str(file) == "-" else file.open("rb") as stream:
        return list_lines(stream.read(MAX_LIST_BYTES + 1), kind, file.suffix)


def _report(rule: "Rule", what: str, as_json: bool) -> None:
    if as_json:
        facts = {"name": rule.name, "community": rule.community, "entries": len(rule.entries)}
        return print_json(facts | {"change": what})
    return say(f"{rule.name}{f' in {rule.community}' if rule.community else ''}: {what}.")
