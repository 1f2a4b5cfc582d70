"""A record's bytes as a message to judge or a label to learn."""

import binascii
import hashlib
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError

from streamer.errors import Unreadable, UsageError
from streamer.events import (
    MAX_ID_LENGTH,
    Content,
    Feedback,
    Message,
    as_optional_name,
    epoch_seconds,
    storable,
)
from streamer.intake.decoding import exact_object, key_parts, quick_object
from streamer.intake.mapping import Mapping, composite_id
from streamer.intake.presets.fields import Reading
from streamer.settings import InputSettings, describe
from streamer.text.document import Document, Extracted, extracted, in_community
from streamer.text.loose_base64 import FROM_URL_SAFE
from streamer.text.mail import parse_mail

_Record = TypeVar("_Record", bound=Content)
_MAX_REASON = 300
_new = tuple.__new__  # A named tuple's own constructor takes twice as long.


class Incoming(NamedTuple):
    """A message ready to judge. `timestamp` is in epoch seconds. Only the store can tell whether
    one of the last two ids applies: see `streamer.store.messages.identity`."""

    id: str
    document: Document
    author: str | None = None
    channel: str | None = None
    timestamp: float | None = None
    former_id: str | None = None  # the id that Streamer 0.1 gave it, if that was another
    own_id: str | None = None  # an edit's id in case `id` names a message in another channel


class Converted(Extracted):
    """A document from an event. `verbatim` is the event's main text, with its markup."""

    verbatim: str = ""


class Reader:
    """Both methods raise `Unreadable`, with a reason that never quotes the message."""

    def __init__(self, settings: InputSettings) -> None:
        is_mapped = bool(settings.preset or settings.paths or settings.only is not None)
        self._is_email = settings.format == "email"
        if self._is_email and is_mapped:
            raise UsageError("input.preset, input.paths and input.only need input.format `json`")
        self._mapping = Mapping(settings) if is_mapped else None
        self._max_bytes = settings.max_record_bytes

    def message(self, value: bytes, key: bytes | None = None) -> Incoming | None:
        """None for an event that is no message."""
        if len(value) > self._max_bytes:
            raise self._too_large(value)
        if self._is_email:
            return whole_email(value, key)
        if self._mapping:
            reading = self._mapping.read(exact_object(value), key)
            return None if reading is None else _mapped(reading, value, key)
        event = quick_object(value)
        if event is not None and (plain := _plain(event)):
            return plain
        return incoming(_validated(Message, exact_object(value), key))

    def feedback(self, value: bytes, key: bytes | None = None) -> tuple[Feedback, Document | None]:
        """The label, and the document if it brings its own text or email."""
        if len(value) > self._max_bytes:
            raise self._too_large(value)
        feedback = _validated(Feedback, exact_object(value), key)
        return feedback, brought_by(feedback)

    def _too_large(self, value: bytes) -> Unreadable:
        return Unreadable(
            f"the record has {len(value):,} bytes, over the limit of {self._max_bytes:,} "
            "(input.max_record_bytes)"
        )


def incoming(message: Message) -> Incoming:
    document, author = _document_and_author(message)
    timestamp = message.timestamp.timestamp() if message.timestamp else None
    return Incoming(message.id, document, author, message.channel, timestamp)


def brought_by(feedback: Feedback) -> Document | None:
    """The label's own text, if it has one. With no author, the label takes its mail's sender."""
    if feedback.report or not feedback.has_body:
        return None
    document, feedback.author = _document_and_author(feedback)
    return document


def document_of(content: Content) -> Document:
    return _document_and_author(content)[0]


def _mapped(reading: Reading, value: bytes, key: bytes | None) -> Incoming:
    message = incoming(_validated(Message, reading.fields, key))
    if message.document.origin is not None:
        return message  # A mail is known by its own bytes, as it is in a label that brings it.
    document = _new(Converted, message.document)
    document.origin = extracted(document, value, key or b"").origin
    document.verbatim = storable(reading.verbatim)
    return _new(Incoming, (message.id, document, *message[2:5], reading.former_id, reading.own_id))


def _plain(event: dict[str, Any]) -> Incoming | None:
    """The usual message, without pydantic's cost. Returns None if `Message` must read it."""
    get = event.get
    identifier, text, author, channel = get("id"), get("text"), get("author"), get("channel")
    community = get("community")
    if type(identifier) is int:
        identifier = str(identifier)
    if (
        type(identifier) is not str
        or type(text) is not str
        or not 0 < len(identifier) <= MAX_ID_LENGTH
        or "\0" in identifier
        or "\0" in text
        or type(author) is float
        or type(channel) is float
        or type(community) is float
        or get("email") is not None
        or get("email_base64") is not None
    ):
        return None
    timestamp = get("timestamp")
    fields = (
        identifier,
        _new(Document, (text, "", None if community is None else as_optional_name(community))),
        None if author is None else as_optional_name(author),
        None if channel is None else as_optional_name(channel),
        None if timestamp is None else epoch_seconds(timestamp),
        None,
        None,
    )
    return _new(Incoming, fields)


def _validated(kind: type[_Record], fields: dict[str, Any], key: bytes | None) -> _Record:
    if fields.get("id") is None:
        if not key:
            raise Unreadable("the record has no `id`, and no key to stand for it")
        fields["id"] = composite_id(key_parts(key))
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise Unreadable(describe(error)[:_MAX_REASON]) from None


def whole_email(value: bytes, key: bytes | None = None) -> Incoming:
    identifier = composite_id(key_parts(key)) if key else ""
    if len(identifier) > MAX_ID_LENGTH:
        raise Unreadable(f"id: the record's key is over the limit of {MAX_ID_LENGTH} characters")
    mail, former = parse_mail(value), None
    if not identifier and len(mail.message_id) <= MAX_ID_LENGTH and mail.message_id.strip("<>"):
        identifier = mail.message_id
        former = mail.message_id_header if mail.message_id_header != identifier else None
    identifier = identifier or hashlib.sha256(value).hexdigest()
    return Incoming(identifier, mail.document, mail.sender, former_id=former)


def _document_and_author(content: Content) -> tuple[Document, str | None]:
    if content.email:
        raw = content.email.encode()
    elif content.email_base64:
        raw = from_base64(content.email_base64)
    else:
        return Document(content.text or "", "", content.community), content.author
    mail = parse_mail(raw, note=content.text or "")
    return in_community(mail.document, content.community), content.author or mail.sender


def from_base64(text: str) -> bytes:
    """In the usual or the URL-safe alphabet, with or without padding and line breaks."""
    digits = text.encode().translate(FROM_URL_SAFE, b" \t\r\n").rstrip(b"=")
    try:
        return binascii.a2b_base64(digits + b"=" * (-len(digits) % 4), strict_mode=True)
    except binascii.Error:
        raise Unreadable("email_base64: not base64; a raw email goes in `email`") from None
