"""Rules as people write them: on the command line, in a list, or on the page."""

import csv
import re
from collections.abc import Mapping, Sequence
from typing import cast, get_args

import webencodings

from streamer.decisions.rules.rule import WRITTEN_KINDS, Rule, WrittenKind, clean_entry
from streamer.errors import Unreadable
from streamer.events import as_optional_name, epoch_seconds, seconds_in
from streamer.store.rules.editing import clean_name, default_name
from streamer.task import Action

MAX_LIST_BYTES = 50_000_000
_DELIMITERS = {".csv": ",", ".tsv": "\t"}
# In a hosts file: the address before a domain, or a whole line that names the machine itself.
_HOSTS_LINE = re.compile(r"^(?:\d+(?:\.\d+){3}|\w*::\S*)\s+(?:[\w-]+$|localhost\S*$|0\.0\.0\.0$)?")
_PROBLEMS_SHOWN, _LONGEST_SECONDS = 5, 100 * 365 * 86400


def written_rule(
    kind: str,
    entries: Sequence[str] | Mapping[int, str],
    action: str,
    name: str | None = None,
    community: str | None = None,
    expires_at: float | None = None,
    shadow: bool = False,
) -> Rule:
    """`entries` may be by line number. With no name, a rule is named after its first entry."""
    if kind not in WRITTEN_KINDS or action not in get_args(Action):
        raise Unreadable(f"a rule is a {' or '.join(WRITTEN_KINDS)}, to allow, review or block")
    cleaned: dict[str, None] = {}
    problems = []
    lines = entries.items() if isinstance(entries, Mapping) else ((0, entry) for entry in entries)
    for number, entry in lines:
        try:
            cleaned[clean_entry(kind, entry)] = None
        except Unreadable as problem:
            where = f"line {number}: " if number else ""
            problems.append(f"{where}the {kind} {entry[:60]!r} cannot be used: {problem}")
    if len(problems) > _PROBLEMS_SHOWN:
        problems[_PROBLEMS_SHOWN:] = [f"and {len(problems) - _PROBLEMS_SHOWN:,} more"]
    if problems or not cleaned:
        raise Unreadable("\n".join(problems) or f"there is no {kind} in it")
    name = default_name(kind, next(iter(cleaned))) if name is None else clean_name(name)
    community = as_optional_name(community and community.strip())
    return Rule(name, kind, tuple(cleaned), cast(Action, action), community, expires_at, shadow)


def list_lines(content: bytes, kind: WrittenKind, suffix: str) -> dict[int, str]:
    """A plain list's entries, by line number. `# ` starts a comment line, since a phrase may be a
    hashtag. In a list of domains, any `#` starts a comment."""
    if len(content) > MAX_LIST_BYTES:
        raise Unreadable(f"a list may have up to {MAX_LIST_BYTES // 10**6} MB")
    try:
        text, _ = webencodings.decode(content, "utf-8", "strict")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise Unreadable(f"line {line} is not UTF-8: save the list as UTF-8") from None
    if "\0" in text:
        raise Unreadable("this is not a list in plain text: save it as UTF-8, one entry to a line")
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    if delimiter := _DELIMITERS.get(suffix.lower()):
        lines = [_only_cell(line, delimiter, number) for number, line in enumerate(lines, 1)]
    if kind == "domain":
        lines = [_HOSTS_LINE.sub("", line.partition("#")[0].strip()) for line in lines]
    return {
        number: line.strip()
        for number, line in enumerate(lines, 1)
        if line.strip() and line.split()[0].strip("#")
    }


def _only_cell(line: str, delimiter: str, number: int) -> str:
    try:
        cells = [cell for cell in next(csv.reader([line], delimiter=delimiter)) if cell.strip()]
    except csv.Error as error:
        raise Unreadable(f"line {number}: {error}") from None
    if len(cells) > 1:
        raise Unreadable(
            f"line {number} has several columns: save only the entries, with no header"
        )
    return "".join(cells)


def expiry_time(written: str | None, now: float) -> float | None:
    if not written or written.strip().lower() in ("", "never"):
        return None
    span = seconds_in(written)
    at = epoch_seconds(written) if span is None else now + span
    if at is None or not now < at < now + _LONGEST_SECONDS:
        raise Unreadable("an expiry is a span such as 30m, 2h or 7d, a later ISO time, or `never`")
    return at
