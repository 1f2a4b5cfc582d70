"""Cut the head of a mail, or of one of its parts, into headers."""

from streamer.compiled import kernel, kernel_part
from streamer.text.blanks import IS_BLANK

MAX_HEADER_LENGTH = 4000
_MAX_NAME_LENGTH = 99

Headers = dict[str, list[str]]

# Padding in these could hide what a person sees, or how to decode it.
_NEVER_CUT = {"subject", "content-type", "content-transfer-encoding", "content-disposition"}
_NEWLINE, _SPACE, _TAB, _COLON, _SLASH, _TILDE, _CAPITAL_A, _CAPITAL_Z = b"\n \t:/~AZ"


def read_headers(head: bytes) -> tuple[Headers, bytes]:
    """Headers as Latin-1, under lower-case names. Also returns the lines that are not headers."""
    lines, strays = bytearray(head + b"\n"), bytearray(len(head) + 1)
    size, strays_size = _cut(lines, strays)
    fields = iter(lines[:size].decode("latin-1").split("\n"))
    headers: Headers = {}
    for name, value in zip(fields, fields, strict=False):
        if len(value) > MAX_HEADER_LENGTH and name not in _NEVER_CUT:
            value = value[:MAX_HEADER_LENGTH]
        if name in headers:
            headers[name].append(value)
        else:
            headers[name] = [value]
    return headers, bytes(strays[:strays_size])


@kernel
def _cut(lines: bytearray, strays: bytearray) -> tuple[int, int]:
    """Leaves each name and each value on a line of its own, in place. Returns the two sizes."""
    at = size = strays_size = 0
    while at < len(lines):
        start = end = size
        while True:
            while lines[at] != _NEWLINE:
                lines[end] = lines[at]
                at, end = at + 1, end + 1
            at += 1
            if at == len(lines) or lines[at] not in (_SPACE, _TAB):
                break
            lines[at] = _SPACE  # The line goes on.
        lines[end] = _NEWLINE
        size = _cut_line(lines, start, end)
        for place in range(start, end + 1 if size == start < end else start):
            strays[strays_size] = lines[place]
            strays_size += 1
    return size, strays_size


@kernel_part
def _cut_line(lines: bytearray, start: int, end: int) -> int:
    """Returns the new end. If the line is no header, it is left as it is and that is `start`."""
    size = start
    while _SPACE < lines[size] <= _TILDE and lines[size] != _COLON:
        size += 1
    colon = size
    while colon < end and IS_BLANK[lines[colon]]:
        colon += 1
    if size == start or lines[colon] != _COLON or colon - start > _MAX_NAME_LENGTH:
        return start
    first = colon + 1
    if lines[first] == _SLASH and lines[first + 1] == _SLASH:  # a link
        return start
    for at in range(start, size):
        lines[at] |= 32 * (_CAPITAL_A <= lines[at] <= _CAPITAL_Z)
    while lines[first] in (_SPACE, _TAB):
        first += 1
    while end > first and lines[end - 1] in (_SPACE, _TAB):
        end -= 1
    lines[size] = _NEWLINE
    for at in range(first, end):
        size += 1
        lines[size] = lines[at]
    lines[size + 1] = _NEWLINE
    return size + 2
