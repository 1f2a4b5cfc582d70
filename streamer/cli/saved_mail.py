"""Saved mails and mboxes, as `streamer score` takes them."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from streamer.errors import Unreadable
from streamer.text.mail_charsets import from_utf16

_MAIL_NAME = re.compile(r"(?:.*\.(?:eml|mbox|mbx)|mbox)(?:\.gz)?", re.IGNORECASE | re.DOTALL)
# No line of JSON starts like this.
_HEADER_LINE = re.compile(rb"From |[A-Za-z][\w.-]*+[ \t]*+:")
_BLANK = "\ufeff \t\r\n".encode()
_HEAD_BYTES = 1000


def has_mail_name(file: Path) -> bool:
    return bool(_MAIL_NAME.fullmatch(file.name))


def sniffed(chunks: Iterator[bytes]) -> tuple[bytes | None, Iterator[bytes]]:
    """All the input if it is mail, and otherwise None and the chunks again. With JSON this waits
    for no more than the first line, so that a pipe still gets its answers."""
    head = b""
    for chunk in chunks:
        head += chunk
        if b"\n" in head.lstrip(_BLANK) or len(head) > _HEAD_BYTES:
            break
    if not _HEADER_LINE.match(head.lstrip(_BLANK)):
        return None, chain([head], chunks)
    from bootstrap.corpus.mail import has_headers

    raw = b"".join([head, *chunks])
    return raw if has_headers(raw, at_least=1) else None, iter([raw])


def mails_in(raw: bytes, name: str) -> Iterator[tuple[str, bytes]]:
    """Each mail with where it is. A saved `.eml` may start like an mbox, and quote another mail."""
    from bootstrap.corpus.mail import is_mbox, split_mbox

    if not raw.strip(_BLANK):
        raise Unreadable("it is empty")
    box = from_utf16(raw)
    if name.lower().removesuffix(".gz").endswith(".eml") or not is_mbox(box, at_least=1):
        yield name, raw
    else:
        yield from ((f"{name}:{line}", mail) for line, mail in split_mbox(box))
