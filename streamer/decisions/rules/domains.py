"""Find the listed domains that a message's hosts belong to."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from streamer.decisions.rules.rule import Rule
from streamer.text.folded import FoldedBatch
from streamer.text.hosts import TopLevels, hosts_in, hosts_of, plain_hosts

_TOKEN = re.compile(r"[^\s<>()\[\]\"]+")


class DomainMatcher:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self._rules: dict[str, tuple[Rule, ...]] = {}
        for rule in rules:
            domains = [*rule.entries, *_in_unicode(rule.entries)]
            shared = {name: (*self._rules[name], rule) for name in domains if name in self._rules}
            self._rules |= dict.fromkeys(domains, (rule,)) | shared
        self._top_levels = TopLevels(self._rules)

    def hits(self, batch: FoldedBatch) -> Iterator[tuple[int, Rule]]:
        for row in self._top_levels.possible_rows(batch):
            document = batch.documents[row]
            is_plain = not document.traits and row not in batch.folded.changed
            for host in dict.fromkeys(
                plain_hosts(document.text) if is_plain else hosts_of(document)
            ):
                for rule in self._rules_for(host, document.community):
                    yield row, rule

    def without_allowed(self, text: str, community: str | None) -> str:
        """The text without the links and addresses whose every host is allowed."""

        def is_allowed(host: str) -> bool:
            return any(rule.allows for rule in self._rules_for(host, community))

        def kept(token: re.Match[str]) -> str:
            hosts = hosts_in(token[0]) if token[0].isascii() else []
            return "" if hosts and all(map(is_allowed, hosts)) else token[0]

        return _TOKEN.sub(kept, text)

    def _rules_for(self, host: str, community: str | None) -> list[Rule]:
        """From the host up. An allowed domain is an exception to the rules for those above it."""
        found: list[Rule] = []
        while "." in host:
            if rules := self._rules.get(host):
                found += (rule for rule in rules if rule.applies_in(community))
                if any(rule.allows for rule in found):
                    break
            host = host.partition(".")[2]
        return found


def _in_unicode(domains: Iterable[str]) -> Iterator[str]:
    for domain in domains:
        if "xn--" in domain:
            with suppress(UnicodeError):
                yield domain.encode().decode("idna")
