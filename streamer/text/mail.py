"""A raw email as the text that a person sees, and traits of the rest."""

from typing import NamedTuple

from streamer.events import storable
from streamer.text import mail_calendar, mail_traits
from streamer.text.document import Document, extracted
from streamer.text.html import HtmlReader
from streamer.text.links import unwrap_links
from streamer.text.mail_fields import bare_message_id, parse_field
from streamer.text.mail_layout import excerpt, joined, laid_out, laid_out_page, one_line, unflowed
from streamer.text.mail_parts import MimeReader, Part
from streamer.text.mail_trait_list import listed

_SUBJECT_FOR_TRAITS = 500
_UNSEEN_ALTERNATIVE = 300


class Mail(NamedTuple):
    """`message_id` is the bare `<...>`. `message_id_header` is the header as written, comments
    and all, which is the id that Streamer 0.1 stored."""

    document: Document
    sender: str | None
    message_id: str
    message_id_header: str


def parse_mail(raw: bytes, note: str = "") -> Mail:
    """Any `note` is put before the mail's text. Raises `Unreadable` only past the limits on MIME
    depth and parts."""
    mime = MimeReader()
    root = mime.parse(raw)
    subject = _subject(mime, root)
    raw_from = root.header("from")
    from_header = mime.words(raw_from, root.charset)
    sender = mail_traits.address_in(raw_from)
    name = from_header.rpartition("<")[0] or from_header.partition("(")[2]
    body = _Body(mime)
    text = joined(dict.fromkeys(body.texts(root)))
    id_header = storable(root.header("message-id"))
    message_id = bare_message_id(id_header)
    headers = (
        root.headers if message_id == id_header else root.headers | {"message-id": [message_id]}
    )
    # A stored seed is recognised by its traits, and those came from a subject's two ends.
    traits = mail_traits.header_traits(
        headers, keep_ends(subject, _SUBJECT_FOR_TRAITS), sender, name
    )
    traits += ["broken:" + fault for fault in mime.faults]
    traits += sorted(set(body.hidden)) + body.traits
    facts = listed(traits).lower()
    text = f"{note}\n{subject}\n{text}" if note else f"{subject}\n{text}"
    # The origin leaves out line endings, which programs that save or pass on a mail change.
    received = raw.replace(b"\r", b"").rstrip(b"\n"), note.encode()
    document = extracted(Document(storable(text), storable(facts)), *received)
    document.links = storable(" ".join([sender, *body.links]))
    document.left_out = storable("\n".join(["", *body.unseen]))
    written = raw_from.encode("latin-1").decode(errors="replace")
    author = storable(mail_traits.address_in(written, mail_traits.WHOLE_ADDRESS))
    return Mail(document, author or None, message_id, id_header)


class _Body:
    """Gathers the text of each part, and on the way the parts' traits."""

    def __init__(self, mime: MimeReader) -> None:
        self.mime = mime
        self.traits: list[str] = []
        self.hidden: list[str] = []
        self.links: list[str] = []
        self.unseen: list[str] = []  # the alternatives that a client does not show
        # Spam indents with blockquotes, and a mark on every line would make it look like a reply.
        self.html = HtmlReader(one_line_quotes=True)

    def texts(self, part: Part) -> list[str]:
        self.traits += mail_traits.part_traits(part)
        if part.media_type == "multipart/alternative":
            return self._alternatives(part.children)
        if part.children:
            texts = [text for child in part.children for text in self.texts(child)]
            if part.media_type.startswith("message/"):
                texts.insert(0, _subject(self.mime, part.children[0]))
            return list(filter(None, texts))
        filename = self.mime.words(part.filename, part.charset)
        is_text = part.media_type.startswith("text/")
        if filename or not is_text:
            self.traits += mail_traits.attachment_traits(part.media_type, filename)
        texts = []
        if _is_invitation(part, filename) and (invitation := self._invitation(part)):
            texts.append(invitation)
            # Whatever its name, a client may also show the part as its type says.
            is_text = part.media_type == "text/html" or _is_inline_text(part)
        if is_text and part.media_type != "text/rfc822-headers" and (text := self._text(part)):
            texts.append(text)
        for text in texts:
            self.traits += mail_traits.link_traits("link", text)
        return texts

    def _text(self, part: Part) -> str:
        text = self.mime.text(part.body, part.charset)
        if part.media_type == "text/html":
            return laid_out_page(self._visible(text))
        if part.media_type == "text/plain" and _says(part, "format", "flowed"):
            text = unflowed(text, delete_space=_says(part, "delsp", "yes"))
        return laid_out(text)

    def _invitation(self, part: Part) -> str:
        calendar = self.mime.text(mail_calendar.unfolded(self.mime.content(part)), part.charset)
        fields = dict.fromkeys(mail_calendar.shown_fields(calendar))
        # One page for all, since an invitation can hold any number of fields.
        markup = "<br>".join(text for text, is_html in fields if is_html)
        texts = [text for text, is_html in fields if not is_html]
        texts.append(self._visible(markup) if markup else "")
        return joined(dict.fromkeys(map(one_line, texts)))

    def _visible(self, markup: str) -> str:
        page = self.html.read(storable(markup))
        self.links += [*page.links, *page.images]
        self.hidden += ["hidden:" + how for how in page.hidden]
        self.traits += mail_traits.link_traits(
            "link", unwrap_links(" ".join(dict.fromkeys(page.links)))
        )
        self.traits += mail_traits.link_traits("image", " ".join(page.images))
        self.traits += ["tag:" + tag[:20] for tag in page.tags[:50] if tag.isalnum()]
        return page.text

    def _alternatives(self, parts: list[Part]) -> list[str]:
        """A client shows the HTML, so the others get little room, and none if they repeat it. It
        shows an invitation as well."""
        invitations = [part for part in parts if part.media_type in mail_calendar.MEDIA_TYPES]
        bodies = [part for part in parts if part.media_type not in mail_calendar.MEDIA_TYPES]
        versions = [
            texts for part in sorted(bodies, key=_has_html)[::-1] if (texts := self.texts(part))
        ]
        shown = versions[0] if versions else []
        others = joined(text for texts in versions[1:] for text in texts)
        if others and not _repeats(others, shown):
            self.traits.append("alternatives:differ")
            self.unseen.append(others)
            shown.append(excerpt(others, _UNSEEN_ALTERNATIVE))
        return shown + [text for part in invitations for text in self.texts(part)]


def _repeats(text: str, shown: list[str]) -> bool:
    words = set(text.split())
    return len(words.difference(" ".join(shown).split())) * 5 <= len(words)


def _has_html(part: Part) -> bool:
    return any(inner.media_type == "text/html" for inner in part.walk())


def _is_invitation(part: Part, filename: str) -> bool:
    is_named = filename.rstrip(". ").lower().endswith(mail_calendar.EXTENSIONS)
    return is_named or part.media_type in mail_calendar.MEDIA_TYPES


def _is_inline_text(part: Part) -> bool:
    disposition = parse_field(part.header("content-disposition")).value
    return part.media_type == "text/plain" and disposition != "attachment"


def _says(part: Part, parameter: str, value: str) -> bool:
    return part.parameters.get(parameter, "").strip(" '").lower() == value


def _subject(mime: MimeReader, part: Part) -> str:
    subject = one_line(mime.words(part.header("subject"), part.charset))
    untagged = mail_traits.untagged(subject)
    return subject if untagged == subject else one_line(untagged)


def keep_ends(text: str, room: int) -> str:
    """A text that is longer than `room` loses its middle."""
    if len(text) <= room:
        return text
    half = (room - 1) // 2
    return f"{text[:half].rstrip()} {text[len(text) - half :].lstrip()}"
