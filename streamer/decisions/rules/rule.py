"""A rule, and the one way to write each kind of entry."""

import re
from typing import Literal, NamedTuple, get_args

from streamer.decisions.rules.phrases import check_phrase
from streamer.decisions.rules.regexes import check_regex
from streamer.errors import Unreadable
from streamer.events import MAX_ID_LENGTH, as_name, canonical, storable
from streamer.task import Action
from streamer.text.hosts import MAX_HOST, hosts_in

WrittenKind = Literal["phrase", "regex", "domain", "author"]
WRITTEN_KINDS: tuple[WrittenKind, ...] = get_args(WrittenKind)
# The other kind comes from a decision on a campaign: see `copies`.
Kind = WrittenKind | Literal["copies"]

_AROUND_A_DOMAIN = re.compile(r"^(?:[a-z]+://|\*?\.|@|\|\|)|\.?(?::[0-9]+)?[/^]?$", re.IGNORECASE)


class Rule(NamedTuple):
    """It matches a message that has any of its entries. A name is unique in its community."""

    name: str
    kind: Kind
    entries: tuple[str, ...]
    action: Action
    community: str | None = None  # None is all of them
    expires_at: float | None = None
    shadow: bool = False  # its hits are recorded, and change no action
    number: int = 0  # until it is stored
    changed_by: str = ""
    changed_at: float = 0.0

    def applies_in(self, community: str | None) -> bool:
        return self.community is None or self.community == community

    def is_expired(self, now: float) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    @property
    def allows(self) -> bool:
        return self.action == "allow" and not self.shadow

    @property
    def is_approval(self) -> bool:
        """An approved campaign. It only keeps copies from being taken for a raid again."""
        return self.kind == "copies" and self.action == "allow"


def clean_entry(kind: WrittenKind, written: str) -> str:
    """As it is stored. Raises `Unreadable` for one that could not work."""
    entry = as_name(written.strip()) if kind == "author" else storable(written)
    if kind != "regex":
        entry = entry.strip()
    if not entry or len(entry) > MAX_ID_LENGTH or "\n" in entry or "\r" in entry:
        raise Unreadable(f"it must be one line of 1 to {MAX_ID_LENGTH:,} characters")
    if kind == "domain":
        return _clean_domain(entry)
    if kind == "author":
        return canonical(entry)
    (check_phrase if kind == "phrase" else check_regex)(entry)
    return entry


def _clean_domain(written: str) -> str:
    """In its ASCII form. People paste links, `*.example.org`, `||example.org^`, `example[.]org`."""
    domain = _AROUND_A_DOMAIN.sub("", written.replace("[.]", "."))
    if "/" in domain:
        raise Unreadable(
            "it has a path. Give the domain alone to match the whole site, or make it a phrase"
        )
    try:
        domain = domain.encode("idna").decode().lower()
    except UnicodeError:
        domain = ""
    if len(domain) > MAX_HOST or hosts_in(domain) != [domain]:
        raise Unreadable("it is no domain, such as example.org")
    return domain
