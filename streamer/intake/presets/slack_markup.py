"""Slack's two forms of formatted text: `mrkdwn` and rich text."""

import re

from streamer.intake.presets.fields import Event, mappings, string
from streamer.intake.presets.writing import lines, link, quote, with_quotes_ended

_BRACKETED = re.compile(r"<((?:[@#!]|[a-zA-Z][\w+.-]*+:)[^<>|]*+)(?:\|([^<>]*+))?>")
_QUOTE_MARK = re.compile(r"^(?:&gt;|>) ?", re.MULTILINE)
_QUOTE_TO_THE_END = re.compile(r"^(?:&gt;|>){3} ?", re.MULTILINE)
_NAMED_MENTION = re.compile(r"<(?:[@#]|!subteam\^)(\w++)\|[@#]?([^<>]{1,80}+)>")
_MENTIONED_ID = re.compile(r"(?<=[@#])\w+")
# By the element's type: its sign, and the field that says who is meant.
_MENTIONS = {
    "user": ("@", "user_id"),
    "canvas_user_mention": ("@", "user_id"),
    "usergroup": ("@", "usergroup_id"),
    "team": ("@", "team_id"),
    "broadcast": ("@", "range"),
    "channel": ("#", "channel_id"),
    "color": ("", "value"),
}


def from_mrkdwn(text: str) -> str:
    if "&" not in text and ">" not in text:
        return text
    text = _BRACKETED.sub(_bracketed, text)
    own, *quoted = _QUOTE_TO_THE_END.split(text, maxsplit=1)
    text = with_quotes_ended(_QUOTE_MARK.sub("> ", own)) + quote("".join(quoted))
    # Slack escapes only these three.
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _bracketed(found: re.Match[str]) -> str:
    target, label = found[1], found[2] or ""
    if target[0] in "@#":
        return target[0] + (label.lstrip("@#") or target[1:])
    if target.startswith("!date^"):  # then the time, its format and perhaps an address
        return link(label, "".join(target.split("^", 3)[3:]))
    if target[0] == "!":
        return "@" + (label.lstrip("@") or target[1:].removeprefix("subteam^"))
    return link(label, target)


def from_rich_text(element: Event) -> str:
    kind, inner = element.get("type"), mappings(element.get("elements"))
    if kind in ("rich_text", "rich_text_list"):
        return lines(map(from_rich_text, inner))
    if not inner:
        return _inline(element)
    # No gap, since a change of style may fall inside a word.
    text = "".join(map(from_rich_text, inner))
    return quote(text) if kind == "rich_text_quote" else text.rstrip("\n")


def _inline(element: Event) -> str:
    get, kind = element.get, string(element.get("type"))
    if kind == "emoji":
        tone = string(get("skin_tone"))
        return f":{string(get('name'))}:" + (tone and f":skin-tone-{tone}:")
    if kind in _MENTIONS:
        sign, field = _MENTIONS[kind]
        return sign + string(get(field))
    label = string(get("text") or get("label") or get("fallback") or get("format"))
    return link(label, string(get("url")))


def with_names(text: str, mrkdwn: str) -> str:
    """Rich text mentions by id alone. Its twin in `mrkdwn` may have the names."""
    if "|" not in mrkdwn or not (names := dict(_NAMED_MENTION.findall(mrkdwn))):
        return text
    return _MENTIONED_ID.sub(lambda found: names.get(found[0], found[0]), text)
