"""Structured headers: their comments, quoted strings and parameters.

The standard library's old parser knows no comments, and its new one raises on real headers and
recurses on nested comments.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote

from streamer.text.mail_charsets import decode

_IN_QUOTES = r'(?:[^"\\]++|\\.?)*+'
_UP_TO_COMMENT = re.compile(rf'(?:[^"(]++|"{_IN_QUOTES}"?)*+')
_IN_COMMENT = re.compile(r"\\.|\(++|\)")
# Clients accept a missing semicolon, and spaces in a value with no quotes. So such a value ends at
# a semicolon or at the next `name=`.
_BARE_VALUE = r"[^\s;]*+(?:\s++(?![^\s;=]++\s*+=)[^\s;]++)*+"
_PARAMETER = re.compile(
    rf'([^\s;=",]++)(?:\s*+(=)\s*+(?:"({_IN_QUOTES})"?|({_BARE_VALUE})))?|"{_IN_QUOTES}"?', re.ASCII
)
_ESCAPED = re.compile(r"\\(.)")
_SECTION_NAME = re.compile(r"([^*]++)(?=\*)(?:\*([0-9]{1,9}))?(\*?)")
_IDENTIFIER = re.compile(rf'(?:[^"<]++|"{_IN_QUOTES}")*+(<(?:[^">]++|"{_IN_QUOTES}"|")*+>)')
_SPACE_OR_QUOTED = re.compile(rf'("{_IN_QUOTES}"?)|[ \t]++')


class Field(NamedTuple):
    """`value` is in lower case, as are the parameters' names. All are bytes, held as Latin-1."""

    value: str
    parameters: dict[str, str]


def parse_field(header: str) -> Field:
    """A header such as `text/plain; charset="utf-8" (comment)`. Of repeated parameters the first
    counts, and one in the form of RFC 2231 beats a plain one."""
    header = without_comments(header)
    value = header.partition(";")[0].strip(" \t\"'").lower()
    parameters: dict[str, str] = {}
    if "=" not in header:
        return Field(value, parameters)
    sections: dict[str, dict[int, tuple[str, bool]]] = {}
    for found in _PARAMETER.finditer(header):
        name, equals, quoted, bare = found.groups()
        if not equals:
            continue
        text = bare if quoted is None else _ESCAPED.sub(r"\1", quoted) if "\\" in quoted else quoted
        if section := _SECTION_NAME.fullmatch(name := name.lower()):
            numbered = sections.setdefault(section[1], {})
            numbered.setdefault(int(section[2] or 0), (text, bool(section[3])))
        else:
            parameters.setdefault(name, text)
    for name, numbered in sections.items():
        parameters[name] = _joined(numbered[number] for number in sorted(numbered))
    return Field(value, parameters)


def _joined(sections: Iterable[tuple[str, bool]]) -> str:
    """Each section is a text and whether it is encoded. The result is UTF-8 if the first names a
    charset. A character may be cut between sections, so they are joined before that is applied."""
    charset, pieces = "", []
    for at, (text, is_encoded) in enumerate(sections):
        if is_encoded and not at and text.count("'") >= 2:
            charset, _language, text = text.split("'", 2)
        pieces.append(unquote(text, "latin-1") if is_encoded else text)
    whole = "".join(pieces)
    if not charset:
        return whole
    return decode(whole.encode("latin-1"), charset[:40]).encode(errors="replace").decode("latin-1")


def bare_message_id(header: str) -> str:
    """The first `<...>` with no comments or folding, or all but comments if there is none."""
    header = without_comments(header).strip(" \t")
    if '"' not in header and " " not in header and header.find(">") == len(header) - 1:
        return header[max(header.find("<"), 0) :]
    found = _IDENTIFIER.match(header)
    return _SPACE_OR_QUOTED.sub(r"\1", found[1]) if found else header


def without_comments(header: str) -> str:
    """Comments nest. One that is never closed is kept, since it may hold the parameters."""
    if "(" not in header:
        return header
    kept, at = [], 0
    while plain := _UP_TO_COMMENT.match(header, at):
        kept.append(plain[0])
        if not (at := _end_of_comment(header, plain.end())):
            kept.append(header[plain.end() :])
            break
    return "".join(kept)


def _end_of_comment(header: str, start: int) -> int:
    """0 if it has none."""
    depth = 0
    for mark in _IN_COMMENT.finditer(header, start):
        if mark[0][0] == "(":
            depth += len(mark[0])
        elif mark[0] == ")" and not (depth := depth - 1):
            return mark.end()
    return 0
