"""Facts about an email's headers, as `kind:value` tokens."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice
from urllib.parse import unquote

from streamer.text.mail_headers import Headers
from streamer.text.mail_parts import Part
from streamer.text.mail_trait_list import host_traits, route_traits

MAX_HEADER_NAMES = 80
MAX_HOPS = 12
MAX_HOSTS = 30
_VALUE_LENGTH = 300

# Headers added by an earlier filter or by a mailbox give away the label of seed mail, and are
# absent or forged on live mail.
_IS_IGNORED = re.compile(
    r".*(?:spam|virus|junk|phish|bogosity|scan|filter|amavis|razor|pyzor|crm114|dcc-).*"
    r"|(?:x-)?(?:status|keywords|lines|content-length|label)"
    r"|x-(?:uid|imap|mozilla-|evolution|gm-(?:thrid|labels|msgid)|gmail-|folder|forefront|ms-exch"
    r"|ms-office365|microsoft-|proofpoint|barracuda|ironport|mimecast|cmae|sieve|sa-|scl|bayes"
    r"|rbl|assp|kmail-|apple-|account-key|tuid|brightmail|sophos|tm-as|vade|quarantine).*"
).fullmatch
_FILTER_TAG = re.compile(
    r"(?:[\[{(]|\*{1,9}) ?(?:(?:possible|probable|suspected|likely) )?(?:spam|junk)\??"
    r"(?:[ :=(]{1,2}[\d.]{1,8}\)?)? ?(?:[\]})]|\*{1,9}):? ?",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W_]{1,30}|[!$%?]")
_NAME = re.compile(r"[^\W\d_]{2,30}")
_ADDRESS = re.compile(r"(?<![\w.+=%-])([\w.+=%-]{1,64})@([\w.-]{1,100})")
_DOMAIN = re.compile(r"[\w.-]+")
# Takes every character that RFC 5322 allows before the @, since erasure looks an author up by it.
WHOLE_ADDRESS = re.compile(r"(?<![^\s<>(),;:\"])[^\s<>(),;:\"@]{1,64}@[\w.-]{1,255}")
_NOT_THE_ADDRESS = re.compile(r'"[^"]*"|\([^()]*\)')
_LINK_HOST = re.compile(r"://(?:[^\s/@<>\"]{0,100}+@)?([\w.%-]{1,100})")
_AUTHENTICATION = re.compile(r"\b(?:spf|dkim|dmarc)=[a-z]{1,12}")
_SIGNER = re.compile(r"\bd=([\w.-]{1,100})")
_ZONE = re.compile(r":\d\d +([+-]\d{4}|[a-z]{1,5}\b)")
_SHAPES = str.maketrans("0123456789abcdefghijklmnopqrstuvwxyz ", "9" * 10 + "a" * 26 + "_")
_ALPHANUMERIC_RUN = re.compile(r"[a9]+")

_ADDRESS_HEADERS = (
    "from", "reply-to", "return-path", "sender", "errors-to", "to", "cc", "delivered-to",
)  # fmt: skip
_WORD_HEADERS = (
    "x-mailer", "user-agent", "x-mimeole", "organization", "precedence", "x-priority",
    "x-msmail-priority", "importance", "mime-version", "list-id", "list-unsubscribe",
    "list-post", "mailing-list", "x-mailing-list", "auto-submitted", "content-language",
    "x-accept-language",
)  # fmt: skip
_READ_HEADERS = {
    *_ADDRESS_HEADERS,
    *_WORD_HEADERS,
    "message-id",
    "date",
    "authentication-results",
    "dkim-signature",
}


def untagged(subject: str) -> str:
    return _FILTER_TAG.sub("", subject)


def address_in(value: str, address: re.Pattern[str] = _ADDRESS) -> str:
    """The mailbox of a From header. A display name may pose as another address."""
    bare = _NOT_THE_ADDRESS.sub("", value) if '"' in value or "(" in value else value
    found = address.search(bare, bare.rfind("<") + 1) or address.search(value)
    return found[0].lower() if found else ""


def header_traits(headers: Headers, subject: str, sender: str, sender_name: str) -> list[str]:
    traits = [_each("subject", _WORD.findall(subject[:_VALUE_LENGTH])[:40])]
    if subject.isupper():
        traits.append("subject-style:capitals")
    traits.append(_each("from-name", _NAME.findall(sender_name[:100])[:8]))
    traits += islice(filter(None, map(_header_name_trait, headers)), MAX_HEADER_NAMES)
    for name in filter(_READ_HEADERS.__contains__, headers):
        value = headers[name][0][:_VALUE_LENGTH]
        if name == "message-id":
            traits.append(_id_traits(value))
        else:
            traits.append(_zone_trait(value) if name == "date" else _value_traits(name, value))
    recipients = "".join(headers.get("to", []) + headers.get("cc", [])).count("@")
    traits.append(f"recipients:{recipients.bit_length()}")
    hops = headers.get("received", [])
    traits.append(f"hops:{min(len(hops), MAX_HOPS)}")
    if len(hops) > MAX_HOPS:
        hops = hops[: MAX_HOPS // 2] + hops[-MAX_HOPS // 2 :]
    return [*traits, *_mismatches(headers, sender), route_traits(hops)]


def part_traits(part: Part) -> list[str]:
    traits = ["type:" + part.media_type]
    if part.charset:
        traits.append("charset:" + part.charset)
    if part.transfer_encoding:
        traits.append("encoding:" + part.transfer_encoding[:20])
    return traits


def attachment_traits(media_type: str, filename: str) -> list[str]:
    extensions = unquote(filename[-1000:]).split(".")[1:][-2:]
    return ["attachment:" + media_type] + [
        "extension:" + found[0] for name in extensions if (found := _WORD.search(name))
    ]


def link_traits(kind: str, text: str) -> list[str]:
    if (first := text.find("://")) < 0:
        return []
    hosts = islice(dict.fromkeys(_LINK_HOST.findall(text, first)), MAX_HOSTS)
    return [host_traits(kind, unquote(host).lower()) for host in hosts]


@lru_cache(maxsize=4096)
def _header_name_trait(name: str) -> str:
    return "" if _IS_IGNORED(name) else "header:" + name


@lru_cache(maxsize=8192)  # most values recur from mail to mail
def _value_traits(name: str, value: str) -> str:
    value = value.lower()
    if name in _ADDRESS_HEADERS:
        return " ".join(_addresses(name, value))
    if name == "authentication-results":
        return _each("authentication", _AUTHENTICATION.findall(value))
    if name == "dkim-signature":
        return host_traits("signer", found[1]) if (found := _SIGNER.search(value)) else ""
    return _each(name, _WORD.findall(value)[:12])


def _each(kind: str, words: Sequence[str]) -> str:
    return f"{kind}:{f' {kind}:'.join(words)}" if words else ""


def _id_traits(message_id: str) -> str:
    local, _, domain = message_id.lower().strip("<>").partition("@")
    host = host_traits("message-id", domain.partition(">")[0][:100])
    return f"message-id-shape:{_shape(local)} {host}"


def _zone_trait(date: str) -> str:
    return "zone:" + (found[1] if (found := _ZONE.search(date.lower())) else "none")


def _addresses(name: str, value: str) -> Iterable[str]:
    if name == "from":
        value = address_in(value)
    for local, domain in _ADDRESS.findall(value)[:5] or [("", "none")]:
        yield f"{name}:{local}@{domain}"
        yield host_traits(name, domain)
        if name == "from":
            yield "from-shape:" + _shape(local)


def _shape(text: str) -> str:
    """`20260102.ab12$x` has the shape `9.x$a`."""
    classes = "".join(text[:80].split()).translate(_SHAPES)
    return _ALPHANUMERIC_RUN.sub(_run_shape, classes)[:20] or "none"


def _run_shape(run: re.Match[str]) -> str:
    return "a" if "9" not in run[0] else "9" if "a" not in run[0] else "x"


def _mismatches(headers: Headers, sender: str) -> list[str]:
    domain = _site(sender)
    return [
        "mismatch:" + name
        for name in ("reply-to", "return-path", "message-id")
        if name in headers and _site(headers[name][0]) != domain
    ]


def _site(address: str) -> list[str]:
    found = _DOMAIN.match(address, address.rfind("@") + 1)
    return found[0].lower().split(".")[-2:] if found else []
