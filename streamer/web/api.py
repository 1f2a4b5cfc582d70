"""The HTTP API. Nothing here returns a stored message's text."""

import json
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from streamer.api.records import read_each, valid_feedback
from streamer.errors import Forbidden, Unreadable
from streamer.events import MAX_ID_LENGTH, Feedback, Message
from streamer.intake.reader import incoming
from streamer.store.review import search, tokens
from streamer.store.review.tokens import Token
from streamer.web.context import Context, Unconfirmed, WebContext
from streamer.web.guard import read_body

MOST_RECORDS = 1000
SENDING_THREADS = 16

router = APIRouter(prefix="/v1")
_bearer = HTTPBearer(auto_error=False, description="A token from `streamer tokens create`")


def _caller(
    context: Context, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Token:
    if given and (token := tokens.of_secret(context.store, given.credentials)):
        return token
    problem = "the token is unknown or revoked" if given else "send `Authorization: Bearer TOKEN`"
    raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})


Caller = Annotated[Token, Depends(_caller)]


async def _body(request: Request, context: Context, _: Caller) -> bytes:
    """FastAPI's own parsing would run before the token is checked, and quote the body in errors."""
    return await read_body(request, context.settings.input.max_record_bytes)


Body = Annotated[bytes, Depends(_body)]


@router.post("/score", summary="Score messages", operation_id="score")
def score(context: Context, caller: Caller, body: Body) -> Response:
    """Takes one message or a list, and returns one verdict or a list in the same order. Each
    message is remembered, so feedback can name its id, and sending it again gets the same verdict.
    """
    records = _parse(body)
    batch = read_each(records, lambda fields: incoming(Message.model_validate(_object(fields))))
    _check_scope(context, caller, [m.id for m in batch], [m.document.community for m in batch])
    verdicts = b",".join(context.scorer.serve(batch) if batch else ())
    return Response(
        b"[%b]" % verdicts if isinstance(records, list) else verdicts, media_type="application/json"
    )


@router.post("/feedback", summary="Send labels", operation_id="feedback", status_code=202)
async def feedback(
    request: Request, context: Context, caller: Caller, body: Body
) -> dict[str, int]:
    """Takes one label or a list, and answers once Kafka has confirmed them on the feedback topic,
    from which a worker learns them. If any is invalid, none is sent.
    """
    # Sending has its own threads, so that labels waiting for the broker cannot hold up scoring.
    limiter: CapacityLimiter = request.app.state.senders
    return {
        "accepted": await to_thread.run_sync(_send_to_kafka, context, caller, body, limiter=limiter)
    }


def _send_to_kafka(context: WebContext, caller: Token, body: bytes) -> int:
    task, now = context.task, datetime.now(UTC)
    batch = read_each(_parse(body), lambda one: _signed(valid_feedback(_object(one), task), caller))
    stated = [label.community for label in batch if label.community or label.has_body]
    _check_scope(context, caller, [label.id for label in batch], stated)
    for index, label in enumerate(batch):
        # Of two labels for one message in a list, the later stands.
        label.timestamp = label.timestamp or now + timedelta(microseconds=index)
    try:
        refused = context.send(batch)
    except Unconfirmed as cause:
        raise Unconfirmed(f"the labels were not confirmed, so send them again: {cause}") from None
    if refused:
        reasons = "; ".join(f"record {index}: {why}" for index, why in sorted(refused.items()))
        raise HTTPException(422, f"Kafka refused these, and took any others: {reasons}")
    return len(batch)


def _check_scope(
    context: WebContext, caller: Token, ids: list[str], communities: list[str | None]
) -> None:
    if (scope := caller.communities) is None:
        return
    if not set(communities) <= set(scope):
        raise Forbidden(f"with this token, `community` must be one of: {', '.join(scope)}")
    if search.any_outside(context.store, ids, scope):
        raise Forbidden("an id belongs to a message outside this token's communities")


def _signed(label: Feedback, caller: Token) -> Feedback:
    if caller.communities:
        # Its message may come later, and turn out to be in another community.
        wanted = caller.communities if label.within is None else label.within
        label.within = [name for name in wanted if name in caller.communities]
    if caller.role != "client":
        label.moderator = caller.name
    else:
        # No token's name has a colon, so this cannot pass for a moderator who signed in.
        label.moderator = ":".join(filter(None, ("api", caller.name, label.moderator)))
    if len(label.moderator) > MAX_ID_LENGTH:
        raise Unreadable(f"moderator: with the client's name, over {MAX_ID_LENGTH} characters")
    return label


def _parse(body: bytes) -> Any:
    try:
        records = json.loads(body, strict=False)
    except json.JSONDecodeError as error:
        raise HTTPException(400, f"the body is not JSON: {error}") from None
    except (ValueError, RecursionError):
        problem = "the body is not UTF-8, nests too deeply, or holds an endless number"
        raise HTTPException(400, problem) from None
    if isinstance(records, list) and len(records) > MOST_RECORDS:
        raise HTTPException(413, f"a request takes at most {MOST_RECORDS:,} records")
    return records


def _object(record: Any) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise Unreadable("a record is a JSON object")
    return record
