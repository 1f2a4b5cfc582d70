"""The queue: label, skip and undo."""

import time

from fastapi import APIRouter, Request, Response

from streamer.store.messages.stored import StoredMessage
from streamer.store.review import claims, decisions, edits, outbox, queue
from streamer.task import Truth
from streamer.web import cards, labelling
from streamer.web.choices import choices
from streamer.web.context import Context, Unconfirmed, WebContext
from streamer.web.forms import chosen_truth, numbers
from streamer.web.grouping import next_group
from streamer.web.rendering import page, see_other, unconfirmed
from streamer.web.sessions import Fields, Form, SignedIn

SHOWN_CHARACTERS, MOST_COUNTED = 10_000, 10_000
_NOTES = {
    "taken": "Not labelled: that item had been labelled already, or had gone to someone else.",
    "partly": "Some of that group had gone to someone else. The rest were labelled.",
    "undone": "Undone.",
    "overtaken": "Where someone else has labelled a message since, their label stands.",
    "nothing": "That decision has been undone already, or is too old to undo.",
}

router = APIRouter()


@router.get("/")
def show_queue(request: Request, context: Context, moderator: SignedIn, note: str = "") -> Response:
    group = next_group(context.store, moderator.name, time.time(), context.scorer)
    return _show(request, context, moderator.name, group, note=_NOTES.get(note))


@router.post("/label")
def label(request: Request, context: Context, moderator: SignedIn, form: Form) -> Response:
    """Covers the messages that the form names, and no others."""
    store, name, now = context.store, moderator.name, time.time()
    truth, seqs = chosen_truth(form, context.task), numbers(form, "seq")
    if not seqs:
        problem = "Nothing was labelled. Tick the messages that your label is for, or skip."
        return _show(request, context, name, next_group(store, name, now), 422, problem, truth)
    outbox.reconcile(store.db, now)
    queue.ungroup(store.db, _unticked(form), now)
    covered = {message.seq: message for message in claims.claim(store.db, name, seqs, now)}
    first_tries = outbox.arrived_unconfirmed(store.db, name, seqs)
    covered |= {seq: change.message for seq, change in first_tries.items()}
    if not covered:
        last = decisions.next_to_undo(store.db, name, now)
        is_repeat = last and set(last.seqs) == set(seqs) and last.changes[0].label.truth == truth
        return see_other("/" if is_repeat else "/?note=taken")
    group = [covered[seq] for seq in sorted(covered, reverse=True)]
    try:
        labelling.label(context, name, group, truth, now, from_queue=True)
    except Unconfirmed as cause:
        return _show(request, context, name, group, 503, unconfirmed("label", cause), truth)
    return see_other("/" if len(group) == len(set(seqs)) else "/?note=partly")


@router.post("/skip")
def skip(context: Context, moderator: SignedIn, form: Form) -> Response:
    now = time.time()
    queue.ungroup(context.store.db, _unticked(form), now)
    claims.skip(context.store.db, moderator.name, numbers(form, "shown"), now)
    return see_other("/")


@router.post("/unskip")
def unskip(context: Context, moderator: SignedIn, _: Form) -> Response:
    claims.release(context.store.db, moderator.name)
    return see_other("/")


@router.post("/undo")
def undo(request: Request, context: Context, moderator: SignedIn, form: Form) -> Response:
    now = time.time()
    outbox.reconcile(context.store.db, now)
    decision = decisions.next_to_undo(context.store.db, moderator.name, now)
    # A page left open must not undo some later decision that it never showed.
    if decision is None or form.get("decision") != str(decision.at):
        return see_other("/?note=nothing")
    try:
        changes = labelling.undo(context, decision, now)
    except Unconfirmed as cause:
        group = next_group(context.store, moderator.name, now)
        return _show(request, context, moderator.name, group, 503, unconfirmed("undo", cause))
    if len(changes) < len(decision.changes):
        return see_other("/?note=overtaken")
    return see_other(
        "/?note=undone" if changes[0].dequeues else f"/messages/{changes[0].message.seq}"
    )


def _unticked(form: Fields) -> set[int]:
    """The messages that were unticked from a group. If all were, none differs from the rest."""
    ticked = set(numbers(form, "seq"))
    return set(numbers(form, "shown")) - ticked if ticked else set()


def _show(
    request: Request,
    context: WebContext,
    moderator: str,
    group: list[StoredMessage],
    status: int = 200,
    problem: str | None = None,
    chosen: Truth | None = None,
    note: str | None = None,
) -> Response:
    task = context.task
    card = cards.marked_card(context, group[0], SHOWN_CHARACTERS) if group else None
    return page(
        request,
        "queue",
        status,
        task=task,
        card=card,
        edit=edits.edit_of(context.store.db, group[0]) if group else None,
        choices=choices(task, card.verdict if card else None, chosen),
        variants=cards.variants(group) if len(group) > 1 else [],
        seqs=[message.seq for message in group],
        waiting=queue.length(context.store.db, MOST_COUNTED),
        most=MOST_COUNTED,
        lacks_labels=not group and context.scorer.lacks_labels,
        last=decisions.next_to_undo(context.store.db, moderator, time.time()),
        note=note,
        problem=problem,
    )
