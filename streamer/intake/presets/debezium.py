"""Debezium's change events, in their envelope or flattened to the row."""

import base64
from collections.abc import Callable, Sequence
from typing import Any

from streamer.errors import Unreadable
from streamer.intake.decoding import exact_object, key_parts
from streamer.intake.presets.fields import Event, Reading, is_other, mapping, string

Finder = Callable[[Event], Any]

_WRITES = "c", "u", "r"
_TEXT_COLUMNS = "text", "body", "content", "message"
# What stands for a long PostgreSQL value that an update left as it was, in a text column and in
# each spelling of a binary one.
_UNAVAILABLE = b"__debezium_unavailable_value"
_PLACEHOLDERS = _UNAVAILABLE.decode(), base64.b64encode(_UNAVAILABLE).decode(), _UNAVAILABLE.hex()
# Set by `unwrap` where the row may lack its text and still be what the settings expect.
_MAY_LACK_TEXT = "_may_lack_text"


def unwrap(event: Event) -> Event:
    """Whatever the event's form, `op` is then its operation and `after` its row."""
    inner = mapping(event.get("payload"))
    # A flattened row may have a column called `payload`.
    is_wrapped = inner and ("op" in inner or event.keys() <= {"schema", "payload"})
    change = inner if is_wrapped else event
    found: Event = {}
    if "__op" in change or not (mapping(change.get("after")) or _has_operation(change)):
        is_deleted = change.get("__deleted") in (True, "true")
        operation = "d" if is_deleted else change.get("__op")
        # With neither mark, it may as well be a heartbeat or a change of schema.
        is_marked = "__op" in change or "__deleted" in change
        found = {"op": operation, "after": change, _MAY_LACK_TEXT: not is_marked}
    elif type(change.get("after")) is str:
        found = {"after": _document(change["after"])}
    elif change.get("op") == "u" and (update := mapping(change.get("updateDescription"))):
        # MongoDB sends only the changed fields, unless it is asked for whole documents.
        changed = _document(string(update.get("updatedFields")) or "{}")
        found = {"after": change.get("after") or changed, _MAY_LACK_TEXT: True}
    if change is event:
        return event | found
    return event | {"payload": change | found} | change | found


def read(event: Event, key: bytes | None) -> Reading | None:
    if is_other(event.get("op"), _WRITES):
        return None
    row, source = _columns(event), mapping(event.get("source"))
    fields = {
        "id": _id(event, row, key),
        "text": _text(row),
        "author": _first(row, "author", "author_id", "user_id"),
        "channel": _first(row, "channel", "channel_id"),
        "community": _first(row, "community", "community_id"),
        "timestamp": source.get("ts_ms") or _first(event, "__source_ts_ms", "ts_ms", "__ts_ms"),
    }
    return Reading(fields)


def has_nothing_to_judge(event: Event, found: list[Any], paths: Sequence[Finder]) -> bool:
    """Whether what was found as the text is NULL, or was left out of an update.

    A column that is not there at all is a mistake in the settings, and so makes a dead letter.
    """
    row, parts = mapping(event.get("after")), _flat(found)
    if not parts:
        return bool(event.get(_MAY_LACK_TEXT)) or _is_null(event, paths)
    if event.get("op") in ("c", "r"):  # Nothing is left out of these, so someone typed it.
        return all(part in _PLACEHOLDERS for part in parts)
    # A path may have joined the column to another.
    unavailable = [value for value in _flat([parts, *row.values()]) if value in _PLACEHOLDERS]
    return any(value in string(part) for value in set(unavailable) for part in parts)


def _is_null(event: Event, paths: Sequence[Finder]) -> bool:
    """A path gives null for a missing column too, so ask again with each NULL filled in."""
    row = mapping(event.get("after"))
    nulls = {name: "" for name, value in row.items() if value is None}
    filled = nulls | {"after": row | nulls}
    probe = event | filled | {"payload": mapping(event.get("payload")) | filled}
    return bool(_flat([path(probe) for path in paths] if paths else _text(_columns(probe))))


def _has_operation(change: Event) -> bool:
    return change.get("op") in (*_WRITES, "d", "t", "m")


def _columns(event: Event) -> Event:
    """By their names in lower case too: Oracle and Db2 write capitals."""
    row = mapping(event.get("after"))
    return {name.lower(): value for name, value in row.items()} | row


def _text(row: Event) -> Any:
    found = [row[name] for name in _TEXT_COLUMNS if row.get(name) is not None]
    usable = (value for value in found if type(value) not in (dict, bool))
    return next(usable, found[0] if found else None)


def _id(event: Event, row: Event, key: bytes | None) -> Any:
    """None leaves it to the key."""
    source = mapping(event.get("source"))
    if source.get("connector") == "mongodb" or "updateDescription" in event:
        found = _first(row, "_id", "id")
        if found is None and key:
            found = _id_in_key(key)
        return list(found.values()) if type(found) is dict else found
    if (found := mapping(event.get("after")).get("id")) is not None:
        return found
    # A JSON key names the primary key, of which `ID` may be only a part.
    return None if key and key.startswith((b"{", b"\0")) else _first(row, "id", "_id")


def _id_in_key(key: bytes) -> Any:
    """MongoDB's connector writes it as JSON within a JSON string."""
    try:
        return _document(f'{{"id": {key_parts(key)[0]}}}')["id"]
    except (Unreadable, IndexError):
        return None


def _document(text: str) -> Event:
    try:
        return mapping(_simplified(exact_object(text.encode(errors="surrogatepass"))))
    except Unreadable as problem:
        raise Unreadable(f"the changed document cannot be read: {problem}") from None


def _simplified(value: Any) -> Any:
    """Without the wrappers of MongoDB's extended JSON, such as `{"$oid": ...}`."""
    if type(value) is list:
        return list(map(_simplified, value))
    if type(value) is not dict:
        return value
    if (name := next(iter(value), "")).startswith("$") and name != "$ref":
        inner = value.get("$binary", value[name])
        return _simplified(mapping(inner).get("base64", inner))
    return {name: _simplified(inner) for name, inner in value.items()}


def _first(row: Event, *names: str) -> Any:
    for name in names:
        if (value := row.get(name)) not in (None, ""):
            return value
    return None


def _flat(value: Any) -> list[Any]:
    if type(value) is list:
        return [part for item in value for part in _flat(item)]
    return [] if value is None else [value]
