"""Split an email into its MIME parts, tolerating as much damage as a mail client does.

A spammer can use anything that a client shows and the filter cannot read, which is why no library
does this job here. fast-mail-parser refuses broken base64, and drops 8-bit bytes in
quoted-printable and bodies with a missing boundary. The standard library's parser raises on real
headers, and has no limits on depth or parts.
"""

import binascii
import re
from collections.abc import Iterator
from email.errors import HeaderParseError
from email.header import decode_header
from encodings.aliases import aliases
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import webencodings

from streamer.errors import Unreadable

MAX_DEPTH = 30
MAX_PARTS = 1000
MAX_HEADER_LENGTH = 4000

Headers = dict[str, list[str]]

# A closed list, since Python also has codecs, such as punycode, that take quadratic time.
_PYTHON_CODECS = aliases | {codec: codec for codec in aliases.values()}
_IS_HEADER_NAME = re.compile(r"[!-9;-~]+").fullmatch
_ENCODED_WORDS = re.compile(r"(?:=\?[^?\s]+\?[bBqQ]\?[^?]*\?=(?:\s+(?==\?))?)+")
_MEDIA_TYPE = re.compile(r"""["']?([\w.+-]{1,30}/[\w.+-]{1,80})""", re.ASCII)
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]{1,40})""", re.ASCII | re.IGNORECASE)
_BOUNDARY = re.compile(r'boundary\s*=\s*(?:"([^"]+)"|([^\s;"]+))', re.IGNORECASE)
_BASE64_RUN = re.compile(rb"([^=]*)(=*)")
_UPPER_CASE = bytes(range(ord("A"), ord("Z") + 1))
_NOT_BASE64 = bytes(b for b in range(256) if not (bytes([b]).isalnum() or b in b"+/="))


class Part(NamedTuple):
    headers: Headers
    media_type: str
    body: bytes
    children: list["Part"]

    def header(self, name: str) -> str:
        values = self.headers.get(name)
        return values[0] if values else ""

    @property
    def charset(self) -> str:
        found = _CHARSET.search(self.header("content-type"))
        if not found and self.media_type == "text/html":
            found = _CHARSET.search(self.body[:1024].decode("latin-1"))
        return found[1].lower() if found else ""

    @property
    def transfer_encoding(self) -> str:
        return self.header("content-transfer-encoding").strip('"; ').lower()

    def walk(self) -> Iterator["Part"]:
        yield self
        for child in self.children:
            yield from child.walk()


class MimeReader:
    """Reads one email, and notes in `faults` what was broken in it."""

    def __init__(self) -> None:
        self.faults: list[str] = []

    def parse(self, raw: bytes) -> Part:
        raw = raw.removeprefix(b"\xef\xbb\xbf").lstrip()
        if b"\r" in raw:
            raw = raw.replace(b"\r\n" if b"\n" in raw else b"\r", b"\n")
        if raw.startswith(b"From ") and not raw.startswith(b"From :"):
            raw = raw.partition(b"\n")[2]
        # A loop, since recursion would hold a copy of the body at every depth.
        roots: list[Part] = []
        waiting = [(raw, 0, "text/plain", roots)]
        count = 1
        while waiting:
            raw, depth, default_type, siblings = waiting.pop()
            if depth > MAX_DEPTH:
                raise Unreadable(f"the email's MIME parts nest past the limit of {MAX_DEPTH}")
            part, sections = self._part(raw, default_type)
            siblings.append(part)
            if (count := count + len(sections)) > MAX_PARTS:
                raise Unreadable(f"the email has more MIME parts than the limit of {MAX_PARTS}")
            inner = "message/rfc822" if part.media_type == "multipart/digest" else "text/plain"
            waiting += [(section, depth + 1, inner, part.children) for section in sections[::-1]]
        return roots[0]

    def text(self, part: Part) -> str:
        return self._decode(self._content(part), part.charset)

    def words(self, value: str, charset: str = "") -> str:
        """A header's value with its 8-bit bytes and its encoded words decoded."""
        if not value.isascii():
            value = self._decode(value.encode("latin-1"), charset)
        return _ENCODED_WORDS.sub(self._decode_words, value) if "=?" in value else value

    def _decode_words(self, words: re.Match[str]) -> str:
        try:
            runs = decode_header(words[0])
        except (HeaderParseError, UnicodeError):
            self.faults.append("encoded-word")
            return words[0]
        return "".join(
            run if isinstance(run, str) else self._decode(run, (charset or "").partition("*")[0])
            for run, charset in runs
        )

    def _part(self, raw: bytes, default_type: str) -> tuple[Part, list[bytes]]:
        """A part without its children, and their bytes."""
        headers, body = self._split(raw)
        content_type = headers["content-type"][0] if "content-type" in headers else ""
        declared = _MEDIA_TYPE.match(content_type)
        part = Part(headers, declared[1].lower() if declared else default_type, body, [])
        if part.media_type in ("message/rfc822", "message/global"):
            return part._replace(body=b""), [self._content(part).replace(b"\r\n", b"\n")]
        if not part.media_type.startswith("multipart/"):
            return part, []
        if sections := list(islice(_sections(body, content_type), MAX_PARTS)):
            return part._replace(body=b""), sections
        self.faults.append("boundary")
        return part._replace(media_type="text/html" if b"</" in body else "text/plain"), []

    def _split(self, raw: bytes) -> tuple[Headers, bytes]:
        """Headers as Latin-1, under lower-case names. Any other line is moved to the body."""
        if raw.startswith(b"\n"):
            return {}, raw[1:]
        head, _, body = raw.partition(b"\n\n")
        unfolded = head.decode("latin-1").replace("\n\t", " ").replace("\n ", " ")
        headers: Headers = {}
        strays = []
        for line in unfolded.split("\n"):
            name, colon, value = line.partition(":")
            if colon and len(name) < 100 and (name := _header_name(name)) and value[:2] != "//":
                # Content-Type is never cut short, or padding could hide its boundary or charset.
                length = None if name == "content-type" else MAX_HEADER_LENGTH
                headers.setdefault(name, []).append(value.strip(" \t")[:length])
            elif line:
                strays.append(line)
        if not strays:
            return headers, body
        self.faults.append("headers")
        if not headers:
            return {}, raw
        if body and "base64" in headers.get("content-transfer-encoding", [""])[0].lower():
            return headers, body
        return headers, "\n".join(strays).encode("latin-1") + b"\n" + body

    def _content(self, part: Part) -> bytes:
        encoding = part.transfer_encoding
        if encoding == "quoted-printable":
            return binascii.a2b_qp(part.body)
        if encoding != "base64":
            return part.body
        try:
            return binascii.a2b_base64(part.body.replace(b"\n", b""), strict_mode=True)
        except binascii.Error:
            self.faults.append("base64")
            return _salvage_base64(part.body)

    def _decode(self, content: bytes, charset: str) -> str:
        # Bytes that are valid UTF-8 are hardly ever anything else, and a mail that travelled as a
        # JSON string is UTF-8 whatever its headers still say.
        if not content.isascii():
            try:
                return content.decode().removeprefix("\ufeff")
            except UnicodeDecodeError:
                pass
        encoding = webencodings.lookup(charset or "ascii")
        # Browsers refuse a few old charsets, such as UTF-7 and HZ, that some mail clients show.
        if encoding and encoding.name != "replacement":
            return str(webencodings.decode(content, encoding)[0])
        try:
            return content.decode(_PYTHON_CODECS[charset.replace("-", "_")], "replace")
        except LookupError:
            self.faults.append("charset")
            return content.decode("cp1252", "replace")


@lru_cache(maxsize=4096)
def _header_name(text: str) -> str:
    name = text.rstrip()
    return name.lower() if _IS_HEADER_NAME(name) else ""


def _sections(body: bytes, content_type: str) -> Iterator[bytes]:
    found = _BOUNDARY.search(content_type)
    if not found:
        return
    delimiter = b"\n--" + (found[1] or found[2]).encode("latin-1")
    section: list[bytes] | None = None
    for piece in islice((b"\n" + body).split(delimiter), 1, None):
        rest_of_line, _, content = piece.partition(b"\n")
        ending = rest_of_line.strip()
        if ending not in (b"", b"--"):  # a longer boundary that starts like this one
            if section is not None:
                section.append(piece)
            continue
        if section is not None:
            yield delimiter.join(section)
        section = None if ending else [content]
    if section is not None:
        yield delimiter.join(section)


def _salvage_base64(body: bytes) -> bytes:
    """Decode base64 that has stray characters or padding. Paragraphs of plain words, such as a
    list's footer or a body that was never encoded, are kept as they are."""
    content = []
    digits = bytearray()
    for paragraph in body.split(b"\n\n"):
        if _is_prose(paragraph):
            content += [_decode_digits(digits), b"\n", paragraph, b"\n"]
            digits.clear()
            continue
        for run in _BASE64_RUN.finditer(paragraph.translate(None, _NOT_BASE64)):
            digits += run[1]
            if 0 < -len(digits) % 4 <= min(len(run[2]), 2):
                content.append(_decode_digits(digits))
                digits.clear()
    return b"".join(content) + _decode_digits(digits)


def _decode_digits(digits: bytearray) -> bytes:
    return binascii.a2b_base64((digits[:-1] if len(digits) % 4 == 1 else digits) + b"==")


def _is_prose(paragraph: bytes) -> bool:
    """Base64 mixes the two cases about evenly, and words do not."""
    if b" " not in paragraph.strip():
        return False
    upper = len(paragraph) - len(paragraph.translate(None, _UPPER_CASE))
    lower = len(paragraph) - len(paragraph.translate(None, _UPPER_CASE.lower()))
    return min(upper, lower) * 5 <= upper + lower
