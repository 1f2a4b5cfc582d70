"""All the rules in force, ready to match, and what they decide for each message."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from streamer.decisions.rules.copies import CopyMatcher
from streamer.decisions.rules.domains import DomainMatcher
from streamer.decisions.rules.phrases import PhraseMatcher
from streamer.decisions.rules.regexes import MAX_CHARACTERS, RegexMatcher, compiled
from streamer.decisions.rules.rule import Kind, Rule
from streamer.events import canonical
from streamer.task import Action
from streamer.text.document import Document
from streamer.text.folded import FoldedBatch

Span = tuple[int, int]
# Each search may read to the end of the text, so removing every match could take quadratic time.
_MOST_REMOVED = 10


class Ruling(NamedTuple):
    """What the rules make of a message that one or more of them match."""

    rules: list[Rule]
    action: Action | None  # None leaves it to raids and the model
    # If an allowed phrase, pattern or domain matched: the message without it. The model may hold
    # only the rest against the message, and a spammer gains nothing by adding the allowed part.
    remainder: Document | None = None
    is_no_raid: bool = False  # its author is allowed, or a moderator has approved its like


class _Hit(NamedTuple):
    rule: Rule
    action: Action  # the rule's, except that a near copy is only reviewed
    span: Span | None = None  # of a phrase


class RuleBook:
    def __init__(self, rules: Iterable[Rule] = (), now: float = 0.0) -> None:
        live = [rule for rule in rules if not rule.is_expired(now)]
        self.valid_until = min((rule.expires_at or math.inf for rule in live), default=math.inf)
        by_kind: dict[Kind, list[Rule]] = defaultdict(list)
        for rule in live:
            by_kind[rule.kind].append(rule)
        self._authors: dict[str, list[Rule]] = defaultdict(list)
        for author, rule in zip(*_entries(by_kind["author"]), strict=True):
            self._authors[author].append(rule)
        phrases, self._phrase_rules = _entries(by_kind["phrase"])
        regexes, self._regex_rules = _entries(by_kind["regex"])
        self._phrases = PhraseMatcher(phrases) if phrases else None
        self._regexes = RegexMatcher(regexes) if regexes else None
        self._domains = DomainMatcher(by_kind["domain"]) if by_kind["domain"] else None
        self._copies = CopyMatcher(by_kind["copies"]) if by_kind["copies"] else None

    def match(
        self, batch: FoldedBatch, authors: Sequence[str | None], raid_letters: int
    ) -> dict[int, Ruling]:
        """By row. `raid_letters` is the setting of that name, which tells near copies too."""
        by_row: dict[int, list[_Hit]] = defaultdict(list)
        for row, hit in self._hits(batch, authors, raid_letters):
            if hit.rule.applies_in(batch.documents[row].community):
                by_row[row].append(hit)
        return {row: self._ruling(batch, row, hits) for row, hits in by_row.items()}

    def _hits(
        self, batch: FoldedBatch, authors: Sequence[str | None], raid_letters: int
    ) -> Iterator[tuple[int, _Hit]]:
        for row, author in enumerate(authors if self._authors else ()):
            for rule in self._authors.get(canonical(author), ()) if author else ():
                yield row, _Hit(rule, rule.action)
        for row, phrase, span in self._phrases.hits(batch) if self._phrases else ():
            rule = self._phrase_rules[phrase]
            yield row, _Hit(rule, rule.action, span)
        for row, pattern in self._regexes.hits(batch) if self._regexes else ():
            rule = self._regex_rules[pattern]
            yield row, _Hit(rule, rule.action)
        for row, rule in self._domains.hits(batch) if self._domains else ():
            yield row, _Hit(rule, rule.action)
        for row, rule, is_exact in self._copies.hits(batch, raid_letters) if self._copies else ():
            yield row, _Hit(rule, rule.action if is_exact or rule.is_approval else "review")

    def _ruling(self, batch: FoldedBatch, row: int, hits: list[_Hit]) -> Ruling:
        """The order is: an allowed author, block rules, review rules."""
        allowing = [hit for hit in hits if hit.rule.allows]
        spans = sorted(hit.span for hit in allowing if hit.span)
        if spans:
            hits = _without_excepted(hits, spans)
        rules = list({id(hit.rule): hit.rule for hit in hits if not hit.rule.is_approval}.values())
        kinds = {hit.rule.kind for hit in allowing}
        if "author" in kinds:
            return Ruling(rules, "allow", is_no_raid=True)
        actions = {hit.action for hit in hits if not hit.rule.shadow}
        if "block" in actions or "review" in actions:
            return Ruling(
                rules, "block" if "block" in actions else "review", None, "copies" in kinds
            )
        remainder = self._remainder(batch, row, allowing, spans) if kinds - {"copies"} else None
        return Ruling(rules, None, remainder, "copies" in kinds)

    def _remainder(
        self, batch: FoldedBatch, row: int, allowing: list[_Hit], spans: list[Span]
    ) -> Document:
        document, text, pieces, done = batch.documents[row], batch.text(row), [], 0
        for start, end in spans:
            pieces.append(text[done:start])
            done = max(done, end)
        text, traits = " ".join([*pieces, text[done:]]), document.traits
        for rule in {id(hit.rule): hit.rule for hit in allowing}.values():
            if rule.kind == "regex" and len(text) <= MAX_CHARACTERS:
                for pattern in rule.entries:
                    text = compiled(pattern).sub(" ", text, count=_MOST_REMOVED)
            elif rule.kind == "domain" and self._domains:
                text = self._domains.without_allowed(text, document.community)
                traits = self._domains.without_allowed(traits, document.community)
        return Document(text, traits, document.community)


def _entries(rules: list[Rule]) -> tuple[list[str], list[Rule]]:
    """Every entry, and the rule of each."""
    return [e for r in rules for e in r.entries], [r for r in rules for _ in r.entries]


def _without_excepted(hits: list[_Hit], allowed: list[Span]) -> list[_Hit]:
    """A phrase inside a longer one that is allowed does not count, as `tit` in `blue tit`."""
    around: dict[int, list[Span]] = defaultdict(list)
    for span in allowed:
        for at in range(*span):
            around[at].append(span)
    return [
        hit
        for hit in hits
        if not (
            (own := hit.span) and any(own != span and own[1] <= span[1] for span in around[own[0]])
        )
    ]
