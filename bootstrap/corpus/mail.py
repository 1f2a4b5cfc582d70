"""Telling mail from text, and splitting an mbox."""

import codecs
import re
from collections.abc import Iterator
from itertools import islice

# Not every program escapes "From " in a body, so a separator needs its date and a header after it.
_SEPARATOR = re.compile(rb"(?m)^From [^\n]{0,300}\d:\d\d[^\n]{0,100}\n(?=[!-9;-~]+:)")
# A file whose first separator has no date has none on the others. Those follow a blank line.
_UNDATED_SEPARATOR = re.compile(
    rb"(?:\A|(?<=\n\n)|(?<=\n\r\n))From \S{1,300}+ ?\r?\n(?=[!-9;-~]+:)"
)
_QUOTED_FROM = re.compile(rb"(?m)^>(>*From )")
_FIRST_FIELD = re.compile(rb"From \S|[!-9;-~]+:")
_USUAL_FIELD = re.compile(
    rb"(?im)^(?:from|to|subject|date|received|return-path|message-id|mime-version|content-type):"
)


def has_headers(raw: bytes, at_least: int = 2) -> bool:
    head = re.split(rb"\n\r?\n", _from_first_line(raw[:65536]), maxsplit=1)[0]
    return bool(_FIRST_FIELD.match(head)) and len(_USUAL_FIELD.findall(head)) >= at_least


def is_mbox(raw: bytes, at_least: int) -> bool:
    raw = _from_first_line(raw)
    separator = _separator(raw)
    if not separator.match(raw):
        return False
    return len(list(islice(separator.finditer(raw), at_least))) == at_least


def split_mbox(raw: bytes) -> Iterator[tuple[int, bytes]]:
    """Each message, with the number of the line that it starts on."""
    whole, raw = raw, _from_first_line(raw)
    separators = list(_separator(raw).finditer(raw))
    ends = [separator.start() for separator in separators[1:]] + [len(raw)]
    line = 1 + whole.count(b"\n", 0, len(whole) - len(raw))
    for separator, end in zip(separators, ends, strict=False):
        message = raw[separator.end() : end]
        yield line, _QUOTED_FROM.sub(rb"\1", re.sub(rb"(?<=\n)\r?\n\Z", b"", message))
        line += message.count(b"\n") + 1


def _separator(raw: bytes) -> re.Pattern[bytes]:
    return _SEPARATOR if _SEPARATOR.match(raw) else _UNDATED_SEPARATOR


def _from_first_line(raw: bytes) -> bytes:
    return raw.removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n")
