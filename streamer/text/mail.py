"""A raw email as the text that a person sees, and traits of the rest."""

import re
from typing import NamedTuple

from streamer.events import storable
from streamer.text import mail_traits
from streamer.text.document import Document, extracted
from streamer.text.html import HtmlReader
from streamer.text.mail_parts import MimeReader, Part

MAX_CHARACTERS = 20_000
MAX_TRAITS = 1000
_MAX_SUBJECT = 500
_UNSEEN_ALTERNATIVE = 300

_INVISIBLE_PADDING = re.compile(r"[ \xad\u034f\u200b-\u200f\u2060-\u2064\u2800\u3164\ufeff]{8,}")


class Mail(NamedTuple):
    document: Document
    sender: str | None
    message_id: str


def parse_mail(raw: bytes, note: str = "") -> Mail:
    """Any `note` is put before the mail's text. Raises `Unreadable` only past the limits on MIME
    depth and parts."""
    mime = MimeReader()
    root = mime.parse(raw)
    charset = root.charset
    subject = _subject(mime, root)
    from_header = mime.words(root.header("from"), charset)
    sender = mail_traits.address_in(root.header("from"))
    name = from_header.rpartition("<")[0] or from_header.partition("(")[2]
    body = _Body(mime)
    texts = body.texts(root)
    text = _share(texts, MAX_CHARACTERS - len(subject) - 1)
    left_out = [whole for whole in texts + body.unseen if whole not in text]
    traits = mail_traits.header_traits(root.headers, subject, sender, name)
    traits += ["broken:" + fault for fault in mime.faults]
    traits += sorted(set(body.hidden)) + body.traits
    joined = " ".join(list(dict.fromkeys(traits))[:MAX_TRAITS]).lower()
    text = f"{note}\n{subject}\n{text}" if note else f"{subject}\n{text}"
    # The origin leaves out line endings, which programs that save or pass on a mail change.
    received = raw.replace(b"\r", b"").rstrip(b"\n"), note.encode()
    document = extracted(Document(storable(text), storable(joined)), *received)
    document.links = storable(" ".join([sender, *body.links]))
    document.left_out = storable("\n".join(["", *left_out]))
    written = root.header("from").encode("latin-1").decode(errors="replace")
    author = storable(mail_traits.address_in(written, mail_traits.WHOLE_ADDRESS))
    return Mail(document, author or None, storable(root.header("message-id")))


class _Body:
    """Gathers the text of each part, and on the way the parts' traits."""

    def __init__(self, mime: MimeReader) -> None:
        self.mime = mime
        self.traits: list[str] = []
        self.hidden: list[str] = []
        self.links: list[str] = []
        self.unseen: list[str] = []  # the alternatives that a client does not show
        self.html = HtmlReader()

    def texts(self, part: Part) -> list[str]:
        self.traits += mail_traits.part_traits(part)
        if part.media_type == "multipart/alternative":
            return self._alternatives(part.children)
        if part.children:
            texts = [text for child in part.children for text in self.texts(child)]
            if part.media_type.startswith("message/"):
                texts.insert(0, _subject(self.mime, part.children[0]))
            return list(filter(None, texts))
        filename = mail_traits.filename_of(part)
        is_text = part.media_type.startswith("text/")
        if filename or not is_text:
            self.traits += mail_traits.attachment_traits(part.media_type, self.mime.words(filename))
        if not is_text or part.media_type == "text/rfc822-headers":
            return []
        text = self.mime.text(part)
        text = _collapse(self._visible(text) if part.media_type == "text/html" else text)
        self.traits += mail_traits.link_traits("link", text)
        return [text] if text else []

    def _visible(self, markup: str) -> str:
        page = self.html.read(storable(markup))
        self.links += [*page.links, *page.images]
        self.hidden += ["hidden:" + how for how in page.hidden]
        self.traits += mail_traits.link_traits("link", " ".join(page.links))
        self.traits += mail_traits.link_traits("image", " ".join(page.images))
        self.traits += ["tag:" + tag[:20] for tag in page.tags[:50] if tag.isalnum()]
        return page.text

    def _alternatives(self, parts: list[Part]) -> list[str]:
        """A client shows the HTML, so the others get little room, and none if they repeat it."""
        ranked = sorted(parts, key=_has_html)[::-1]
        versions = [texts for part in ranked if (texts := self.texts(part))]
        if len(versions) < 2:
            return versions[0] if versions else []
        shown = set(" ".join(versions[0]).split())
        others = " ".join(text for texts in versions[1:] for text in texts)
        words = set(others.split())
        if len(words - shown) * 5 <= len(words):
            return versions[0]
        self.traits.append("alternatives:differ")
        self.unseen.append(others)
        return [*versions[0], keep_ends(others, _UNSEEN_ALTERNATIVE)]


def _has_html(part: Part) -> bool:
    return any(inner.media_type == "text/html" for inner in part.walk())


def _subject(mime: MimeReader, part: Part) -> str:
    subject = _collapse(mime.words(part.header("subject"), part.charset))
    return keep_ends(mail_traits.untagged(subject).strip(), _MAX_SUBJECT)


def _collapse(text: str) -> str:
    text = " ".join(text.replace("\0", "").split())
    if text.isascii():
        return text
    return _INVISIBLE_PADDING.sub(lambda run: " " if " " in run[0] else run[0][0], text).strip()


def keep_ends(text: str, room: int) -> str:
    """A text that is longer than `room` loses its middle."""
    if len(text) <= room:
        return text
    half = (room - 1) // 2
    return f"{text[:half].rstrip()} {text[len(text) - half :].lstrip()}"


def _share(texts: list[str], room: int) -> str:
    """Join the texts. They share the room equally, and a short one leaves its share to the rest."""
    if len(texts) == 1:
        return keep_ends(texts[0], room)
    texts = list(dict.fromkeys(texts))
    room -= len(texts)
    shortest_first = sorted(range(len(texts)), key=lambda index: len(texts[index]))
    for done, index in enumerate(shortest_first):
        texts[index] = keep_ends(texts[index], room // (len(texts) - done))
        room -= len(texts[index])
    return " ".join(texts)
