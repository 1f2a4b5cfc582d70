"""Matrix's client events."""

import re

from streamer.intake.presets.chat_html import html_text
from streamer.intake.presets.fields import Event, Reading, mapping, mappings, string, strings
from streamer.intake.presets.files import alt_text, file_name, is_media_name
from streamer.intake.presets.writing import lines, once, with_quotes_ended

# Until a proposal is in the specification, clients put its number in the names that it brings.
_STABLE_NAMES = {
    f"org.matrix.msc{number}.{name}": f"m.{name}"
    for number, names in {
        1767: "text html message markup emote notice file image video audio caption alt_text",
        3381: "poll.start",
        3488: "location",
        3672: "beacon_info",
    }.items()
    for name in names.split()
}
_MEDIA = "m.image", "m.video", "m.audio", "m.voice"
_TYPES = (
    "m.room.message", "m.sticker", "m.poll.start", "m.message", "m.emote", "m.notice", "m.file",
    "m.location", "m.beacon_info", *_MEDIA,
)  # fmt: skip
_USUAL_KEYS = {"msgtype", "body", "format", "formatted_body", "m.mentions", "m.relates_to"}

_REPLY_TO = re.compile(r"\A> (?:\* )?<@[^\s>]++> ?")
_REPLY_TO_IN_HTML = re.compile(
    r"\A(\s*+<mx-reply>\s*+(?:<blockquote>\s*+)?+)"
    r"(?=(?:<a [^<>]*+>)?In reply to|<a href=.https://matrix\.to/)"
    r"(?:(?!</blockquote|</mx-reply).)*?<br ?/?>",
    re.DOTALL,
)
_REPLY_TO_MEDIA = re.compile(r"\A> sent (?:an image|a video|an audio file|a file)\.?\n\n")
_MENTION = re.compile(r"\[([^][]*+)\]\(https://matrix\.to/#/(?:@|%40)[^\s()/]++\)")


def read(event: Event, key: bytes | None) -> Reading | None:
    kind, content = string(event.get("type")), mapping(event.get("content"))
    if (kind := _STABLE_NAMES.get(kind, kind)) not in _TYPES:
        return None
    relation, new = mapping(content.get("m.relates_to")), mapping(content.get("m.new_content"))
    is_edit = bool(new) and relation.get("rel_type") == "m.replace"
    body = content.get("body")
    if is_edit:
        # A client that knows no edits shows the outer content, which has a star before the text.
        outer = content | {"body": string(body).lstrip().removeprefix("* ")}
        text, body = once(_content(new, kind), _content(outer, kind)), new.get("body", body)
    else:
        text = _content(content, kind)
    if not text and body is None:
        return None
    # Anyone can send an edit that names another's event, and clients ignore it. The sender is part
    # of the id, so that such an edit cannot get the original blocked.
    sender, room = event.get("sender"), event.get("room_id")
    own_id, target = [sender, event.get("event_id")], is_edit and string(relation.get("event_id"))
    # No timestamp: the sender's own server sets it, and could spread a raid over days.
    fields = {
        "id": [sender, target] if target else own_id,
        "text": text,
        "author": sender,
        "channel": room,
        "community": room,
    }
    return Reading(fields, string(body), own_id=own_id if target else None)


def _content(content: Event, kind: str) -> str:
    if content.get("msgtype") == "m.text" and content.keys() <= _USUAL_KEYS:  # for speed
        return once(
            _html(string(content.get("formatted_body"))), _plain(string(content.get("body")))
        )
    content = _with_stable_names(content)
    get, file = content.get, mapping(content.get("m.file"))
    name = string(get("filename") or file.get("name"))
    kind = string(get("msgtype") or get("itemtype")) or kind
    versions = _versions(content)
    if kind in (*_MEDIA, "m.file", "m.sticker"):
        # With no `filename`, the body is the file's name, or from older clients its description.
        name = name or next(filter(is_media_name, versions), "")
        content_type = mapping(get("info")).get("mimetype") or file.get("mimetype")
        if kind == "m.file":
            name = name or string(get("body"))
        versions = [alt_text(version, name) for version in versions]
        versions.append(file_name(name, content_type) if kind == "m.file" else "")
    return once(
        *map(_poll, mappings([get("m.poll"), get("m.poll.start")])),
        *versions,
        *_renderings(get("m.caption")),
        *_renderings(get("m.alt_text")),
        *strings([content, get("m.location")], "description"),
        lines(_content(item, "m.file") for item in mappings(get("itemtypes"))),
    )


def _poll(poll: Event) -> str:
    answers = poll.get("answers")
    parts = [poll.get("question"), *(answers if type(answers) is list else [answers])]
    return lines(once(*_renderings(part)) for part in parts)


def _with_stable_names(content: Event) -> Event:
    """Where a field has both its names, the values are kept together in a list."""
    renamed = dict(content)
    for unstable in _STABLE_NAMES.keys() & content.keys():
        stable, value = _STABLE_NAMES[unstable], content[unstable]
        renamed[stable] = [content[stable], value] if stable in content else value
    return renamed


def _versions(content: Event) -> list[str]:
    """Each form in which the content gives its text, with those that most clients prefer first."""
    get = content.get
    return [
        _html(string(get("formatted_body"))),
        *_renderings(get("m.html"), is_html=True),
        _plain(string(get("body"))),
        *_renderings([get("m.message"), get("m.markup"), get("m.text")]),
    ]


def _renderings(value: object, is_html: bool = False) -> list[str]:
    if type(value) is list:
        return [text for item in value for text in _renderings(item, is_html)]
    if type(value) is not dict:
        return [(_html if is_html else _plain)(string(value))] if value else []
    if value.get("mimetype") == "text/html":
        return [_html(string(value.get("body")))]
    return _versions(_with_stable_names(value))


def _plain(body: str) -> str:
    if body.startswith("> "):
        body = _REPLY_TO_MEDIA.sub("", with_quotes_ended(_REPLY_TO.sub("> ", body)))
    return _MENTION.sub(r"\1", body) if "](" in body else body


def _html(markup: str) -> str:
    return markup and _REPLY_TO_MEDIA.sub("", html_text(_REPLY_TO_IN_HTML.sub(r"\1", markup)))
