"""The queue: label, skip and undo."""

import re
import time
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response

from streamer.store.messages.stored import StoredMessage
from streamer.store.review import claims, decisions, edits, outbox, queue, search
from streamer.store.review.campaigns import waiting_campaigns
from streamer.task import Truth
from streamer.web import campaigns, cards, labelling
from streamer.web.choices import choices
from streamer.web.context import Context, Unconfirmed, WebContext
from streamer.web.forms import chosen_truth, numbers
from streamer.web.grouping import next_group, stands_for_campaign
from streamer.web.rendering import page, see_other, unconfirmed
from streamer.web.sessions import Fields, Form, Moderator, SignedIn, on_this_server

SHOWN_CHARACTERS, MOST_COUNTED = 10_000, 10_000
_NONE_TICKED = "Nothing was labelled. Tick the messages that your label is for, or skip."
_NOTES = {
    "taken": "Not labelled: that item had been labelled already, or had gone to someone else.",
    "partly": "Some of that group had gone to someone else. The rest were labelled.",
    "grown": "Not labelled: more texts have joined that raid. Look at it again.",
    "undone": "Undone.",
    "overtaken": "Where someone else has labelled a message since, their label stands.",
    "nothing": "That decision has been undone already, or is too old to undo.",
}

router = APIRouter()


@router.get("/")
def show_queue(request: Request, context: Context, moderator: SignedIn, note: str = "") -> Response:
    group = next_group(context.store, moderator.name, time.time(), context.scorer, moderator.view)
    return _show(request, context, moderator, group, note=_NOTES.get(note))


@router.post("/label")
def label(request: Request, context: Context, moderator: SignedIn, form: Form) -> Response:
    """Covers the messages that the form names, and no others."""
    store, name, now = context.store, moderator.name, time.time()
    truth, seqs = chosen_truth(form, context.task), numbers(form, "seq")
    if not seqs:
        return _show(
            request, context, moderator, _current(context, moderator), 422, _NONE_TICKED, truth
        )
    outbox.reconcile(store.db, now)
    queue.ungroup(store.db, _unticked(form), now, moderator.scope)
    moderator.check_may_see(search.by_seqs(store, seqs, None))
    covered = {
        message.seq: message for message in claims.claim(store.db, name, seqs, now, moderator.scope)
    }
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
        return _show(request, context, moderator, group, 503, unconfirmed("label", cause), truth)
    return see_other("/" if len(group) == len(set(seqs)) else "/?note=partly")


@router.post("/campaign")
def decide_campaign(
    request: Request, context: Context, moderator: SignedIn, form: Form
) -> Response:
    now, truth = time.time(), chosen_truth(form, context.task)
    if not re.fullmatch("[0-7][0-9a-f]{15}", form.get("campaign", "")):
        raise HTTPException(422, "`campaign` takes a campaign's id.")
    listed, ticked = set(numbers(form, "listed_seqs")), set(numbers(form, "ticked_seq"))
    newest, size = (max(numbers(form, name), default=0) for name in ("shown", "messages"))
    shown = campaigns.Shown(int(form["campaign"], 16), newest, size, listed - ticked)
    if listed and not ticked:
        return _show(
            request, context, moderator, _current(context, moderator), 422, _NONE_TICKED, truth
        )
    scope = moderator.narrowed_to(form.get("where"))
    outbox.reconcile(context.store.db, now)
    if campaigns.has_grown(context, shown, scope):
        return see_other("/?note=grown")
    try:
        count = campaigns.decide(context, moderator.name, shown, truth, scope, now)
    except Unconfirmed as cause:
        problem = unconfirmed("label", cause)
        return _show(request, context, moderator, _current(context, moderator), 503, problem, truth)
    return see_other("/" if count else "/?note=taken")


@router.post("/skip")
def skip(context: Context, moderator: SignedIn, form: Form) -> Response:
    now = time.time()
    queue.ungroup(context.store.db, _unticked(form), now, moderator.scope)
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
    decision = decisions.next_to_undo(context.store.db, moderator.name, now, moderator.scope)
    # A page left open must not undo some later decision that it never showed.
    if decision is None or form.get("decision") != str(decision.at):
        return see_other("/?note=nothing")
    try:
        changes = labelling.undo(context, decision, now)
    except Unconfirmed as cause:
        group = _current(context, moderator)
        return _show(request, context, moderator, group, 503, unconfirmed("undo", cause))
    if len(changes) < len(decision.changes):
        return see_other("/?note=overtaken")
    if back := form.get("back"):
        return see_other(on_this_server(back))
    return see_other(
        "/?note=undone" if changes[0].dequeues else f"/messages/{changes[0].message.seq}"
    )


def _current(context: WebContext, moderator: Moderator) -> list[StoredMessage]:
    return next_group(context.store, moderator.name, time.time(), scope=moderator.view)


def _unticked(form: Fields) -> set[int]:
    """The messages that were unticked from a group. If all were, none differs from the rest."""
    ticked = set(numbers(form, "seq"))
    return set(numbers(form, "shown")) - ticked if ticked else set()


def _show(
    request: Request,
    context: WebContext,
    moderator: Moderator,
    group: list[StoredMessage],
    status: int = 200,
    problem: str | None = None,
    chosen: Truth | None = None,
    note: str | None = None,
) -> Response:
    db, task, scope = context.store.db, context.task, moderator.view
    item = None
    if group and stands_for_campaign(group[0]):
        item = campaigns.item(context, group[0], scope)
    card = (
        cards.marked_card(context, item.first if item else group[0], SHOWN_CHARACTERS)
        if group
        else None
    )
    shared: dict[str, Any] = {
        "page": "queue",
        "task": task,
        "card": card,
        "choices": choices(task, card.verdict if card else None, chosen),
        "raids": waiting_campaigns(db, scope),
        "waiting": queue.length(db, MOST_COUNTED, scope),
        "most": MOST_COUNTED,
        "last": decisions.last_summary(db, moderator.name, time.time(), moderator.scope),
        "note": note,
        "problem": problem,
    }
    if item:
        return page(
            request, "campaign", status, **shared, item=item, hours=context.policy.raid_hours
        )
    return page(
        request,
        "queue",
        status,
        **shared,
        edit=edits.edit_of(db, group[0]) if group else None,
        variants=cards.variants(group) if len(group) > 1 else [],
        seqs=[message.seq for message in group],
        lacks_labels=not group and context.scorer.lacks_labels,
    )
