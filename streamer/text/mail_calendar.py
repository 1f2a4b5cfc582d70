"""What a person sees of a calendar invitation (RFC 5545)."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from streamer.text.mail_fields import parse_field

MEDIA_TYPES = frozenset({"text/calendar", "application/ics", "text/x-calendar", "text/ics"})
EXTENSIONS = (".ics", ".ical", ".icalendar")

_TEXTS = (
    "summary|description|location|comment|contact|categories|resources|url|conference|attach"
    "|name|x-wr-calname|x-wr-caldesc|x-alt-desc|styled-description"
)
_FOLD = re.compile(rb"\r?\n[ \t]")
_PROPERTY = re.compile(
    rf'^(?:({_TEXTS})|organizer|attendee)(;(?:[^":\n]++|"[^"\n]*+"|")*+)?:(.*)',
    re.IGNORECASE | re.MULTILINE,
)
_ESCAPE = re.compile(r"\\([\\;,:nN\"])")


class Shown(NamedTuple):
    text: str
    is_html: bool = False


def unfolded(content: bytes) -> bytes:
    """Before the charset is applied, since a fold may cut a character in two."""
    return _FOLD.sub(b"", content)


def shown_fields(calendar: str) -> Iterator[Shown]:
    """Times, ids and recurrence rules are left out, as a mail's own date is."""
    for found in _PROPERTY.finditer(calendar):
        is_text, written, value = found.groups("")
        # `parse_field` takes bytes, and to it a bracket starts a comment.
        as_bytes = written.replace("(", " ").replace(")", " ").encode(errors="replace")
        parameters = parse_field(as_bytes.decode("latin-1")).parameters
        if not is_text:
            yield Shown(parameters.get("cn", "").encode("latin-1").decode(errors="replace"))
        elif is_text.lower() != "attach" or "encoding" not in parameters:  # else a file's bytes
            text = _ESCAPE.sub(lambda escape: "\n" if escape[1] in "nN" else escape[1], value)
            yield Shown(text, parameters.get("fmttype", "").lower() == "text/html")
