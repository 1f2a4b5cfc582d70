"""From KEY=VALUE, as people type it, to the settings to try."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import ValidationError

from streamer.errors import UsageError
from streamer.events import Scope
from streamer.settings import ModelSettings, PolicySettings, describe
from streamer.store.settings_history import Change

_MEASURABLE = (
    "a replay can measure the model.* keys in docs/settings.md, policy.block_threshold, and "
    "policy.communities.NAME.threshold or .block_threshold"
)
_COMMUNITY_KEY = re.compile(r"policy\.communities\.(.+)\.(threshold|block_threshold)", re.DOTALL)
# A name in quotes, or else up to the next comma or bracket.
_WORD = r"""\s*("(?:[^"\\]|\\.)*"|'[^']*'|[^,:={}\[\]]+)\s*"""


class Setup(NamedTuple):
    model: ModelSettings
    policy: PolicySettings


def proposed_setup(current: Setup, assignments: Sequence[str]) -> Setup:
    model: dict[str, Any] = {}
    policy = current.policy.model_dump()
    for key, text in _pairs(assignments):
        section, _, name = key.partition(".")
        if section == "model" and name in ModelSettings.model_fields:
            model[name] = _value(key, text, getattr(current.model, name))
        elif key.startswith("model.class_weights."):
            weights = model.setdefault("class_weights", dict(current.model.class_weights))
            weights[name.partition(".")[2]] = text
        elif key == "policy.block_threshold":
            policy[name] = _value(key, text)
        elif found := _COMMUNITY_KEY.fullmatch(key):
            policy["communities"].setdefault(_unquoted(found[1]), {})[found[2]] = _value(key, text)
        else:
            raise UsageError(f"cannot backtest {key}: {_MEASURABLE}")
    try:
        whole = ModelSettings(**current.model.model_dump() | model)
        given = ModelSettings.model_construct(**whole.model_dump(include=set(model)))
        return Setup(given.over(current.model), PolicySettings(**policy))
    except ValidationError as error:
        raise UsageError(f"bad setting: {describe(error)}") from None


def differences(current: Setup, proposed: Setup) -> dict[str, Change]:
    before, after = _by_key(current), _by_key(proposed)
    pairs = {key: Change(before.get(key), value) for key, value in after.items()}
    return {key: pair for key, pair in pairs.items() if pair.before != pair.after}


def communities_concerned(keys: Sequence[str]) -> Scope:
    """None, unless each of the keys is some community's own."""
    names = [found[1] for key in keys if (found := _COMMUNITY_KEY.fullmatch(key))]
    return tuple(dict.fromkeys(names)) if len(names) == len(keys) else None


def as_toml(changes: dict[str, Change]) -> list[str]:
    """Lines for streamer.toml, under their sections' headings."""
    sections: dict[str, list[str]] = {}
    for key, change in changes.items():
        section, _, name = key.rpartition(".")
        if found := _COMMUNITY_KEY.fullmatch(key):
            section = f"policy.communities.{_toml(found[1])}"
        sections.setdefault(section, [f"[{section}]"]).append(_line(name, change.after))
    return [line for lines in sections.values() for line in lines]


def _line(name: str, value: Any) -> str:
    """A comment, where TOML has no way to say it."""
    if value is not None:
        return f"{name} = {_toml(value)}"
    if name == "pretrained":
        return f'{name} = "none"'
    if name == "stemming":
        return f"# remove {name}, and `streamer model revert` to an entry without it"
    return f"# remove {name}"


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(name)} = {_toml(v)}" for name, v in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def _by_key(setup: Setup) -> dict[str, Any]:
    values = {f"model.{key}": value for key, value in setup.model}
    values["policy.block_threshold"] = setup.policy.block_threshold
    for name, own in setup.policy.communities.items():
        values |= {f"policy.communities.{name}.{key}": value for key, value in own}
    return {k: v for k, v in values.items() if not k.endswith((".shadow", ".actions"))}


def _pairs(assignments: Sequence[str]) -> list[tuple[str, str]]:
    pairs: dict[str, str] = {}
    for assignment in assignments:
        key, equals, text = map(str.strip, assignment.partition("="))
        if not equals:
            raise UsageError(
                f"{key!r} is not KEY=VALUE, such as model.learning_rate=0.3. Quote a value that "
                "has spaces"
            )
        if key in pairs:
            raise UsageError(f"{key} is given twice: a backtest tries one value")
        pairs[key] = text
    return list(pairs.items())


def _value(key: str, text: str, like: object = None) -> Any:
    """Numbers and flags stay text, which the settings convert as they do a variable's."""
    if isinstance(like, tuple):
        return [word for (word,) in _items(key, text.strip("[]"), _WORD, "a,b")]
    if isinstance(like, dict):
        return dict(_items(key, text.strip("{}"), f"{_WORD}[:=]{_WORD}", "a=2,b=3"))
    return None if text.lower() in ("", "none", "null") else _unquoted(text)


def _items(key: str, text: str, item: str, example: str) -> list[Any]:
    items, pattern, at = [], re.compile(f"{item}(?:,|$)"), 0
    while text[at:].strip():
        if not (found := pattern.match(text, at)):
            raise UsageError(f"cannot read the value of {key}: write it as {example}, or as JSON")
        items.append([_unquoted(word.strip()) for word in found.groups()])
        at = found.end()
    return items


def _unquoted(word: str) -> str:
    if len(word) < 2 or word[0] != word[-1] or word[0] not in "\"'":
        return word
    try:
        return str(json.loads(word))
    except ValueError:
        return word[1:-1]
