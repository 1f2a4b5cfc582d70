"""A campaign as a moderator sees it, and what their one decision on it does."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from streamer.decisions.raids import campaign_id
from streamer.decisions.rules.copies import entries_for
from streamer.decisions.rules.rule import Rule
from streamer.events import Scope
from streamer.store.messages.stored import StoredMessage
from streamer.store.review import campaigns, search
from streamer.store.review.campaigns import Waiting
from streamer.store.rules import from_campaigns
from streamer.task import Action, Truth
from streamer.text.written import words_of
from streamer.web import cards, labelling
from streamer.web.context import WebContext
from streamer.web.grouping import likeness

LEARNT = 5  # Of a campaign's texts, the model learns this many. Thousands would tip it over.
SHOWN_TEXTS, SHOWN_CHARACTERS = 50, 500
_COMPARED = 5000  # the newest messages, from which the texts to show are chosen


class Text(NamedTuple):
    card: cards.Card  # of one message that has it. It marks the words that the first text lacks.
    copies: int


class Item(NamedTuple):
    id: str
    newest: int  # the last `seq` that was there to be seen
    first: StoredMessage  # with the commonest text
    size: Waiting
    texts: list[Text]  # the first's, and then from the least like it: one may not belong


def item(context: WebContext, newest: StoredMessage, scope: Scope) -> Item:
    db, number = context.store.db, newest.campaign or 0
    latest = [m for m in campaigns.waiting(db, number, scope, _COMPARED) if m.seq <= newest.seq]
    by_text = _by_text(latest or [newest])
    first = max(by_text.values(), key=len)[0]
    alike = likeness([text[:SHOWN_CHARACTERS] for text in (first.text, *by_text)])
    others = sorted(by_text.keys() - {first.text}, key=lambda t: (alike[t[:SHOWN_CHARACTERS]], t))
    usual, texts = set(words_of(first.text)), []
    for text in [first.text, *others][:SHOWN_TEXTS]:
        card, start = cards.card(by_text[text][-1], SHOWN_CHARACTERS), text[:SHOWN_CHARACTERS]
        marked = card._replace(pieces=cards.mark(start, set(words_of(start)) - usual))
        texts.append(Text(marked, len(by_text[text])))
    return Item(
        campaign_id(number), newest.seq, first, campaigns.size(db, number, scope, newest.seq), texts
    )


class Shown(NamedTuple):
    """What the page showed of a campaign, as its form sends it back."""

    number: int
    newest: int
    messages: int
    unticked: set[int]  # a message of each text to leave out


def has_grown(context: WebContext, shown: Shown, scope: Scope) -> bool:
    """Whether it has gained older messages since, as by merging, which nobody has looked at."""
    return (
        campaigns.size(context.store.db, shown.number, scope, shown.newest).messages
        > shown.messages
    )


def decide(
    context: WebContext, moderator: str, shown: Shown, truth: Truth, scope: Scope, now: float
) -> int:
    """Label what was shown, and any exact copies that have come since. Returns how many."""
    db, number = context.store.db, shown.number
    found = campaigns.waiting(db, number, scope) + campaigns.unconfirmed(
        db, number, moderator, scope
    )
    by_text = _by_text([message for _, message in sorted({m.seq: m for m in found}.items())])
    unticked = {m.text for m in search.by_seqs(context.store, list(shown.unticked), scope)}
    campaigns.detach(db, [message.seq for text in unticked for message in by_text.pop(text, [])])
    covered = [copies for copies in by_text.values() if copies[0].seq <= shown.newest]
    if not covered:
        return 0
    # One message for each text, from the commonest.
    texts = [copies[0] for copies in sorted(covered, key=len, reverse=True)]
    batch = [message for copies in covered for message in copies]
    learnt = {message.seq for message in texts[:LEARNT]}
    labelling.label(context, moderator, batch, truth, now, from_queue=True, learnt=learnt)
    name = f"campaign:{campaign_id(number)}:{shown.newest}"
    from_campaigns.add(db, _rules(context, name, texts, truth, scope, now), moderator, now)
    return len(batch)


def _rules(
    context: WebContext,
    name: str,
    texts: Sequence[StoredMessage],
    truth: Truth,
    scope: Scope,
    now: float,
) -> list[Rule]:
    """What becomes of later copies, in the communities that the decision was for."""
    policy = context.policy
    action: Action = "block" if context.task.is_flagged(truth) else "allow"
    entries = entries_for([message.document for message in texts], policy.raid_letters)
    expires_at = now + 3600 * policy.raid_hours
    return [Rule(name, "copies", entries, action, where, expires_at) for where in scope or [None]]


def _by_text(batch: Sequence[StoredMessage]) -> dict[str, list[StoredMessage]]:
    by_text = defaultdict(list)
    for message in batch:
        by_text[message.text].append(message)
    return by_text
