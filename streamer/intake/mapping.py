"""Finds a message's fields in a platform's own event, by a preset and by JMESPaths."""

import logging
import math
import time
from contextlib import suppress
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.functions import Functions
from jmespath.visitor import TreeInterpreter

from streamer.errors import Unreadable, UsageError
from streamer.events import MAX_ID_LENGTH, Content, as_name
from streamer.intake.decoding import key_parts
from streamer.intake.presets import PLATFORMS, debezium
from streamer.intake.presets.fields import Reading
from streamer.settings import InputSettings

log = logging.getLogger("streamer.intake")

KEY_FIELD = "_key"
_BODY_FIELDS = "text", "email", "email_base64"
_WARNING_SECONDS = 3600


class _Interpreter(TreeInterpreter):  # type: ignore[misc]
    """This and `_check_functions` use jmespath's internals, which tests/intake/ exercises.

    The public `search` builds an interpreter at every call, which costs about 20 µs a message.
    """

    def visit_or_expression(self, node: dict[str, Any], value: Any) -> Any:
        """Standard `body || caption` is null for an empty body, and so would lose the message."""
        first = self.visit(node["children"][0], value)
        if _is_true(first):
            return first
        second = self.visit(node["children"][1], value)
        return first if second is None and first == "" else second


class Path:
    def __init__(self, setting: str, expression: str) -> None:
        self._setting, self._interpreter = setting, _Interpreter()
        try:
            self._tree = jmespath.compile(expression).parsed
            _check_functions(self._tree)
        except JMESPathError as error:
            problem = str(error).splitlines()[0].rstrip(":")
            raise UsageError(
                f"{setting} is not a JMESPath: {problem}, in {expression!r}. "
                "Put a key that holds dots or dashes in double quotes"
            ) from None

    def find(self, event: dict[str, Any]) -> Any:
        try:
            return self._interpreter.visit(self._tree, event)
        except (TypeError, ValueError, OverflowError):
            # The library's own message would quote the value.
            raise Unreadable(
                f"{self._setting} met a missing value or one of the wrong type"
            ) from None


def _check_functions(node: dict[str, Any]) -> None:
    """The library checks a function's name and arity only when it is called, so call each now."""
    if node["type"] == "function_expression":
        with suppress(JMESPathTypeError):
            Functions().call_function(node["value"], [None] * len(node["children"]))
    for child in node["children"]:
        if isinstance(child, dict):  # a slice's children are numbers
            _check_functions(child)


class Mapping:
    def __init__(self, settings: InputSettings) -> None:
        self._platform = PLATFORMS[settings.preset] if settings.preset else None
        paths = {} if self._platform else {name: name for name in Content.model_fields}
        paths = dict((*paths.items(), *settings.paths.items()))
        self._community_is_channel = paths.get("community") == "channel"
        self._paths = {name: Path(f"input.paths.{name}", path) for name, path in paths.items()}
        self._only = None if settings.only is None else Path("input.only", settings.only)
        self._reads_private = settings.private_messages
        self._uses_key = KEY_FIELD in f"{settings.paths} {settings.only}"
        self._is_debezium = settings.preset == "debezium"
        self._next_warning = -math.inf

    def read(self, event: dict[str, Any], key: bytes | None) -> Reading | None:
        """None for an event that is not a message. The ids are strings, if they can be."""
        reading: Reading | None = Reading({})
        if self._platform:
            event = self._platform.unwrap(event)
            reading = self._platform.read(event, key)
        if reading is None or (reading.is_private and not self._reads_private):
            return None
        if self._uses_key and key:
            event = event | {KEY_FIELD: _text_of_key(key)}
        if self._only and not _is_true(self._only.find(event)):
            return None
        fields = reading.fields
        for name, path in self._paths.items():
            fields[name] = path.find(event)
        if self._community_is_channel:
            fields["community"] = fields["channel"]
        if self._is_debezium and self._is_row_without_text(event, fields):
            return None
        if isinstance(fields["id"], list):
            fields["id"] = composite_id(fields["id"])
        if isinstance(fields["text"], list):
            texts = [text for text in fields["text"] if isinstance(text, str)]
            fields["text"] = "\n".join(filter(None, texts)) if texts else None
        if reading.warning and not fields["text"]:
            self._warn(reading.warning, time.monotonic())
        return self._with_other_ids(reading) if reading.former_id or reading.own_id else reading

    def _is_row_without_text(self, event: dict[str, Any], fields: dict[str, Any]) -> bool:
        finders = [self._paths[name].find for name in _BODY_FIELDS if name in self._paths]
        return debezium.has_nothing_to_judge(event, list(map(fields.get, _BODY_FIELDS)), finders)

    def _with_other_ids(self, reading: Reading) -> Reading:
        """An id that a path gives is the only one."""
        if "id" in self._paths:
            return reading._replace(former_id=None, own_id=None)
        return reading._replace(
            former_id=_optional_id(reading.former_id), own_id=_optional_id(reading.own_id)
        )

    def _warn(self, warning: str, now: float) -> None:
        if now >= self._next_warning:
            self._next_warning = now + _WARNING_SECONDS
            log.warning(warning)


def composite_id(parts: list[Any]) -> str:
    try:
        return ":".join(map(as_name, parts))
    except ValueError:
        raise Unreadable("id: a part of it is missing, or no string or whole number") from None


def _optional_id(parts: list[Any] | None) -> str | None:
    with suppress(Unreadable):
        if parts and len(joined := composite_id(parts)) <= MAX_ID_LENGTH:
            return joined
    return None


def _text_of_key(key: bytes) -> str | None:
    try:
        return composite_id(key_parts(key))
    except Unreadable:
        return None


def _is_true(value: Any) -> bool:
    """Truth as JMESPath defines it: zero is true."""
    return not (value is None or value is False or value in ("", [], {}))
