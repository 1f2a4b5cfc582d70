"""Find messages, label them, and read the history of labels."""

import time
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response

from streamer.api import appeals
from streamer.events import MAX_ID_LENGTH, Scope, storable
from streamer.store.messages.stored import StoredMessage
from streamer.store.review import decisions, edits, lookups, outbox, search
from streamer.store.review.current_labels import current_labels
from streamer.task import Truth
from streamer.web import cards, labelling
from streamer.web.choices import choices
from streamer.web.context import Context, Unconfirmed, WebContext
from streamer.web.forms import LAST_NUMBER, Before, chosen_truth, numbers
from streamer.web.rendering import page, see_other, unconfirmed
from streamer.web.sessions import Form, Moderator, SignedIn

EXCERPT_CHARACTERS, SHOWN_CHARACTERS = 280, 200_000
MOST_LABELLED = 1000  # at once
_NOTES = {
    "labelled": "Labelled.",
    "more": "Labelled. These older messages were not: label them too, if they should be.",
    "unticked": "Nothing was labelled. Tick the messages that your label is for.",
}
_SEARCHES = {"text": search.by_text, "author": search.by_author, "id": search.by_id}

Seq = Annotated[int, Path(ge=1, le=LAST_NUMBER)]
Typed = Annotated[str, Query(max_length=MAX_ID_LENGTH)]
router = APIRouter()


@router.get("/find")
def find(
    request: Request,
    context: Context,
    moderator: SignedIn,
    q: Typed = "",
    by: Literal["text", "author", "id"] = "text",
    before: Before = None,
    note: str = "",
) -> Response:
    store, task, now, q = context.store, context.task, time.time(), storable(q)
    outbox.try_to_reconcile(store.db, now)
    found = _search(context, by, q, before, moderator.view, search.PAGE)
    sought = q.strip() if by == "text" else ""
    return page(
        request,
        "find",
        q=q,
        by=by,
        cards=[cards.excerpt(message, sought, EXCERPT_CHARACTERS) for message in found.messages],
        labels=current_labels(store.db, found.messages),
        older=found.older,
        rows=search.history(store, id=q.strip(), scope=moderator.view)[0] if by == "id" else [],
        task=task,
        # No keys: a stray one must not label a page of messages.
        choices=[choice._replace(key=None) for choice in choices(task, None, None)],
        most=MOST_LABELLED,
        note=_NOTES.get(note),
        last=decisions.last_summary(store.db, moderator.name, now, moderator.scope)
        if note
        else None,
        here=_address(by, q),
    )


@router.post("/find")
def label_found(context: Context, moderator: SignedIn, form: Form) -> Response:
    """Label the ticked messages, or all that the search finds. The model learns each text once."""
    store, now, truth = context.store, time.time(), chosen_truth(form, context.task)
    by, q, scope = form.get("by", ""), form.get("q", ""), moderator.narrowed_to(form.get("where"))
    outbox.reconcile(store.db, now)
    if form.get("covers") == "all" and by in _SEARCHES:
        before = max(numbers(form, "newest"), default=0) + 1
        batch, older = _search(context, by, q[:MAX_ID_LENGTH], before, scope, MOST_LABELLED)
    else:
        batch, older = search.by_seqs(store, numbers(form, "seq")[:MOST_LABELLED], scope), None
    if not batch:
        return see_other(_address(by, q, note="unticked"))
    texts = {message.document: message.seq for message in batch}
    learnt = set(list(texts.values())[: search.PAGE])
    try:
        labelling.label(context, moderator.name, batch, truth, now, False, learnt)
    except Unconfirmed as cause:
        raise Unconfirmed(unconfirmed("label", cause)) from None
    if older:
        return see_other(_address(by, q, note="more", before=older))
    return see_other(_address(by, q, note="labelled"))


@router.get("/messages/{seq}")
def show_message(request: Request, context: Context, moderator: SignedIn, seq: Seq) -> Response:
    outbox.try_to_reconcile(context.store.db, time.time())
    return _show(request, context, moderator, _message(context, moderator, seq))


@router.post("/messages/{seq}")
def correct(
    request: Request, context: Context, moderator: SignedIn, seq: Seq, form: Form
) -> Response:
    outbox.reconcile(context.store.db, time.time())
    message, truth = _message(context, moderator, seq), chosen_truth(form, context.task)
    lookups.note(context.store.db, [message])
    try:
        labelling.label(context, moderator.name, [message], truth, time.time(), from_queue=False)
    except Unconfirmed as cause:
        return _show(request, context, moderator, message, unconfirmed("label", cause), truth)
    return see_other(f"/messages/{seq}")


@router.post("/messages/{seq}/look-up")
def look_up(context: Context, moderator: SignedIn, seq: Seq, _: Form) -> Response:
    """It takes a step of its own, since the queue links here for the rest of a long text."""
    outbox.reconcile(context.store.db, time.time())
    lookups.note(context.store.db, [_message(context, moderator, seq)])
    return see_other(f"/messages/{seq}")


@router.get("/history")
def history(
    request: Request, context: Context, moderator: SignedIn, by: Typed = "", before: Before = None
) -> Response:
    rows, older = search.history(
        context.store, before, storable(by).strip() or None, scope=moderator.view
    )
    return page(request, "history", rows=rows, older=older, by=by)


def _search(
    context: WebContext, by: str, q: str, before: int | None, scope: Scope, limit: int
) -> search.Found:
    # Spaces around a pasted value are seldom meant, but an id or a name may have them.
    for wanted in dict.fromkeys([q.strip(), q] if q.strip() or by != "text" else []):
        if wanted and any(found := _SEARCHES[by](context.store, wanted, before, scope, limit)):
            return found
    return search.Found([])


def _address(by: str, q: str, **more: object) -> str:
    return f"/find?{urlencode({'by': by, 'q': q} | more)}"


def _message(context: WebContext, moderator: Moderator, seq: int) -> StoredMessage:
    for message in search.by_seqs(context.store, [seq], None):
        moderator.check_may_see([message])
        return message
    raise HTTPException(404, "This message is not stored. It may have expired, or been erased.")


def _show(
    request: Request,
    context: WebContext,
    moderator: Moderator,
    message: StoredMessage,
    problem: str | None = None,
    chosen: Truth | None = None,
) -> Response:
    is_looked_up = bool(lookups.seqs_among(context.store.db, [message]))
    task, card = context.task, cards.marked_card(context, message, SHOWN_CHARACTERS, is_looked_up)
    label = current_labels(context.store.db, [message])[message.seq]
    return page(
        request,
        "message",
        503 if problem else 200,
        task=task,
        card=card,
        why=card.verdict and appeals.why(message),
        is_open_audit=message.is_open_audit,
        edit=edits.edit_of(context.store.db, message),
        choices=choices(task, card.verdict, chosen or label.truth),
        label=label,
        rows=search.history(context.store, id=message.id, scope=moderator.scope)[0],
        last=decisions.last_summary(context.store.db, moderator.name, time.time(), moderator.scope),
        problem=problem,
    )
