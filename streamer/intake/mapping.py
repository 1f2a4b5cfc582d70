"""Finds a message's fields in a platform's own event, by JMESPath."""

from contextlib import suppress
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.functions import Functions
from jmespath.visitor import TreeInterpreter

from streamer.errors import Unreadable, UsageError
from streamer.events import Content, as_name
from streamer.intake.decoding import key_parts
from streamer.intake.presets import PLATFORMS, UNCHANGED_TEXT
from streamer.settings import InputSettings

KEY_FIELD = "_key"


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
        platform = PLATFORMS[settings.preset] if settings.preset else None
        paths = platform.paths if platform else {name: name for name in Content.model_fields}
        paths = dict((*paths.items(), *settings.paths.items()))
        if paths["community"] == "channel":
            paths["community"] = paths["channel"]
        self._paths = {name: Path(f"input.paths.{name}", path) for name, path in paths.items()}
        self._inside = Path("input.preset", platform.inside) if platform else None
        self._conditions = [Path("input.preset", platform.only)] if platform else []
        if platform and platform.private and not settings.private_messages:
            self._conditions.append(Path("input.preset", f"!({platform.private})"))
        if settings.only is not None:
            self._conditions.append(Path("input.only", settings.only))
        self._uses_key = KEY_FIELD in f"{settings.paths} {settings.only}"
        self._is_debezium = settings.preset == "debezium"

    def fields(self, event: dict[str, Any], key: bytes | None) -> dict[str, Any] | None:
        """None for an event that is not a message."""
        if self._inside and isinstance(inner := self._inside.find(event), dict):
            event = event | inner
        if self._uses_key and key:
            event = event | {KEY_FIELD: _text_of_key(key)}
        if not all(_is_true(condition.find(event)) for condition in self._conditions):
            return None
        fields = {name: path.find(event) for name, path in self._paths.items()}
        if self._is_debezium and fields["text"] == UNCHANGED_TEXT:
            return None
        if isinstance(fields["id"], list):
            fields["id"] = composite_id(fields["id"])
        if isinstance(fields["text"], list):
            texts = [text for text in fields["text"] if isinstance(text, str)]
            fields["text"] = "\n".join(filter(None, texts)) if texts else None
        return fields


def composite_id(parts: list[Any]) -> str:
    try:
        return ":".join(map(as_name, parts))
    except ValueError:
        raise Unreadable("id: a part of it is missing, or no string or whole number") from None


def _text_of_key(key: bytes) -> str | None:
    try:
        return composite_id(key_parts(key))
    except Unreadable:
        return None


def _is_true(value: Any) -> bool:
    """Truth as JMESPath defines it: zero is true."""
    return not (value is None or value is False or value in ("", [], {}))
