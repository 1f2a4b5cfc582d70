"""A moderator's decisions. Each is noted, then sent, and takes effect once it has arrived."""

from collections.abc import Container, Sequence
from datetime import UTC, datetime

from streamer.events import Feedback
from streamer.store.messages.stored import StoredMessage
from streamer.store.review import lookups, outbox
from streamer.store.review.current_labels import current_labels, learnt_by
from streamer.store.review.decisions import Change, Decision, HumanLabel
from streamer.task import Truth, label_field
from streamer.web.context import Unconfirmed, WebContext

_SENT_AT_ONCE = 2000  # Each lot has its own time limit, so a campaign of any size gets through.


def label(
    context: WebContext,
    moderator: str,
    batch: Sequence[StoredMessage],
    truth: Truth,
    now: float,
    from_queue: bool,
    learnt: Container[int] | None = None,
) -> None:
    """An audit is answered from the queue, or once it has been looked up. The results of a search
    are no random sample.

    With `learnt`, only those `seq`s teach the model and count in the figures, and the others get
    bulk labels. One that corrects what the model has learnt always teaches it.
    """
    db, changes, labels = context.store.db, [], []
    current, looked_up = current_labels(db, batch), lookups.seqs_among(db, batch)
    first_tries = outbox.arrived_unconfirmed(db, moderator, list(current))
    for message in batch:
        previous, first_try = current[message.seq], first_tries.get(message.seq)
        corrects = previous.learn and previous.truth is not None
        learn = learnt is None or message.seq in learnt or corrects
        new = HumanLabel(truth, learn, moderator, _after(previous, now), False, bulk=not learn)
        answers = from_queue or (message.seq in looked_up and not new.bulk)
        labels.append(_feedback(message, new, answers))
        if first_try and (from_queue or first_try.label.truth == truth):
            changes.append(first_try._replace(label=new))
        else:
            dequeues = message.queued and (answers or not message.is_open_audit)
            changes.append(Change(message, new, previous, dequeues))
    decision = Decision(moderator, now, changes)
    outbox.record(db, decision)
    _send(context, labels)
    outbox.confirm(db, decision)


def undo(context: WebContext, decision: Decision, now: float) -> list[Change]:
    """Retract the labels, and restore any earlier ones under their authors' names. A message that
    someone else has labelled since is left as it is."""
    db, changes, batch = context.store.db, [], []
    current = current_labels(db, [change.message for change in decision.changes])
    for change in decision.changes:
        message, previous = change.message, change.previous
        if not change.stands(undone := current[message.seq]):
            continue
        new = HumanLabel(
            None, True, decision.moderator, _after(undone, now), False, change.label.bulk
        )
        batch.append(_feedback(message, new))
        # If the previous label was for the metrics only, the model had learnt a still older one.
        learnt = [] if previous.learn else [learnt_by(db, message, previous.at)]
        # A retraction also withdraws an audit's answer, so an earlier answer is given again.
        was_answered = not (change.dequeues or message.queued)
        for restored in (*learnt, previous):
            if restored.truth is not None:
                new = restored._replace(at=_after(new, now), logged=False)
                batch.append(_feedback(message, new, was_answered))
        changes.append(Change(message, new, undone, change.dequeues))
    reversal = decision._replace(changes=changes)
    outbox.record(db, reversal, is_undo=True)
    _send(context, batch)
    outbox.confirm_undo(db, decision, reversal, now)
    return changes


def _after(earlier: HumanLabel, now: float) -> float:
    """A time for a label that must outrank an earlier one, whose clock may have run ahead. It is in
    whole milliseconds, which come back from the topic unchanged."""
    return round(max(now, earlier.at + 0.002), 3)


def _feedback(message: StoredMessage, label: HumanLabel, answers_audit: bool = False) -> Feedback:
    optional = {"bulk": label.bulk, "community": message.community}
    return Feedback.model_validate(
        {
            "id": message.id,
            "revision": message.revision,
            label_field(label.truth): label.truth,
            "moderator": label.moderator,
            "timestamp": datetime.fromtimestamp(label.at, UTC),
            "audit": answers_audit and message.audit_chance is not None,
            "learn": label.learn,
        }
        | {name: value for name, value in optional.items() if value}
    )


def _send(context: WebContext, batch: Sequence[Feedback]) -> None:
    for start in range(0, len(batch) or 1, _SENT_AT_ONCE):
        if refused := context.send(batch[start : start + _SENT_AT_ONCE]):
            raise Unconfirmed(f"it was refused: {next(iter(refused.values()))}")
