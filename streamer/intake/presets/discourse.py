"""Discourse's webhooks for posts and for chat messages."""

import re

from streamer.intake.presets.chat_html import html_text
from streamer.intake.presets.fields import Event, Reading, is_other, mapping, string, strings
from streamer.intake.presets.files import file_name
from streamer.intake.presets.writing import lines

# Who is quoted, and an image's name and size under it.
_QUOTE_TITLE = re.compile(
    r'(<aside [^<>]*+>)\s*+<div class="title">(?:(?!<blockquote|</?aside).)*+(?=<blockquote)',
    re.DOTALL,
)
_IMAGE_DETAILS = re.compile(r'<span class="(?:filename|informations)">[^<]*+</span>')


def unwrap(event: Event) -> Event:
    return event | mapping(event.get("post") or event.get("chat_message"))


def read(event: Event, key: bytes | None) -> Reading | None:
    is_chat = "post" not in event and mapping(event.get("message"))
    return _chat_message(event) if is_chat else _post(event)


def _post(post: Event) -> Reading | None:
    get = post.get
    # A like also carries its post. Post types 2 to 4 are moderators' notices and whispers.
    if get("like") or get("deleted_at") or get("user_deleted") or is_other(get("post_type"), (1,)):
        return None
    if get("raw") is None and get("cooked") is None:
        return None
    title = string(get("topic_title")) if get("post_number") == 1 else ""
    raw, cooked = string(get("raw")), string(get("cooked"))
    fields = {
        "id": get("id"),
        "text": lines([title, raw or _cooked(cooked)]),
        "author": get("user_id") or get("username"),
        "channel": get("topic_id"),
        "community": get("category_id"),
        "timestamp": get("updated_at") or get("created_at"),
    }
    return Reading(fields, raw or cooked, is_private=get("topic_archetype") == "private_message")


def _chat_message(event: Event) -> Reading | None:
    message, channel = mapping(event.get("message")), mapping(event.get("channel"))
    get, user = message.get, mapping(message.get("user"))
    if get("deleted_at") or not message.keys() & {"message", "cooked", "uploads"}:
        return None
    text = string(get("message")) or _cooked(string(get("cooked")))
    uploads = map(file_name, strings(get("uploads"), "original_filename"))
    number, kind = string(channel.get("id") or get("chat_channel_id")), channel.get("chatable_type")
    # Chat numbers its messages and channels apart from posts and topics.
    fields = {
        "id": ["chat", get("id")],
        "text": lines([text, *uploads]),
        "author": user.get("id") or user.get("username"),
        "channel": number and f"chat:{number}",
        "community": channel.get("chatable_id") if kind == "Category" else None,
        "timestamp": get("created_at"),
    }
    return Reading(fields, is_private=string(kind).startswith("DirectMessage"))


def _cooked(markup: str) -> str:
    return markup and html_text(_IMAGE_DETAILS.sub("", _QUOTE_TITLE.sub(r"\1", markup)))
