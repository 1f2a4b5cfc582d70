"""Streamer's own HTTP API."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

from streamer.api import appeals
from streamer.api.records import new_ids, read_each, valid_feedback, with_id
from streamer.errors import Forbidden, Unreadable
from streamer.events import MAX_ID_LENGTH, Message
from streamer.intake.reader import Incoming, incoming
from streamer.store.review.tokens import Token
from streamer.web.callers import (
    caller_of,
    check_count,
    check_scope,
    off_the_loop_if_long,
    parse,
    received,
    signed,
)
from streamer.web.context import Context, Unconfirmed, WebContext

# Requests that wait for the broker have their own threads, and so hold up no others.
SENDING_THREADS = 16

router = APIRouter(prefix="/v1")


@router.post("/score", summary="Score messages", operation_id="score")
async def score(request: Request) -> Response:
    """Takes one message or a list, and returns one verdict or a list in the same order. Each
    message is remembered, so feedback can name its id, and sending it again gets the same verdict.
    A message with no id is given a new one.
    """
    context, caller, body = await received(request)
    batch, is_list = await off_the_loop_if_long(_messages, body)
    if caller.communities:
        ids, communities = [m.id for m in batch], [m.document.community for m in batch]
        await to_thread.run_sync(check_scope, context, caller, ids, communities)
    judged = await context.scorer.judge(batch, remember=True) if batch else []
    verdicts = [each.stored for each in judged]
    if context.settings.web.publish_verdicts:
        keyed = [(m.id.encode(), verdict) for m, verdict in zip(batch, verdicts, strict=True)]
        send = partial(context.deliver, context.settings.topics.verdicts, keyed)
        await to_thread.run_sync(_confirm, "verdicts", send, limiter=request.app.state.senders)
    answer = b"[%b]" % b",".join(verdicts) if is_list else verdicts[0]
    return Response(answer, media_type="application/json")


@router.post("/feedback", summary="Send labels", operation_id="feedback", status_code=202)
async def feedback(request: Request) -> dict[str, int]:
    """Takes one label or a list, and answers once Kafka has confirmed them on the feedback topic,
    from which a worker learns them. If any is invalid, none is sent.
    """
    context, caller, body = await received(request)
    senders = request.app.state.senders
    return {
        "accepted": await to_thread.run_sync(_send_labels, context, caller, body, limiter=senders)
    }


@router.get("/explain", summary="Why a message got its verdict", operation_id="explain")
def explain(
    context: Context,
    caller: Annotated[Token, Depends(caller_of)],
    id: Annotated[str, Query(max_length=MAX_ID_LENGTH)],
) -> dict[str, Any]:
    """For an appeal, with a moderator's token. Returns the id's stored texts from the newest back,
    each with the verdict, thresholds, rules and campaign that it had then, and the id's labels.
    If a text is an unanswered audit, a person's next label answers it.
    """
    if caller.role == "client":
        raise Forbidden("a client's token cannot read messages: use a moderator's")
    if found := appeals.look_up(context.store, id, caller.communities):
        return found
    raise HTTPException(404, appeals.NOT_STORED)


def _messages(body: bytes) -> tuple[list[Incoming], bool]:
    """Also whether they came as a list."""
    records, ids = _records(body), new_ids()
    batch = read_each(
        records, lambda one: incoming(Message.model_validate(with_id(_object(one), next(ids))))
    )
    return batch, isinstance(records, list)


def _send_labels(context: WebContext, caller: Token, body: bytes) -> int:
    task, now = context.task, datetime.now(UTC)
    batch = read_each(
        _records(body), lambda one: signed(valid_feedback(_object(one), task), caller)
    )
    stated = [label.community for label in batch if label.community or label.has_body]
    check_scope(context, caller, [label.id for label in batch], stated)
    for index, label in enumerate(batch):
        # Of two labels for one message in a list, the later stands.
        label.timestamp = label.timestamp or now + timedelta(microseconds=index)
    _confirm("labels", lambda: context.send(batch))
    return len(batch)


def _confirm(what: str, send: Callable[[], dict[int, str]]) -> None:
    try:
        refused = send()
    except Unconfirmed as cause:
        raise Unconfirmed(f"the {what} were not confirmed, so send this again: {cause}") from None
    if refused:
        reasons = "; ".join(f"record {index}: {why}" for index, why in sorted(refused.items()))
        raise HTTPException(422, f"these {what} were refused, and any others taken: {reasons}")


def _records(body: bytes) -> Any:
    check_count(records := parse(body))
    return records


def _object(record: Any) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise Unreadable("a record is a JSON object")
    return record
