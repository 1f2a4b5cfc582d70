"""Why a stored message got its verdict, by what held at the time."""

from collections.abc import Iterator
from typing import Any

from streamer.api.labels import describe_label
from streamer.decisions.explain import NO_TEXT, QUOTE
from streamer.decisions.grounds import Grounds, Obstacle, decode_grounds
from streamer.decisions.raids import campaign_id
from streamer.events import Scope, as_name
from streamer.plurals import counted
from streamer.store.labels import undoing
from streamer.store.messages.stored import StoredMessage
from streamer.store.review import lookups, search
from streamer.store.store import Store
from streamer.task import label_text
from streamer.times import iso_time
from streamer.verdict import Verdict, decode_verdict, label_of

MOST_SHOWN = 100  # of an id's texts, and of its labels
_CLASSES_SHOWN = 6
NOT_STORED = (
    "nothing is stored under this id. The message may have expired, been erased, or never been kept"
)
_OBSTACLES: dict[Obstacle, str] = {
    "shadow": "Nothing was being blocked there, as the policy was in shadow.",
    "actions": "The policy's actions did not let the model block this class.",
    "quote": "Its own words fell short of blocking, and the model never blocks on a quote.",
    "evidence": "The model had not earned the right to block this class.",
}


def look_up(store: Store, id: str, scope: Scope = None) -> dict[str, Any] | None:
    """An id's texts and its labels, from the newest back. None if it has neither.

    An unanswered audit among them is answered by a person's next label.
    """
    id = as_name(id)
    # A mail's id is its Message-ID, which mail logs often give without its brackets.
    return _look_up(store, id, scope) or (_look_up(store, f"<{id}>", scope) if "@" in id else None)


def _look_up(store: Store, id: str, scope: Scope) -> dict[str, Any] | None:
    found = search.by_id(store, id, scope=scope, limit=MOST_SHOWN).messages
    _, rows = undoing.latest(store, undoing.Choice(id, scope=scope), MOST_SHOWN)
    # Row 7 of a seed file need not be message 7 on the topic.
    labels = [describe_label(row, with_verdict=True) for row in rows if not row.seed]
    if not (found or labels):
        return None
    lookups.note(store.db, found)
    return {"id": id, "messages": list(map(describe_message, found)), "labels": labels}


def describe_message(message: StoredMessage) -> dict[str, Any]:
    verdict = decode_verdict(message.verdict)
    grounds = decode_grounds(message.grounds) if message.grounds else None
    return {
        "id": message.id,
        "revision": message.revision,
        "timestamp": iso_time(message.received_at),
        "author": message.author,
        "channel": message.channel,
        "community": message.community,
        "text": message.text,
        "traits": message.traits,
        "verdict": verdict,
        "model_action": message.model_action or verdict["action"],
        "thresholds": grounds and _thresholds(grounds, verdict),
        "rules": [rule._asdict() for rule in grounds.rules] if grounds else [],
        "campaign": None if message.campaign is None else campaign_id(message.campaign),
        "unanswered_audit": message.is_open_audit,
        "why": why(message),
    }


def why(message: StoredMessage) -> list[str]:
    """In sentences, in the order in which it was decided."""
    verdict = decode_verdict(message.verdict)
    label, score = label_text(label_of(verdict)), verdict["score"]
    told = [f"Model {verdict['model_version']} said {label}, with a score of {_shown(score)}."]
    if len(scores := verdict["scores"]) > 2 or "labels" in verdict:
        likeliest = sorted(scores, key=scores.__getitem__, reverse=True)[:_CLASSES_SHOWN]
        told.append(f"By class: {', '.join(f'{c} {_shown(scores[c])}' for c in likeliest)}.")
    if not verdict["ready"]:
        told.append("It had too few labels to flag anything.")
    elif message.document.is_blank:
        told.append(NO_TEXT)
    if "quote" in verdict:
        told.append(QUOTE[verdict["quote"]])
    if message.grounds:
        grounds = decode_grounds(message.grounds)
        told += _against_thresholds(message, verdict, grounds)
        told += _on_rules(grounds)
    else:
        told.append("Streamer 0.1 stored it, and kept no thresholds.")
    told += _on_campaign(message, verdict)
    alone = f" The model's own was {message.model_action}." if message.model_action else ""
    return [*told, f"So its action was {verdict['action']}.{alone}"]


def _thresholds(grounds: Grounds, verdict: Verdict) -> dict[str, Any]:
    flag: object = next(iter(grounds.flag), None)
    if len(grounds.flag) > 1:
        flag = _by_class(grounds, verdict)
    return {"flag": flag, "review": grounds.review, "block": grounds.block}


def _by_class(grounds: Grounds, verdict: Verdict) -> dict[str, float]:
    """Only an ordinal task's first class has none."""
    return dict(zip(list(verdict["scores"])[-len(grounds.flag) :], grounds.flag, strict=True))


def _against_thresholds(
    message: StoredMessage, verdict: Verdict, grounds: Grounds
) -> Iterator[str]:
    if not verdict["ready"] or message.document.is_blank:
        return
    is_multilabel = "labels" in verdict
    if len(grounds.flag) > 1:
        each = (f"{name} {_shown(at)}" for name, at in _by_class(grounds, verdict).items())
        yield f"The thresholds were: {', '.join(each)}."
    elif grounds.flag:
        what = "each label" if is_multilabel else "flagging"
        yield f"The threshold for {what} was {_shown(grounds.flag[0])}."
    if (
        grounds.flag
        and not is_multilabel
        and message.flagged != (verdict["score"] > grounds.flag[0])
    ):
        yield "A person's label on this exact text overrode the threshold."
    if grounds.block is not None:
        yield f"The threshold for blocking its class was {_shown(grounds.block)}."
    if grounds.obstacle:
        yield _OBSTACLES[grounds.obstacle]
    if not message.flagged and (message.model_action or verdict["action"]) == "review":
        limit = f"over {_shown(grounds.review)}" if grounds.review else "under 0.5"
        yield f"It was not flagged, but a score {limit} was uncertain enough for a review."


def _on_rules(grounds: Grounds) -> Iterator[str]:
    for rule in grounds.rules:
        effect = "was in shadow, and changed nothing" if rule.shadow else f"said {rule.action}"
        yield f"The rule “{rule.name}” matched, and {effect}."


def _on_campaign(message: StoredMessage, verdict: Verdict) -> Iterator[str]:
    if raid := verdict.get("campaign"):
        size = f"{raid['messages']:,} messages by {counted(raid['authors'], 'author')}"
        yield f"It was part of the raid {raid['id']}, by then {size}."
    elif message.campaign is not None:
        id = campaign_id(message.campaign)
        yield f"After its verdict it was found to be part of the raid {id}."


def _shown(score: float) -> str:
    """With all its digits, since a score may be a millionth from its threshold."""
    return f"{score:.6f}".rstrip("0").removesuffix(".")
