"""Telegram's two forms of formatted text: entities and rich messages."""

from streamer.intake.presets.fields import Event, mapping, mappings, string, strings
from streamer.intake.presets.files import file_name
from streamer.intake.presets.writing import lines, link, quote

_QUOTES = "blockquote", "expandable_blockquote"


def with_entities(text: str, entities: list[Event]) -> str:
    """The address behind a link follows the quote that it is in, or else the whole text."""
    # Offsets count UTF-16 code units.
    units = text.encode("utf-16-le", "surrogatepass")
    spans = [(*_span(entity), entity) for entity in entities]
    spans.sort(key=lambda span: (span[0], span[2].get("type") not in _QUOTES))
    passages: list[tuple[str, list[str]]] = []  # the own words before each quote, and its lines
    addresses: list[str] = []
    done = 0
    for start, end, entity in spans:
        if entity.get("type") in _QUOTES and done <= start < end:
            passages.append((_decoded(units[done:start]), [_decoded(units[start:end])]))
            done = end
        elif address := string(entity.get("url")):
            (passages[-1][1] if start < done else addresses).append(address)
    if not passages:
        return lines([text, *addresses])
    parts = [part for own, quoted in passages for part in (own, quote(lines(quoted)))]
    return lines([*parts, _decoded(units[done:]), *addresses])


def _span(entity: Event) -> tuple[int, int]:
    offset, length = entity.get("offset"), entity.get("length")
    if type(offset) is int and type(length) is int and offset >= 0:
        return 2 * offset, 2 * (offset + length)
    return 0, 0


def _decoded(units: bytes) -> str:
    return units.decode("utf-16-le", "replace").strip()


def button(button: Event) -> str:
    addresses = strings([button, button.get("web_app"), button.get("login_url")], "url")
    label = _rich_text(button.get("text"))
    return lines([label, *addresses, *strings(button.get("copy_text"), "text")])


def from_rich_blocks(node: object) -> str:
    if type(node) is list:
        return lines(map(from_rich_blocks, node))
    if type(node) is not dict:
        return string(node)
    get, document = node.get, mapping(node.get("document"))
    words = lines([_rich_text(get("summary")), _rich_text(node), from_rich_blocks(get("blocks"))])
    caption = get("caption")
    return lines([
        quote(words) if get("type") in _QUOTES else words,
        from_rich_blocks([get("items"), get("cells")]),
        *map(button, mappings(get("buttons"))),
        *strings(get("audio"), "title", "performer"),
        file_name(document.get("file_name"), document.get("mime_type")),
        _rich_text(caption),
        _rich_text(get("credit") or mapping(caption).get("credit")),
    ])  # fmt: skip


def _rich_text(node: object) -> str:
    if type(node) is list:
        # No gap, since a change of style may fall inside a word.
        return "".join(map(_rich_text, node))
    if type(node) is not dict:
        return string(node)
    get = node.get
    if "button" in node:
        return f"\n{button(mapping(get('button')))}\n"
    label = _rich_text(get("text")) or string(get("expression") or get("alternative_text"))
    target = string(get("email_address") or get("phone_number"))
    if target and target not in label:
        return f"{label} {target}"
    return link(label, string(get("url")))
