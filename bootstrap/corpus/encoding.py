"""From bytes to lines of text."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from streamer.errors import Unreadable

# What spreadsheets and editors save. Given every code page, chardet picks rare ones by chance.
_ENCODINGS = ["utf-16", "utf-32", "cp1252", "cp1251", "cp932", "cp949", "gb18030"]
_UTF16_AND_32_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_SAMPLE_LINES = 5000
_NOT_TEXT = (
    "it is not text in a usual encoding, nor mail, xlsx or Parquet. Unpack an archive, and save an "
    "old or locked Office file as xlsx or CSV. If it is text, give --encoding, such as cp1250"
)


@dataclass(frozen=True)
class Text:
    """Decoded line by line, since one emoji would make the whole string four bytes a character."""

    raw: bytes
    encoding: str

    def __iter__(self) -> Iterator[str]:
        for line in io.TextIOWrapper(io.BytesIO(self.raw), self.encoding, "replace", newline=""):
            # Files joined with `cat` have a byte-order mark at the start of each part.
            yield line.removeprefix("\ufeff")

    def first_damaged_line(self) -> int | None:
        try:
            self.raw.decode(self.encoding)
        except UnicodeDecodeError as damage:
            return self.raw[: damage.start].decode(self.encoding, "replace").count("\n") + 1
        return None


def decode(raw: bytes, encoding: str | None) -> Text:
    if not raw or raw.isspace():
        raise Unreadable("it is empty")
    text = Text(raw, encoding or _detect(raw))
    try:
        start = "".join(islice(text, 100))[:1024]
    except (LookupError, UnicodeError) as problem:
        raise Unreadable(
            f"it cannot be read with --encoding {text.encoding!r}: {problem}"
        ) from None
    if "\0\0" in start or start.count("\0") > len(start) / 10:
        raise Unreadable(_NOT_TEXT)
    return text


def _detect(raw: bytes) -> str:
    if raw.startswith(_UTF16_AND_32_MARKS):
        sample = raw[:4]  # only the mark, or chardet would reject a file with one damaged character
    else:
        # chardet looks only at the start, and lines of ASCII would tell it nothing.
        lines = (line for line in io.BytesIO(raw) if not line.isascii())
        sample = b"".join(islice(lines, _SAMPLE_LINES))
        if raw.startswith(codecs.BOM_UTF8) or _is_mostly_utf8(sample):
            return "utf-8"
    import chardet  # slow to import, and most files are UTF-8

    found = chardet.detect(
        sample, include_encodings=_ENCODINGS, compat_names=False, no_match_encoding=None
    )
    if not found["encoding"]:
        raise Unreadable(_NOT_TEXT)
    return found["encoding"]


def _is_mostly_utf8(sample: bytes) -> bool:
    """chardet takes UTF-8 with one damaged byte for a code page, which would garble every row.

    Other encodings, read as UTF-8, give about one valid character to three damaged ones.
    """
    valid = sample.decode(errors="ignore")
    damaged = len(sample.decode(errors="replace")) - len(valid)
    return 2 * (len(valid) - len(valid.encode("ascii", "ignore"))) >= damaged
