"""Where a link really leads, as far as its own text tells. Nothing is ever fetched."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

import numpy as np
from pydantic_core import Url

from streamer.compiled import Codes, Ints, kernel
from streamer.text.alphabet import code_points
from streamer.text.blanks import IS_BLANK
from streamer.text.loose_base64 import FROM_URL_SAFE, decode_digits

# Thai to Burmese, Khmer, Chinese, Japanese and Korean put no blank before or after a link.
UNSPACED = r"\u0e00-\u109f\u1780-\u17ff\u3003-\u9fff\uac00-\ud7ff"
MAX_WRAPPERS = 5

_LONGEST_START = 300  # of a word, before the tail that makes it a possible link
_SPACE, _NEWLINE, _DOT, _COLON = b" \n.:"
_IS_BLANK, _STARTS_TAIL = 1, 2
_KINDS = (_IS_BLANK * IS_BLANK).astype(np.uint8)
_KINDS[list(b"/\\%?")] = _STARTS_TAIL
# Most links have a host in plain letters, and nothing after it that could be another.
_SIMPLE = re.compile(
    r"[<(\[]?https?://[a-z][\w.-]*+(?:/[\w./~#-]*+)?[>)\],.]*+", re.ASCII
).fullmatch
_MAY_WRAP = re.compile(r"xn--|\.goog|/amp/|/s/|aHR0c").search
_HOST = rf"(?:[^\s/\\?#&<>\"'()\[\],;!*|、。{UNSPACED}]|。(?=[a-z0-9]))++"
_SCHEME = r"h[tx]{2}ps?:[/\\]++"
_LINK = re.compile(rf"({_SCHEME})({_HOST})|(?<![\w.%-])[\w-]++\.[\w.-]++(?=[/?])", re.IGNORECASE)
_PLAIN = re.compile(r"https?://(?!\d)(?!.*xn--)[\w.-]+[:.]?\d*", re.IGNORECASE | re.ASCII).fullmatch
_WRAPPED = re.compile(
    rf"{_SCHEME}({_HOST})"
    # With no scheme, only a redirector's usual parameters and the paths of AMP caches count.
    r"|(?:(?:ur[li]|\b[uqr]|\bto|target|dest\w{0,7}|redir\w{0,6}|link|next|continue)=/*+"
    rf"|/amp/(?:s/)?|^/[cvi]/s/)(?!{_SCHEME})({_HOST})",
    re.IGNORECASE,
)
_NAMED_HOST = re.compile(r"[^@]+\.(?!(?:html?|php|aspx?)$)[^\W\d_]{2,}").fullmatch
_BASE64 = re.compile(r"aHR0c[\w+/-]++", re.ASCII)  # "http"
_PROOFPOINT = re.compile(r"https?-3A__[^&]*+")
_TRANSLATED = ".translate.goog"


def unwrap_links(text: str) -> str:
    """Each link gets its host as a browser reads it, and is followed by the links that it wraps.
    The wrapper stays, or any link could pose as one."""
    spans = np.empty((len(text) // 2, 2), np.int64)
    pieces, done = [], 0
    for start, end in spans[: _possible_links(code_points(text), spans)].tolist():
        token = text[(start := max(start, done)) : end]
        if (new := _unwrapped(token)) != token:
            pieces += [text[done:start], new]
            done = end
    return "".join([*pieces, text[done:]]) if pieces else text


def host_of(link: str) -> str:
    """By the WHATWG URL Standard. It is empty if a browser would find none."""
    try:
        return (Url(link).unicode_host() or "").rstrip(".")
    except ValueError:
        return ""


@kernel
def _possible_links(codes: Codes, spans: Ints) -> int:
    """Fills in the words that have a tail, and a dot or a colon. Returns how many there are."""
    count = end = 0
    for tail in range(len(codes)):
        if _KINDS[min(codes[tail], len(_KINDS) - 1)] != _STARTS_TAIL or tail < end:
            continue
        start, end = tail, tail + 1
        while end < len(codes) and _KINDS[min(codes[end], len(_KINDS) - 1)] != _IS_BLANK:
            end += 1
        if end == tail + 1:
            continue
        while start > max(0, tail - _LONGEST_START) and codes[start - 1] not in (_SPACE, _NEWLINE):
            start -= 1
        for at in range(start, end):
            if codes[at] in (_DOT, _COLON):
                spans[count, 0], spans[count, 1] = start, end
                count += 1
                break
    return count


def _unwrapped(token: str) -> str:
    if (_SIMPLE(token) and not _MAY_WRAP(token)) or not (link := _LINK.search(token)):
        return token
    outer, rest = link[0], token[link.end() :]
    if link[1] and not _PLAIN(outer) and (host := host_of(f"http://{link[2]}")):
        outer = f"{'https' if link[1][4] in 'sS' else 'http'}://{host}"
        token = token[: link.start()] + outer + rest.replace("\\", "/")
    if not (names := [*_translated(outer), *_wrapped_names(rest)]):
        return token
    hosts = dict.fromkeys(filter(None, (host_of(f"http://{name}") for name in names)))
    return " ".join([token, *(f"https://{host}" for host in hosts)])


def _translated(link: str) -> Iterator[str]:
    """Google's translating proxy writes a host's dots as dashes, and doubles its own dashes."""
    if link.lower().endswith(_TRANSLATED):
        name = link[: -len(_TRANSLATED)].rpartition("/")[2]
        yield "-".join(part.replace("-", ".") for part in name.split("--"))


def _wrapped_names(rest: str) -> list[str]:
    """The hosts in a link's path and query, under any layers of encoding."""
    for _ in range(MAX_WRAPPERS):
        if (decoded := _decoded(rest)) == rest:
            break
        rest = decoded
    found = _WRAPPED.findall(rest) if "." in rest or ":" in rest else ()
    return [after or bare for after, bare in found if after or _NAMED_HOST(bare)]


def _decoded(text: str) -> str:
    if "aHR0c" in text:
        text = _BASE64.sub(lambda digits: f" {_from_base64(digits[0])} ", text)
    if "-3A__" in text:
        text = _PROOFPOINT.sub(lambda link: link[0].replace("-", "%").replace("_", "/"), text)
    return unquote(text)


def _from_base64(digits: str) -> str:
    return decode_digits(digits.encode().translate(FROM_URL_SAFE)).decode(errors="replace")
