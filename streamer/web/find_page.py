"""Find a message, correct it, and read the history of labels."""

import time
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response

from streamer.events import MAX_ID_LENGTH, storable
from streamer.store.messages.stored import StoredMessage
from streamer.store.review import decisions, edits, outbox, search
from streamer.store.review.current_labels import current_labels
from streamer.task import Truth
from streamer.web import cards, labelling
from streamer.web.choices import choices
from streamer.web.context import Context, Unconfirmed, WebContext
from streamer.web.forms import LAST_NUMBER, Before, chosen_truth
from streamer.web.rendering import page, see_other, unconfirmed
from streamer.web.sessions import Form, SignedIn

EXCERPT_CHARACTERS, SHOWN_CHARACTERS = 280, 200_000
_SEARCHES = {"text": search.by_text, "author": search.by_author, "id": search.by_id}

Seq = Annotated[int, Path(ge=1, le=LAST_NUMBER)]
Typed = Annotated[str, Query(max_length=MAX_ID_LENGTH)]
router = APIRouter()


@router.get("/find")
def find(
    request: Request,
    context: Context,
    _: SignedIn,
    q: Typed = "",
    by: Literal["text", "author", "id"] = "text",
    before: Before = None,
) -> Response:
    outbox.reconcile(context.store.db, time.time())
    q, found = storable(q), search.Found([])
    # Spaces around a pasted value are seldom meant, but an id or a name may have them.
    for wanted in filter(None, dict.fromkeys([q.strip(), q])):
        if (found := _SEARCHES[by](context.store, wanted, before)) != search.Found([]):
            break
    sought = q.strip() if by == "text" else ""
    return page(
        request,
        "find",
        q=q,
        by=by,
        cards=[cards.excerpt(message, sought, EXCERPT_CHARACTERS) for message in found.messages],
        labels=current_labels(context.store.db, found.messages),
        older=found.older,
        rows=search.history(context.store, id=q.strip())[0] if by == "id" else [],
    )


@router.get("/messages/{seq}")
def show_message(request: Request, context: Context, moderator: SignedIn, seq: Seq) -> Response:
    return _show(request, context, moderator.name, _message(context, seq))


@router.post("/messages/{seq}")
def correct(
    request: Request, context: Context, moderator: SignedIn, seq: Seq, form: Form
) -> Response:
    message, truth = _message(context, seq), chosen_truth(form, context.task)
    try:
        labelling.label(context, moderator.name, [message], truth, time.time(), from_queue=False)
    except Unconfirmed as cause:
        return _show(request, context, moderator.name, message, unconfirmed("label", cause), truth)
    return see_other(f"/messages/{seq}")


@router.get("/history")
def history(
    request: Request, context: Context, _: SignedIn, by: Typed = "", before: Before = None
) -> Response:
    rows, older = search.history(context.store, before, storable(by).strip() or None)
    return page(request, "history", rows=rows, older=older, by=by)


def _message(context: WebContext, seq: int) -> StoredMessage:
    outbox.reconcile(context.store.db, time.time())
    if message := search.by_seq(context.store, seq):
        return message
    raise HTTPException(404, "This message is not stored. It may have expired, or been erased.")


def _show(
    request: Request,
    context: WebContext,
    moderator: str,
    message: StoredMessage,
    problem: str | None = None,
    chosen: Truth | None = None,
) -> Response:
    task, card = context.task, cards.marked_card(context, message, SHOWN_CHARACTERS)
    label = current_labels(context.store.db, [message])[message.seq]
    return page(
        request,
        "message",
        503 if problem else 200,
        task=task,
        card=card,
        edit=edits.edit_of(context.store.db, message),
        choices=choices(task, card.verdict, chosen or label.truth),
        label=label,
        rows=search.history(context.store, id=message.id)[0],
        last=decisions.next_to_undo(context.store.db, moderator, time.time()),
        problem=problem,
    )
