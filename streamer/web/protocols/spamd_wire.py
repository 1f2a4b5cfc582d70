"""spamd's requests and responses, as bytes."""

import re
import zlib
from enum import IntEnum
from io import BufferedIOBase
from typing import NamedTuple

from streamer.errors import Unreadable

_FIRST_LINE = re.compile(rb"([A-Z_]{1,20}) SPAMC/(\d{1,3})\.(\d{1,3})\s*")
_MOST_HEADERS, _LONGEST_LINE = 100, 2000


class Status(IntEnum):
    """From sysexits.h."""

    EX_OK = 0
    EX_DATAERR = 65
    EX_TEMPFAIL = 75
    EX_PROTOCOL = 76
    EX_NOPERM = 77


class BadRequest(Exception):
    """It is not spamd's protocol: say why, and hang up."""


class Request(NamedTuple):
    command: str
    version: tuple[int, int]
    headers: dict[str, str]  # by lower-case name
    mail: bytes


def read_request(stream: BufferedIOBase, limit: int) -> Request | None:
    """None if the client had nothing to ask, like a health check that only connects."""
    if not (line := stream.readline(_LONGEST_LINE)):
        return None
    if not (first := _FIRST_LINE.fullmatch(line)):
        raise BadRequest("the first line must be like CHECK SPAMC/1.5")
    command, version = first[1].decode(), (int(first[2]), int(first[3]))
    if command == "SKIP":
        return None
    if command == "PING":
        # From 1.5 on, an empty line follows.
        return Request(command, version, _headers(stream) if version >= (1, 5) else {}, b"")
    headers = _headers(stream)
    return Request(command, version, headers, _mail(stream, headers, limit))


def _headers(stream: BufferedIOBase) -> dict[str, str]:
    headers: dict[str, str] = {}
    for _ in range(_MOST_HEADERS):
        if not (line := stream.readline(_LONGEST_LINE).decode(errors="replace").strip()):
            return headers
        name, colon, value = line.partition(":")
        if not colon:
            raise BadRequest("a header has no colon")
        headers[name.strip().lower()] = value.strip()
    raise BadRequest(f"a request has at most {_MOST_HEADERS} headers")


def _mail(stream: BufferedIOBase, headers: dict[str, str], limit: int) -> bytes:
    too_large = Unreadable(f"the mail is over {limit:,} bytes (input.max_record_bytes)")
    stated = headers.get("content-length")
    if stated is not None and not re.fullmatch("[0-9]{1,18}", stated):
        raise BadRequest("Content-length must be a number")
    if stated and int(stated) > limit:
        raise too_large
    mail = stream.read(int(stated) if stated else limit + 1)
    if stated and len(mail) < int(stated):
        raise BadRequest("the mail is shorter than its Content-length")
    if "compress" in headers:
        mail = _inflated(mail, limit + 1)
    if len(mail) > limit:
        raise too_large
    return mail


def _inflated(packed: bytes, most: int) -> bytes:
    inflater = zlib.decompressobj()
    try:
        mail = inflater.decompress(packed, most)
    except zlib.error:
        raise BadRequest("the mail is not compressed with zlib") from None
    if len(mail) < most and not inflater.eof:
        raise BadRequest("the compressed mail is cut short")
    return mail


def response(request: Request, headers: dict[str, str], body: bytes | None = None) -> bytes:
    """Exim speaks 1.2, and understands no header but `Spam`."""
    if body is not None and request.version >= (1, 3):
        headers = headers | {"Content-length": str(len(body))}
    lines = ["SPAMD/1.1 0 EX_OK", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode() + (body or b"")


def refusal(status: Status, reason: str) -> bytes:
    return f"SPAMD/1.1 {status.value} {status.name}: {' '.join(reason.split())}\r\n".encode()
