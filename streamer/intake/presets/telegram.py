"""The Telegram Bot API's updates, or bare messages."""

import re

from streamer.intake.presets.fields import Event, Reading, mapping, mappings, string, strings
from streamer.intake.presets.files import file_name
from streamer.intake.presets.telegram_markup import button, from_rich_blocks, with_entities
from streamer.intake.presets.writing import lines, once, quote

_UPDATES = (
    "message", "edited_message", "channel_post", "edited_channel_post", "business_message",
    "edited_business_message", "guest_message",
)  # fmt: skip
# The fields that are shown or that hold some, in reading order. A message that is only embedded,
# such as `reply_to_message`, is not among them, and nor is any user or chat.
_SHOWN = (
    "title", "name", "question", "first_name", "last_name", "performer", "text", "option_text",
    "caption", "description", "prize_description", "address", "phone_number", "url", "options",
    "tasks", "explanation", "media", "explanation_media", "link", "rich_message", "poll",
    "checklist", "contact", "venue", "invoice", "game", "audio", "document", "giveaway",
    "giveaway_winners", "gift", "unique_gift", "gift_upgrade_sent", "checklist_tasks_added",
    "poll_option_added", "forum_topic_created", "forum_topic_edited", "link_preview_options",
    "reply_markup",
)  # fmt: skip
_ORDER = {name: place for place, name in enumerate(_SHOWN)}
_VCARD_VALUE = re.compile(
    r"^(?:\w++\.)?(?:FN|NICKNAME|ORG|TITLE|ROLE|NOTE|URL|EMAIL|TEL|ADR)\b[^:\n]*+:(.*)",
    re.IGNORECASE | re.MULTILINE,
)


def unwrap(event: Event) -> Event:
    for name in _UPDATES:
        if message := mapping(event.get(name)):
            return event | message
    return event


def read(event: Event, key: bytes | None) -> Reading | None:
    get = event.get
    if get("message_id") is None:
        return None
    text = _content(event)
    if "quote" in event or "external_reply" in event:
        text = lines([quote(_content([get("quote"), get("external_reply")])), text])
    if not text and all(get(name) is None for name in ("text", "caption", "poll")):
        return None
    chat = mapping(get("chat")).get("id")
    plain_id = [chat, get("message_id")]
    # Each business account and each guest query numbers its messages apart from the bot's own
    # chats, and all ephemeral messages have the number 0.
    scope = strings(event, "business_connection_id", "guest_query_id")
    ephemeral = strings(event, "ephemeral_message_id")
    fields = {
        "id": scope + plain_id + ephemeral,
        "text": text,
        # Posts made in a chat's name all have the same placeholder in `from`.
        "author": mapping(get("sender_chat")).get("id") or mapping(get("from")).get("id"),
        "channel": chat,
        "community": chat,
        "timestamp": get("edit_date") or get("date"),
    }
    verbatim = string(get("text") or get("caption"))
    return Reading(fields, verbatim, former_id=plain_id if scope or ephemeral else None)


def _content(node: object) -> str:
    if type(node) is list:
        return lines(map(_content, node))
    if type(node) is not dict:
        return string(node)
    parts: list[str] = []
    for name in sorted(node.keys() & _ORDER.keys(), key=_ORDER.__getitem__):
        part = _field(node, name)
        # A preview is mostly of a link in the text.
        if name != "link_preview_options" or part not in lines(parts).split():
            parts.append(part)
    return lines(parts)


def _field(node: Event, name: str) -> str:
    value = node[name]
    if entities := node.get(f"{name}_entities") or (name == "text" and node.get("entities")):
        return with_entities(string(value), mappings(entities))
    if type(value) is str:
        return value
    inner = mapping(value)
    if name == "rich_message":
        return from_rich_blocks(value)
    if name == "reply_markup":
        return lines(map(button, mappings(inner.get("inline_keyboard"))))
    if name == "document" and "animation" not in node:
        return file_name(inner.get("file_name"), inner.get("mime_type"))
    if name == "contact":
        unfolded = re.sub(r"\r?\n[ \t]", "", string(inner.get("vcard")))
        return once(_content(value), lines(map(str.strip, _VCARD_VALUE.findall(unfolded))))
    if name == "unique_gift":
        return _content(inner | {"gift": None})  # Telegram named it, not the sender
    return _content(value)
