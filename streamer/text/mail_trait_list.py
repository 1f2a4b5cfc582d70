"""Write out a mail's traits: those of hosts and of the route, and each trait only once.

Most of a mail's traits are hosts and the domains above them. As a string each, they would cost
more than all the rest of its headers. So traits are kept as bytes, each followed by a space.
"""

from collections.abc import Iterable

import numpy as np

from streamer.compiled import Ints, kernel, kernel_part
from streamer.text.blanks import IS_BLANK

MAX_TRAITS = 1000
_SLOTS = 2048  # a power of two, and twice MAX_TRAITS at least
# The most that is read of a Received header.
_HOP_LENGTH, _HOP_WORDS, _TOKENS_IN_A_WORD, _HOP_TRAITS = 300, 20, 3, 40
_NAME_LENGTH, _HOST_LENGTH, _DOMAINS_ABOVE = 30, 100, 3

# One of these stands between a kind and a host that is yet to be written out.
_NAMED, _NUMERIC = b"\t\v"
_SPACE, _NEWLINE, _DOT, _SEMICOLON, _I, _D, _P = b" \n.;idp"
_RECEIVED = tuple(b"received:")
_LETTER, _DIGIT, _PERIOD, _DASH = 1, 2, 4, 8
_KINDS = np.array(
    [
        c.isalpha() * _LETTER | c.isdigit() * _DIGIT | (c == b".") * _PERIOD | (c in b"-_") * _DASH
        for c in (bytes([byte]) for byte in range(256))
    ],
    np.uint8,
)


def host_traits(kind: str, host: str) -> str:
    """Stands, until `listed`, for a host and the domains above it, or an IP address's networks."""
    host = "".join(host.split()).strip(".") or "none"
    return f"{kind}:\v{host}" if host.replace(".", "").isdigit() else f"{kind}:\t{host}"


def route_traits(hops: Iterable[str]) -> str:
    """The names and hosts in some Received headers."""
    lines = bytearray("\n".join([*hops, ""]), "latin-1")
    out = bytearray(10 * len(lines))  # At worst, the 6 bytes of "a...b," become 51.
    return out[: _route(lines, out, np.zeros(_SLOTS, np.int64))].decode()


def listed(traits: list[str]) -> str:
    """The first MAX_TRAITS distinct ones. Each of `traits` may be several, with spaces between."""
    text = bytearray(" ".join([*traits, ""]), "utf-8")
    out = bytearray((1 + _DOMAINS_ABOVE) * len(text))
    return out[: _list(text, out, np.zeros(_SLOTS, np.int64))].decode().rstrip(" ")


@kernel
def _list(text: bytearray, out: bytearray, slots: Ints) -> int:
    at = size = trait = 0
    while at < len(text):
        byte, at = text[at], at + 1
        if byte in (_NAMED, _NUMERIC):
            start = at
            while text[at] != _SPACE:
                at += 1
            size = _host(text, start, at, byte == _NUMERIC, out, trait, size)
        else:
            out[size] = byte
            size += 1
            trait = size if byte == _SPACE else trait
    return _distinct(out, 0, size, MAX_TRAITS, slots)


@kernel
def _route(lines: bytearray, out: bytearray, slots: Ints) -> int:
    at = size = 0
    while at < len(lines):
        # The date follows the semicolon, and the queue id differs in every mail.
        end, hop, words, tokens = at, size, 0, 0
        while lines[end] != _NEWLINE and lines[end] != _SEMICOLON and end - at < _HOP_LENGTH:
            is_id = lines[end] == _SPACE and lines[end + 1] == _I and lines[end + 2] == _D
            if is_id and lines[end + 3] == _SPACE:
                break
            end += 1
        is_in_word = False
        while at < end and words < _HOP_WORDS:
            start, at = at, at + 1
            if IS_BLANK[lines[start]]:
                words, tokens, is_in_word = words + is_in_word, 0, False
                continue
            is_in_word = True
            if _KINDS[lines[start]] & (_LETTER | _DIGIT) and tokens < _TOKENS_IN_A_WORD:
                while at < end and _KINDS[lines[at]]:
                    at += 1
                size, tokens = _token(lines, start, at, out, size), tokens + 1
        size = _distinct(out, hop, size, _HOP_TRAITS, slots)
        while lines[at] != _NEWLINE:
            at += 1
        at += 1
    return size


@kernel_part
def _token(text: bytearray, start: int, end: int, out: bytearray, trait: int) -> int:
    """Writes the traits of a name or a host at `trait`, and returns their end."""
    kinds = dots = 0
    for at in range(start, end):
        kind = _KINDS[text[at]]
        kinds, dots = kinds | kind, dots + (kind == _PERIOD)
        text[at] |= 32 * (kind == _LETTER)
    if kinds != _LETTER and dots != 3 and not (dots and _KINDS[text[end - 1]] == _LETTER):
        return trait
    size = trait
    for byte in _RECEIVED:
        out[size] = byte
        size += 1
    if kinds == _LETTER:
        size = _copy(text, start, min(end, start + _NAME_LENGTH), out, size)
    else:
        start, kinds = max(start, end - _HOST_LENGTH), 0
        while text[start] == _DOT:
            start += 1
        while text[end - 1] == _DOT:
            end -= 1
        for at in range(start, end):
            kinds |= _KINDS[text[at]]
        size = _host(text, start, end, kinds == _DIGIT | _PERIOD, out, trait, size)
    out[size] = _SPACE
    return size + 1


@kernel_part
def _host(
    text: bytearray, start: int, end: int, is_numeric: bool, out: bytearray, trait: int, size: int
) -> int:
    """`out[trait:size]` is the kind. Returns the end of the last trait, before its space."""
    kind_end, dots = size, 0
    for at in range(start + 1, end):
        if text[at] == _DOT:
            dots, is_numeric = dots + 1, is_numeric and text[at - 1] != _DOT
    if is_address := is_numeric and dots == 3:
        out[size], out[size + 1] = _I, _P
        size += 2
    else:
        size = _copy(text, start, end, out, size)
    dot, step = (start, 1) if is_address else (end, -1)
    for _ in range(min(dots, _DOMAINS_ABOVE)):
        dot += step
        while text[dot] != _DOT:
            dot += step
        out[size] = _SPACE
        size = _copy(out, trait, kind_end, out, size + 1)
        first, last = (start, dot + 1) if is_address else (dot + 1, end)
        size = _copy(text, first, last, out, size)
    return size


@kernel_part
def _distinct(out: bytearray, start: int, end: int, limit: int, slots: Ints) -> int:
    """Keeps the first `limit` distinct traits, in place, and returns their end. `slots` is a hash
    table of where they start, plus one. Entries from before `start` count as empty."""
    at = size = start
    while at < end and limit:
        trait, digest = size, 0
        while out[at] != _SPACE:
            out[size], digest = out[at], digest * 33 + out[at]
            at, size = at + 1, size + 1
        at += 1
        if size == trait:
            continue
        out[size] = _SPACE
        slot = (digest ^ digest >> 11) & (_SLOTS - 1)
        while slots[slot] > start:
            other, same = slots[slot] - 1, 0
            while trait + same <= size and out[trait + same] == out[other + same]:
                same += 1
            if trait + same > size:
                break
            slot = (slot + 1) & (_SLOTS - 1)
        if slots[slot] > start:
            size = trait
        else:
            slots[slot], size, limit = trait + 1, size + 1, limit - 1
    return size


@kernel_part
def _copy(text: bytearray, start: int, end: int, out: bytearray, size: int) -> int:
    for at in range(end - start):
        out[size + at] = text[start + at]
    return size + end - start
