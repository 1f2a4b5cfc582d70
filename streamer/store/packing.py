"""Values as JSON bytes, for columns and records."""

from orjson import OPT_APPEND_NEWLINE, dumps


def pack(value: object, option: int = 0) -> bytes:
    # orjson's result holds on to a 4 kB buffer. Slicing off a newline makes a compact copy.
    return dumps(value, None, option | OPT_APPEND_NEWLINE)[:-1]
