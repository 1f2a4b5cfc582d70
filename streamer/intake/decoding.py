"""A record's value and key as Python values."""

import json
import re
from typing import Any

import orjson

from streamer.errors import Unreadable

MAX_JSON_DEPTH = 100

# A schema registry's serialisers write a zero byte and a four-byte schema id before the value.
_FRAME_BYTES = 5
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[][{}]', re.DOTALL)
_NESTING = {b"[": 1, b"{": 1, b"]": -1, b"}": -1}
_EXACT = json.JSONDecoder(strict=False)


def quick_object(value: bytes) -> dict[str, Any] | None:
    """The fast path for plain JSON. It turns integers past 64 bits into floats. If it returns
    None, call `exact_object`, which reads more forms and says what is wrong."""
    if len(value) > 2 * MAX_JSON_DEPTH:
        _check_depth(value)
    try:
        event = orjson.loads(value)
    except orjson.JSONDecodeError:
        return None
    return event if type(event) is dict else None


def exact_object(value: bytes) -> dict[str, Any]:
    if value.startswith(b"\0"):
        value = value[_FRAME_BYTES:]
        if not value.lstrip().startswith(b"{"):
            raise Unreadable(
                "the value has a schema registry's frame but is not JSON: it is likely Avro or "
                "Protobuf, so have the producer write JSON or JSON Schema"
            )
    event = _parse(value)
    if not isinstance(event, dict):
        raise Unreadable("the value is JSON but not an object; send one object in each record")
    return event


def key_parts(key: bytes) -> list[Any]:
    """The key as text, or the values of a JSON key, such as Kafka Connect writes."""
    if key.startswith(b"\0") and key[_FRAME_BYTES : _FRAME_BYTES + 1] in (b"{", b'"'):
        key = key[_FRAME_BYTES:]
    try:
        text = key.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise Unreadable("the id must come from the record's key, which is binary, not text")
    if not text.startswith(("{", '"')):
        return [text]
    try:
        parsed = _parse(key)
    except Unreadable:
        return [text]
    if isinstance(parsed, dict) and parsed.keys() == {"schema", "payload"}:
        parsed = parsed["payload"]
    return list(parsed.values()) if isinstance(parsed, dict) else [parsed]


def _parse(value: bytes) -> Any:
    _check_depth(value)
    try:
        return _EXACT.decode(value.decode("utf-8-sig", "surrogatepass"))
    except UnicodeDecodeError as error:
        raise Unreadable(
            f"the value is not UTF-8 JSON (bad byte at {error.start}); "
            "other encodings, Avro and Protobuf cannot be read"
        ) from None
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" at")
        raise Unreadable(f"the value is not JSON: {problem} at character {error.pos}") from None
    except ValueError:
        raise Unreadable("the value holds a number with thousands of digits") from None


def _check_depth(value: bytes) -> None:
    if value.count(b"[") + value.count(b"{") <= MAX_JSON_DEPTH:
        return
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(value):
        depth += _NESTING.get(token[0], 0)
        if depth > MAX_JSON_DEPTH:
            raise Unreadable(f"the JSON nests deeper than the limit of {MAX_JSON_DEPTH}")
