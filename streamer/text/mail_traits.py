"""Facts about an email's headers, as `kind:value` tokens."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, islice
from urllib.parse import unquote

from streamer.text.mail_parts import Headers, Part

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
_HOP_TOKEN = re.compile(r"[a-z0-9][a-z0-9._-]*")
_LINK_HOST = re.compile(r"://(?:[^\s/@<>\"]{0,100}@)?([\w.%-]{1,100})")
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
    traits = ["subject:" + word for word in _WORD.findall(subject[:_VALUE_LENGTH])[:40]]
    if subject.isupper():
        traits.append("subject-style:capitals")
    traits += ["from-name:" + word for word in _NAME.findall(sender_name[:100])[:8]]
    traits += islice(filter(None, map(_header_name_trait, headers)), MAX_HEADER_NAMES)
    for name, values in headers.items():
        if name in _READ_HEADERS:
            traits += _value_traits(name, values[0][:_VALUE_LENGTH])
    recipients = "".join(headers.get("to", []) + headers.get("cc", [])).count("@")
    traits.append(f"recipients:{recipients.bit_length()}")
    hops = headers.get("received", [])
    traits.append(f"hops:{min(len(hops), MAX_HOPS)}")
    return traits + _mismatches(headers, sender) + _route(hops)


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
    if "://" not in text:
        return []
    hosts = islice(dict.fromkeys(_LINK_HOST.findall(text)), MAX_HOSTS)
    return [trait for host in hosts for trait in _host(kind, unquote(host).lower())]


@lru_cache(maxsize=4096)
def _header_name_trait(name: str) -> str:
    return "" if _IS_IGNORED(name) else "header:" + name


@lru_cache(maxsize=8192)  # most values recur from mail to mail
def _value_traits(name: str, value: str) -> Sequence[str]:
    value = value.lower()
    if name in _ADDRESS_HEADERS:
        return list(_addresses(name, value))
    if name == "message-id":
        local, _, domain = value.strip("<>").partition("@")
        return [f"{name}-shape:{_shape(local)}", *_host(name, domain.partition(">")[0][:100])]
    if name == "date":
        return ["zone:" + (found[1] if (found := _ZONE.search(value)) else "none")]
    if name == "authentication-results":
        return ["authentication:" + result for result in _AUTHENTICATION.findall(value)]
    if name == "dkim-signature":
        return _host("signer", found[1]) if (found := _SIGNER.search(value)) else []
    return [f"{name}:{word}" for word in _WORD.findall(value)[:12]]


@lru_cache(maxsize=8192)
def _host(kind: str, host: str) -> tuple[str, ...]:
    """A host and the domains above it, or an IP address's networks."""
    labels = ("".join(host.split()).strip(".") or "none").split(".")
    if len(labels) == 4 and all(label.isdigit() for label in labels):
        return f"{kind}:ip", *(f"{kind}:{'.'.join(labels[:n])}." for n in (1, 2, 3))
    traits = [f"{kind}:{'.'.join(labels)}"]
    for count in range(1, min(len(labels), 4)):
        traits.append(f"{kind}:{'.'.join(labels[-count:])}")
    return tuple(traits)


def _addresses(name: str, value: str) -> Iterable[str]:
    if name == "from":
        value = address_in(value)
    for local, domain in _ADDRESS.findall(value)[:5] or [("", "none")]:
        yield f"{name}:{local}@{domain}"
        yield from _host(name, domain)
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


def _route(hops: list[str]) -> list[str]:
    if len(hops) > MAX_HOPS:
        hops = hops[: MAX_HOPS // 2] + hops[-MAX_HOPS // 2 :]
    # The date follows the semicolon, and the queue id differs in every mail.
    routes = (hop.partition(";")[0].partition(" id ")[0][:_VALUE_LENGTH] for hop in hops)
    return list(chain.from_iterable(map(_hop, routes)))


@lru_cache(maxsize=4096)
def _hop(route: str) -> tuple[str, ...]:
    traits = chain.from_iterable(map(_hop_word, route.lower().split()[:20]))
    return tuple(dict.fromkeys(traits))[:40]


@lru_cache(maxsize=8192)
def _hop_word(word: str) -> tuple[str, ...]:
    traits: list[str] = []
    for token in _HOP_TOKEN.findall(word)[:3]:
        if token.isalpha():
            traits.append("received:" + token[:30])
        elif "." in token and (token[-1].isalpha() or token.count(".") == 3):
            traits += _host("received", token[-100:])
    return tuple(traits)
