"""A moderator's decisions. Each is noted, then sent, and takes effect once it has arrived."""

from collections.abc import Sequence
from datetime import UTC, datetime

from streamer.events import Feedback
from streamer.store.messages.recent import StoredMessage
from streamer.store.review import confirming, decisions
from streamer.store.review.decisions import Change, Decision, Word
from streamer.task import Truth
from streamer.web.cards import is_open_audit
from streamer.web.context import Unconfirmed, WebContext


def label(
    context: WebContext,
    moderator: str,
    batch: Sequence[StoredMessage],
    truth: Truth,
    now: float,
    from_queue: bool,
) -> None:
    """Only the queue answers audits: a message that someone looked for is no random sample."""
    words, changes = decisions.last_words(context.store, batch), []
    late = decisions.arrived_late(context.store, moderator, list(words))
    for message in batch:
        last, first_try = words[message.seq], late.get(message.seq)
        said = Word(truth, True, moderator, _after(last, now), logged=False)
        if first_try and (from_queue or first_try.said.truth == truth):
            changes.append(first_try._replace(said=said))
        else:
            settles = message.queued and (from_queue or not is_open_audit(message))
            changes.append(Change(message, said, last, settles))
    decision = Decision(now, changes)
    decisions.record(context.store, moderator, decision)
    _send(context, [_feedback(c.message, c.said, from_queue) for c in changes])
    confirming.confirm(context.store, moderator, decision)


def undo(context: WebContext, moderator: str, decision: Decision, now: float) -> list[Change]:
    """Retract the labels, and restore any earlier ones under their authors' names, except where
    someone else has spoken since."""
    words = decisions.last_words(context.store, [change.message for change in decision.changes])
    changes, batch = [], []
    for change in decision.changes:
        message, _, earlier, settles = change
        if not change.stands(last := words[message.seq]):
            continue
        said = Word(None, True, moderator, _after(last, now), logged=False)
        batch.append(_feedback(message, said))
        # A label for the figures alone leaves the one before it in the model.
        beneath = [] if earlier.learn else [decisions.learnt_by(context.store, message, earlier.at)]
        # The retraction takes an audit's answer with it, so one from before is given again.
        was_answered = not (settles or message.queued)
        for word in (*beneath, earlier):
            if word.truth is not None:
                said = word._replace(at=_after(said, now), logged=False)
                batch.append(_feedback(message, said, was_answered))
        changes.append(Change(message, said, last, settles))
    decisions.record_undo(context.store, moderator, Decision(decision.at, changes))
    _send(context, batch)
    confirming.confirm_undo(context.store, moderator, decision, changes, now)
    return changes


def _after(earlier: Word, now: float) -> float:
    """The later stamp wins, so a correction must outrank a label from a clock that runs ahead.
    Whole milliseconds come back from the topic unchanged."""
    return round(max(now, earlier.at + 0.002), 3)


def _feedback(message: StoredMessage, said: Word, answers_audit: bool = False) -> Feedback:
    return Feedback.model_validate(
        {
            "id": message.id,
            "revision": message.revision,
            "labels" if isinstance(said.truth, dict) else "label": said.truth,
            "moderator": said.moderator,
            "timestamp": datetime.fromtimestamp(said.at, UTC),
            "audit": answers_audit and message.audit_chance is not None,
            "learn": said.learn,
        }
    )


def _send(context: WebContext, batch: Sequence[Feedback]) -> None:
    if refused := context.send(batch):
        raise Unconfirmed(f"Kafka refused it: {next(iter(refused.values()))}")
