"""Messages as the templates show them. An open audit's verdict is hidden, so as not to bias it."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from streamer.decisions.explain import as_judged
from streamer.store.messages.stored import StoredMessage
from streamer.store.review import reports, search
from streamer.task import Label, Task
from streamer.text.hosts import hosts_of
from streamer.text.written import placed_words, words_of
from streamer.verdict import Verdict, current_verdict, decode_verdict, label_of
from streamer.web.context import WebContext

_OFFERED = "The model has few labels, and one for this message would teach it much."
_TOP_LEVEL = re.compile(r"\.(?:[^\W\d_]{2,}|xn--[\w-]+)$")
_DOMAINS, _DOMAINS_READ = 5, 100


class Piece(NamedTuple):
    text: str
    marked: bool = False


class Card(NamedTuple):
    seq: int
    id: str
    revision: int
    received_at: float
    author: str | None
    channel: str | None
    community: str | None
    pieces: list[Piece]
    unshown: int  # characters past the end of the pieces
    verdict: Verdict | None
    marked_for: Label | None = None  # what the marked words point to
    reporters: int = 0
    remarks: Sequence[str] = ()
    domains: Sequence[str] = ()  # those that a rule could be made for


class Variant(NamedTuple):
    """The messages of a group that have one text. The pieces mark how it differs from the first."""

    pieces: list[Piece]
    cards: list[Card]


def card(message: StoredMessage, characters: int, is_looked_up: bool = False) -> Card:
    verdict = (
        None if message.is_open_audit and not is_looked_up else decode_verdict(message.verdict)
    )
    facts = message.seq, message.id, message.revision, message.received_at
    text, unshown = message.text[:characters], max(0, len(message.text) - characters)
    return Card(
        *facts, message.author, message.channel, message.community, [Piece(text)], unshown, verdict
    )


def marked_card(
    context: WebContext, message: StoredMessage, characters: int, is_looked_up: bool = False
) -> Card:
    plain = card(message, characters, is_looked_up)._replace(
        reporters=reports.reporters(context.store.db, message.seq), domains=_domains(message)
    )
    if plain.verdict is None:
        return plain
    label = suspected(plain.verdict, context.task)
    words = dict(context.scorer.telling_words(as_judged(message.document, plain.verdict), label))
    pieces, remarks = mark(plain.pieces[0].text, words), context.scorer.remarks(message, [*words])
    is_unflagged = plain.verdict["action"] == "allow" and not (plain.reporters or message.campaign)
    if message.queued and is_unflagged and not is_looked_up and context.scorer.has_few_labels:
        remarks.insert(0, _OFFERED)
    marked_for = label if any(piece.marked for piece in pieces) else None
    return plain._replace(pieces=pieces, marked_for=marked_for, remarks=remarks)


def _domains(message: StoredMessage) -> list[str]:
    """A mail's traits name the domains above each host too, which are left out."""
    hosts = dict.fromkeys(host.removeprefix("www.") for host in hosts_of(message.document))
    named = [host for host in hosts if _TOP_LEVEL.search(host)][:_DOMAINS_READ]
    return [d for d in named if not any(host.endswith(f".{d}") for host in named)][:_DOMAINS]


def excerpt(message: StoredMessage, wanted: str, characters: int) -> Card:
    """The part of the text where a search found it."""
    text, plain = message.text, card(message, characters)
    if not (wanted and (match := re.search(search.pattern(wanted), text))):
        return plain
    start = 0 if match.end() <= characters else max(0, match.start() - characters // 4)
    end = max(start + characters, match.end())
    lead = ("…" if start else "") + text[start : match.start()]
    pieces = [Piece(lead), Piece(match[0], True), Piece(text[match.end() : end])]
    return plain._replace(pieces=pieces, unshown=max(0, len(text) - end))


def variants(group: Sequence[StoredMessage]) -> list[Variant]:
    """The first message's text comes first."""
    by_text: dict[str, list[Card]] = defaultdict(list)
    for message in group:
        by_text[message.text].append(card(message, 0))
    usual = set(words_of(group[0].text))
    return [Variant(mark(text, set(words_of(text)) - usual), by_text[text]) for text in by_text]


def suspected(verdict: Verdict, task: Task) -> Label:
    """The verdict's label, or for a normal one, the class that came nearest."""
    verdict = current_verdict(verdict, task)
    label = label_of(verdict)
    if task.is_flagged(label) or not task.flags:
        return label
    scores = {name: score for name, score in verdict["scores"].items() if name != task.normal}
    return task.label_for(max(scores, key=scores.__getitem__)) if scores else label


def mark(text: str, words: Collection[str]) -> list[Piece]:
    pieces: list[Piece] = []
    done = 0
    for word, start in placed_words(text) if words else ():
        if word in words:
            end = start + len(word)
            if start < done:  # Pairs of Chinese characters overlap.
                pieces[-1] = Piece(pieces[-1].text + text[done:end], True)
            else:
                pieces += [Piece(text[done:start]), Piece(word, True)]
            done = end
    return [*pieces, Piece(text[done:])]
