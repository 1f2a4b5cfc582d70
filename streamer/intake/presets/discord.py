"""Discord's gateway dispatches, or bare messages."""

from streamer.intake.presets.fields import (
    Event,
    Reading,
    is_other,
    mapping,
    mappings,
    string,
    strings,
)
from streamer.intake.presets.files import alt_text, file_name, is_media_name
from streamer.intake.presets.writing import lines

_DISPATCHES = "MESSAGE_CREATE", "MESSAGE_UPDATE"
# A plain message, a new thread's name, a reply, and the answers to two kinds of command.
_TYPES = 0, 18, 19, 20, 23
_WORDLESS_CONTENT = (
    "attachments", "embeds", "components", "poll", "sticker_items", "stickers", "activity",
    "shared_client_theme",
)  # fmt: skip
_BOT_IS_THINKING = 1 << 7
_NO_INTENT = (
    "a Discord message came with nothing in it, so it cannot be judged. The bot probably lacks the "
    "Message Content intent: turn it on in the Developer Portal, and ask for it when connecting"
)


def unwrap(event: Event) -> Event:
    return event | mapping(event.get("d"))


def read(event: Event, key: bytes | None) -> Reading | None:
    get = event.get
    if is_other(get("t"), _DISPATCHES) or is_other(get("type"), _TYPES):
        return None
    forwarded = (mapping(each.get("message")) for each in mappings(get("message_snapshots")))
    messages = [event, *forwarded]
    text = lines(part for message in messages for part in _message(message))
    if not text and get("content") is None:
        return None
    fields = {
        "id": get("id"),
        "text": text,
        "author": mapping(get("author")).get("id"),
        "channel": get("channel_id"),
        "community": get("guild_id"),
        "timestamp": get("edited_timestamp") or get("timestamp"),
    }
    return Reading(fields, warning="" if text or any(map(_has_content, messages)) else _NO_INTENT)


def _has_content(message: Event) -> bool:
    flags = message.get("flags")
    is_thinking = type(flags) is int and flags & _BOT_IS_THINKING
    return bool(is_thinking) or any(map(message.get, _WORDLESS_CONTENT))


def _message(message: Event) -> list[str]:
    get = message.get
    parts = [string(get("content"))]
    for embed in mappings(get("embeds")):
        # The other types are the previews that Discord makes of the links in the content.
        if not is_other(embed.get("type"), ("rich",)):
            parts += _embed(embed)
    if poll := mapping(get("poll")):
        answers = [answer.get("poll_media") for answer in mappings(poll.get("answers"))]
        parts += strings([poll.get("question"), *answers], "text")
    parts += _components(get("components"))
    for file in mappings(get("attachments")):
        name, content_type = string(file.get("filename")), file.get("content_type")
        # `title` is the name too, with the characters that Discord strips from `filename`.
        if not is_media_name(name):
            parts += (file_name(n, content_type) for n in (name, alt_text(file.get("title"), name)))
        parts.append(alt_text(file.get("description"), name))
    if stickers := get("sticker_items") or get("stickers"):
        parts += map(alt_text, strings(stickers, "name"))
    return parts


def _embed(embed: Event) -> list[str]:
    get = embed.get
    media = [get("image"), get("thumbnail"), get("video"), get("audio")]
    return [
        *strings([get("provider"), get("author")], "name", "url"),
        *strings(embed, "title", "url", "description"),
        *strings(get("fields"), "name", "value"),
        *map(alt_text, strings(media, "description")),
        *_components(get("components")),
        *strings(get("footer"), "text"),
    ]


def _components(components: object) -> list[str]:
    parts = []
    for component in mappings(components):
        get = component.get
        parts += strings(component, "content", "label", "placeholder", "url")
        parts.append(alt_text(get("description")))
        parts.append(file_name(get("name"), mapping(get("file")).get("content_type")))
        for inner in ("components", "component", "accessory", "options", "items", "groups"):
            parts += _components(get(inner))
    return parts
