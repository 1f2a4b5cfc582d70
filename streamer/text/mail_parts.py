"""Split an email into its MIME parts, tolerating as much damage as a mail client does.

A spammer can use anything that a client shows and the filter cannot read, which is why no library
does this job here. fast-mail-parser refuses broken base64, and drops 8-bit bytes in
quoted-printable and bodies with a missing boundary. The standard library's parser raises on real
headers, and has no limits on depth or parts.
"""

import binascii
import codecs
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import groupby, islice
from typing import NamedTuple

from streamer.errors import Unreadable
from streamer.text.loose_base64 import salvage_base64
from streamer.text.mail_charsets import codec_of, decode, from_utf16
from streamer.text.mail_fields import parse_field, without_comments
from streamer.text.mail_headers import Headers, read_headers

MAX_DEPTH = 30
MAX_PARTS = 1000

_ENCODED_WORD = re.compile(r"=\?([^?\s*]++)[^?\s]*+\?([bBqQ])\?([^?]*+)\?=(?:\s++(?==\?))?")
_ENCODED_WORDS = re.compile(r"((?:=\?[^?\s*][^?\s]*+\?[bBqQ]\?[^?]*+\?=(?:\s++(?==\?))?)++)")
_MEDIA_TYPE = re.compile(r"([\w.+-]{1,30})\s*+/\s*+([\w.+-]{1,80})", re.ASCII)
_TOKEN = re.compile(r"[\w.:-]{1,40}", re.ASCII)
_META_TAG = re.compile(rb"<(?:!--.*?(?:-->|\Z)|meta[\s/]([^>]*+))", re.DOTALL | re.IGNORECASE)
_BOUNDARY_AS_WRITTEN = re.compile(r'boundary\s*+=\s*+(?:"([^"]++)"|([^\s;"]++))', re.IGNORECASE)


class Part(NamedTuple):
    """`parameters` are those of Content-Type. A text's `body` has its transfer encoding undone."""

    headers: Headers
    media_type: str
    parameters: Mapping[str, str]
    charset: str
    transfer_encoding: str
    body: bytes
    children: list["Part"]

    def header(self, name: str) -> str:
        return _first(self.headers, name)

    @property
    def filename(self) -> str:
        disposition = self.header("content-disposition")
        named = disposition and parse_field(disposition).parameters.get("filename")
        return named or self.parameters.get("name") or self.parameters.get("filename", "")

    def walk(self) -> Iterator["Part"]:
        yield self
        for child in self.children:
            yield from child.walk()


class MimeReader:
    """Reads one email, and notes in `faults` what was broken in it."""

    def __init__(self) -> None:
        self.faults: list[str] = []

    def parse(self, raw: bytes) -> Part:
        raw = from_utf16(raw).removeprefix(codecs.BOM_UTF8).lstrip()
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

    def content(self, part: Part) -> bytes:
        """Attachments are decoded only here, since most are never read."""
        if part.media_type.startswith("text/"):
            return part.body
        return self._transfer_decoded(part.body, part.transfer_encoding)

    def text(self, content: bytes, charset: str) -> str:
        if charset and not codec_of(charset):
            self.faults.append("charset")
        return decode(content, charset)

    def words(self, value: str, charset: str = "") -> str:
        """A header's value with its 8-bit bytes and its encoded words decoded."""
        if value.isascii() and "=?" not in value and "\x1b" not in value:
            return value
        # An ASCII piece is not in the body's charset, which may be UTF-16.
        return "".join(
            self._encoded_words(piece)
            if at % 2
            else self.text(piece.encode("latin-1"), "" if piece.isascii() else charset)
            for at, piece in enumerate(_ENCODED_WORDS.split(value))
        )

    def _encoded_words(self, run: str) -> str:
        """Neighbours in one charset are joined first, since a character may be cut between them.
        The standard library's `decode_header` takes quadratic time to do that."""
        texts = []
        for charset, words in groupby(
            _ENCODED_WORD.findall(run), lambda word: word[0][:40].lower()
        ):
            content = (self._word(kind, text.encode("latin-1")) for _, kind, text in words)
            texts.append(self.text(b"".join(content), charset))
        return "".join(texts)

    def _word(self, kind: str, encoded: bytes) -> bytes:
        if kind in "qQ":
            return binascii.a2b_qp(encoded, header=True)
        try:
            return binascii.a2b_base64(encoded + b"==")
        except binascii.Error:
            self.faults.append("encoded-word")
            return salvage_base64(encoded)

    def _part(self, raw: bytes, default_type: str) -> tuple[Part, list[bytes]]:
        """A part without its children, and their bytes."""
        headers, body = self._split(raw)
        content_type = _first(headers, "content-type")
        read = _short_content_type if len(content_type) < 100 else _content_type
        media_type, parameters, charset = read(content_type)
        media_type, encoding = media_type or default_type, _transfer_encoding(headers)
        sections = []
        if media_type in ("message/rfc822", "message/global"):
            sections = [self._transfer_decoded(body, encoding).replace(b"\r\n", b"\n")]
        elif media_type.startswith("multipart/"):
            sections = _parts_of(body, parameters.get("boundary", ""), content_type)
            if not sections:
                self.faults.append("boundary")
                media_type = "text/html" if b"</" in body else "text/plain"
        if media_type.startswith("text/"):
            body = self._transfer_decoded(body, encoding)
            if media_type == "text/html" and not codec_of(charset):
                charset = _meta_charset(body) or charset
        body = b"" if sections else body
        return Part(headers, media_type, parameters, charset, encoding, body, []), sections

    def _split(self, raw: bytes) -> tuple[Headers, bytes]:
        """Any line of the head that is not a header is moved to the body."""
        if raw.startswith(b"\n"):
            return {}, raw[1:]
        head, _, body = raw.partition(b"\n\n")
        headers, strays = read_headers(head)
        if not strays:
            return headers, body
        self.faults.append("headers")
        if not headers:
            return {}, raw
        if body and _transfer_encoding(headers) == "base64":
            return headers, body
        return headers, strays + body

    def _transfer_decoded(self, body: bytes, encoding: str) -> bytes:
        if encoding == "quoted-printable":
            # White space at the end of a line was added on the way, even after a soft break's `=`.
            return binascii.a2b_qp(b"\n".join(map(bytes.rstrip, body.split(b"\n"))))
        if encoding != "base64":
            return body
        try:
            return binascii.a2b_base64(body.replace(b"\n", b""), strict_mode=True)
        except binascii.Error:
            self.faults.append("base64")
            return salvage_base64(body)


def _first(headers: Headers, name: str) -> str:
    values = headers.get(name)
    return values[0] if values else ""


def _content_type(header: str) -> tuple[str, Mapping[str, str], str]:
    """The media type, the parameters and the charset."""
    value, parameters = parse_field(header)
    declared = _MEDIA_TYPE.match(value)
    media_type = "/".join(declared.groups()) if declared else ""
    return media_type, parameters, _token(parameters.get("charset", ""))


_short_content_type = lru_cache(maxsize=1024)(_content_type)  # most recur from mail to mail


def _token(value: str) -> str:
    found = _TOKEN.search(value)
    return found[0].lower() if found else ""


def _transfer_encoding(headers: Headers) -> str:
    header = _first(headers, "content-transfer-encoding")
    return header and _token(without_comments(header))


def _meta_charset(page: bytes) -> str:
    for tag in _META_TAG.finditer(page):
        if not tag[1] or b"charset" not in (attributes := tag[1].lower()):
            continue
        named = parse_field(attributes.decode("latin-1").replace("'", '"')).parameters
        if "http-equiv" in named:
            named = parse_field(named.get("content", "")).parameters | named
        if codec := codec_of(charset := _token(named.get("charset", ""))):
            # The tag could be read as ASCII, so the page is not in UTF-16, whatever it says.
            return "utf-8" if codec.startswith(("utf_16", "utf_32")) else charset
    return ""


def _parts_of(body: bytes, boundary: str, content_type: str) -> list[bytes]:
    if sections := list(islice(_sections(body, boundary.rstrip()), MAX_PARTS)):
        return sections
    # Careless senders leave brackets and backslashes unquoted, and lenient clients follow them.
    found = _BOUNDARY_AS_WRITTEN.search(content_type)
    return list(islice(_sections(body, found[1] or found[2]), MAX_PARTS)) if found else []


def _sections(body: bytes, boundary: str) -> Iterator[bytes]:
    if not boundary:
        return
    delimiter = b"\n--" + boundary.encode("latin-1")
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
