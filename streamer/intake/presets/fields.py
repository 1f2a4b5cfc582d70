"""What a preset makes of an event, and getters for which a value of the wrong type is absent."""

from typing import Any, NamedTuple

Event = dict[str, Any]


class Reading(NamedTuple):
    """An id may be a list of its parts. For the other two ids, see `Incoming`."""

    fields: dict[str, Any]  # by the name of the message's field
    verbatim: str = ""  # the main text as it came, if the preset converts it
    former_id: Any = None
    own_id: Any = None
    is_private: bool = False
    warning: str = ""  # for whoever runs Streamer


def mapping(value: object) -> Event:
    return value if type(value) is dict else {}


def mappings(value: object) -> list[Event]:
    """The objects in a list, or in a list of lists. A lone object counts as a list of one."""
    if type(value) is list:
        return [found for item in value for found in mappings(item)]
    return [value] if type(value) is dict else []


def string(value: object) -> str:
    """A number or a list of texts counts too: reading it is safer than missing it."""
    if type(value) is str:
        return value
    if type(value) is list:
        return "\n".join(filter(None, map(string, value)))
    return str(value) if type(value) in (int, float) else ""


def strings(value: object, *keys: str) -> list[str]:
    """The texts under these keys, in an object or in each of a list."""
    return [text for item in mappings(value) for key in keys if (text := string(item.get(key)))]


def is_other(kind: object, wanted: tuple[object, ...]) -> bool:
    """Whether an event names a kind that is not wanted. A malformed name hides no message."""
    return type(kind) is type(wanted[0]) and kind not in wanted
