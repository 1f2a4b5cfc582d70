"""From bytes to lines of text."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import filterfalse, islice

from streamer.errors import Unreadable, UsageError

BYTE_ORDER_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)

# What spreadsheets and editors save. Among all the code pages, rare ones win by chance.
_ENCODINGS = ["utf-16", "utf-32", "cp1252", "cp1251", "cp932", "cp949", "gb18030"]
_SAMPLE_LINES = 5000


@dataclass(frozen=True)
class Text:
    """Decoded line by line, since one emoji would make the whole string four bytes a character."""

    raw: bytes
    encoding: str

    def __iter__(self) -> Iterator[str]:
        for line in self._lines("replace"):
            # Files joined with `cat` have a byte-order mark at the start of each part.
            yield line.removeprefix("\ufeff")

    def first_damaged_line(self) -> int | None:
        lines = zip(self._lines("replace"), self._lines("backslashreplace"), strict=True)
        return next((number for number, (a, b) in enumerate(lines, 1) if a != b), None)

    def _lines(self, errors: str) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self.raw), self.encoding, errors, newline="")


def decode(raw: bytes, encoding: str | None) -> Text:
    text = Text(raw, encoding or _detect(raw))
    try:
        next(iter(text), None)
    except LookupError:
        raise UsageError(f"--encoding {encoding!r} is no encoding of text; try cp1250") from None
    except UnicodeError as problem:
        raise Unreadable(
            f"it cannot be read as {text.encoding} ({problem}); check --encoding"
        ) from None
    return text


def _detect(raw: bytes) -> str:
    sample = raw
    if not raw.startswith(BYTE_ORDER_MARKS):
        if _is_utf8(raw):
            return "utf-8"
        sample = b"".join(islice(_telling_lines(raw), _SAMPLE_LINES))
    # It is slow to import, and most files are UTF-8.
    import chardet

    found = chardet.detect(
        sample, include_encodings=_ENCODINGS, compat_names=False, no_match_encoding=None
    )
    if not found["encoding"]:
        raise Unreadable("it is not text in a usual encoding; name its own with --encoding")
    return found["encoding"]


def _telling_lines(raw: bytes) -> Iterator[bytes]:
    """A line of ASCII says nothing of the encoding, and a file may open with any number."""
    return filterfalse(bytes.isascii, io.BytesIO(raw))


def _is_utf8(raw: bytes) -> bool:
    """Damaged or not: a detector rules UTF-8 out at the first bad byte.

    Other encodings, read as UTF-8, give about one sound character to three damaged ones.
    """
    sound = damaged = 0
    for line in _telling_lines(raw):
        kept = line.decode(errors="ignore")
        sound += len(kept) - len(kept.encode("ascii", "ignore"))
        damaged += len(line.decode(errors="replace")) - len(kept)
    return 2 * sound >= damaged or raw.startswith(codecs.BOM_UTF8)
