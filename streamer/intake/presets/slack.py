"""Slack's Events API, Socket Mode, or bare events."""

import re

from streamer.intake.presets.fields import (
    Event,
    Reading,
    is_other,
    mapping,
    mappings,
    string,
    strings,
)
from streamer.intake.presets.files import alt_text, file_name
from streamer.intake.presets.slack_markup import from_mrkdwn, from_rich_text, with_names
from streamer.intake.presets.writing import lines, link, once, quote, with_quotes_ended

_SUBTYPES = "message_changed", "bot_message", "me_message", "thread_broadcast", "file_share"
# The fields of blocks, their elements and attachments' actions that are shown, in reading order.
_SHOWN = (
    "hero_image", "title", "rich_text_title", "title_url", "subtitle", "label", "text", "body",
    "description", "alt_text", "url", "video_url", "auth_url", "author_name", "provider_name",
    "connected_identity", "connected_context", "placeholder", "initial_value", "fields", "elements",
    "element", "child_blocks", "rows", "items", "block", "tasks", "details", "output", "sources",
    "chart", "segments", "series", "data", "axis_config", "categories", "x_label", "y_label",
    "caption", "options", "option_groups", "hint", "accessory", "actions", "positive_button",
    "negative_button", "confirm", "deny", "ok_text", "dismiss_text", "icon", "name",
)  # fmt: skip
_ORDER = {name: place for place, name in enumerate(_SHOWN)}
_ATTRIBUTION = ("author_name", "author_subname", "author_link", "footer", "service_name")
_LINKED = re.compile(r"<(https?://[^<>|]+)")
_SHARED_FROM = re.compile(r"\A\[[^]\n]*+\] [^:\n]*+: ")
# What Slack writes where an app gave no fallback.
_STAND_INS = "This content can't be displayed.", "[no preview available]"


def unwrap(event: Event) -> Event:
    inner = mapping(event.get("payload")).get("event") or event.get("event")
    return event | mapping(inner)


def read(event: Event, key: bytes | None) -> Reading | None:
    get, edited = event.get, mapping(event.get("message"))
    message = event | edited
    if get("type") != "message" or get("subtype") == "message_replied":
        return None
    if is_other(edited.get("subtype") or get("subtype"), _SUBTYPES):
        return None
    # The envelope names the workspace. In a shared channel, `team` is the sender's.
    team = mapping(get("payload")).get("team_id") or get("team_id")
    fields = {
        "id": [get("channel"), edited.get("ts") or get("ts")],
        "text": _message(message),
        "author": edited.get("user") or edited.get("bot_id") or get("user") or get("bot_id"),
        "channel": get("channel"),
        "community": team or edited.get("team") or get("team"),
        "timestamp": get("ts"),
    }
    return Reading(fields, verbatim=string(message.get("text")))


def _message(message: Event) -> str:
    mrkdwn, blocks = string(message.get("text")), _blocks(message.get("blocks"))
    if blocks and mrkdwn in _STAND_INS:
        mrkdwn = ""
    parts = [once(with_names(blocks, mrkdwn), from_mrkdwn(mrkdwn))]
    attachments = mappings(message.get("attachments"))
    links = set(map(from_mrkdwn, _LINKED.findall(mrkdwn))) if attachments else set()
    for attachment in attachments:
        if attachment.get("is_share") or attachment.get("is_msg_unfurl"):
            parts.append(quote(_shared(attachment)))
        # Not the previews that Slack makes of the links in the text.
        elif links.isdisjoint(strings(attachment, "original_url", "from_url")):
            parts.append(_attachment(attachment))
    parts += map(_file, mappings(message.get("files")))
    return with_quotes_ended(lines(parts))


def _blocks(node: object) -> str:
    if type(node) is list:
        return lines(map(_blocks, node))
    if type(node) is not dict:
        return from_mrkdwn(string(node))
    if node.get("type") == "rich_text":
        return from_rich_text(node)
    names = sorted(node.keys() & _ORDER.keys(), key=_ORDER.__getitem__)
    return lines(_field(node, name) for name in names)


def _field(node: Event, name: str) -> str:
    value = node[name]
    # As strings these two are identifiers, except for the name of a chart's series.
    if name in ("icon", "name") and type(value) is str and "data" not in node:
        return ""
    is_about_image = name == "alt_text" or node.get("type") == "image"
    return alt_text(_blocks(value)) if is_about_image else _blocks(value)


def _attachment(attachment: Event) -> str:
    get = attachment.get
    texts = [
        *strings(attachment, "pretext", "service_name"),
        link(string(get("author_name")), string(get("author_link"))),
        *strings(attachment, "author_subname"),
        link(string(get("title")), string(get("title_link"))),
        *strings(attachment, "text"),
        *strings(get("fields"), "title", "value"),
    ]
    shown = _blocks([texts, get("blocks"), get("actions"), get("preview"), get("footer")])
    fallback = alt_text(get("fallback"))
    return once(shown, "" if fallback in _STAND_INS else from_mrkdwn(fallback))


def _shared(attachment: Event) -> str:
    """The words of a shared message, without who wrote them and when."""
    get = attachment.get
    originals = (mapping(each.get("message")) for each in mappings(get("message_blocks")))
    blocks = [get("blocks"), *(original.get("blocks") for original in originals)]
    fallback = _SHARED_FROM.sub("", string(get("fallback")))
    rest = attachment | dict.fromkeys((*_ATTRIBUTION, "blocks")) | {"fallback": fallback}
    return once(_message(attachment | {"blocks": blocks}), _attachment(rest))


def _file(file: Event) -> str:
    get, name = file.get, file.get("name")
    comment = get("initial_comment")
    return once(
        file_name(name, get("mimetype")),
        from_mrkdwn(alt_text(file_name(get("title")), name)),
        alt_text(get("alt_txt"), name),
        *strings(file, "subject", "plain_text", "preview", "external_url"),
        from_mrkdwn(string(mapping(comment).get("comment") or comment)),
    )
