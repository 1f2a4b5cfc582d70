"""The HTTP API. Nothing here returns a stored message's text."""

import json
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import ValidationError

from streamer.errors import Unreadable
from streamer.events import MAX_ID_LENGTH, Feedback, Message
from streamer.intake.reader import document_of, incoming
from streamer.settings import describe
from streamer.store.review import tokens
from streamer.store.review.tokens import Token
from streamer.task import Task
from streamer.web.context import Context, Unconfirmed, WebContext
from streamer.web.guard import read_body

MOST_RECORDS = 1000
SENDING_THREADS = 16

T = TypeVar("T")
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
    """Read only for a known caller. FastAPI would parse first, and quote what it refuses."""
    return await read_body(request, context.settings.input.max_record_bytes)


Body = Annotated[bytes, Depends(_body)]


@router.post("/score", summary="Score messages", operation_id="score")
def score(context: Context, body: Body) -> Response:
    """Takes one message or a list, and returns one verdict or a list in the same order. Each
    message is remembered, so feedback can name its id, and sending it again gets the same verdict.
    """
    records = _parse(body)
    batch = _each(records, lambda fields: incoming(Message.model_validate(fields)))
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
    # Threads of their own, or labels that wait for an absent broker would hold up scoring.
    limiter: CapacityLimiter = request.app.state.senders
    return {"accepted": await to_thread.run_sync(_relay, context, caller, body, limiter=limiter)}


def _relay(context: WebContext, caller: Token, body: bytes) -> int:
    task, now = context.task, datetime.fromtimestamp(time.time(), UTC)
    batch = _each(_parse(body), lambda fields: _checked(fields, task, caller))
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


def _checked(fields: dict[str, Any], task: Task, caller: Token) -> Feedback:
    label = Feedback.model_validate(fields)
    if label.given is not None:
        task.resolve(label.given)
    if label.has_body:
        document_of(label)
    if caller.role == "moderator":
        label.moderator = caller.name
    else:
        # No token's name has a colon, so this cannot pass for a moderator who signed in.
        label.moderator = ":".join(filter(None, ("api", caller.name, label.moderator)))
    if len(label.moderator) > MAX_ID_LENGTH:
        raise Unreadable(f"moderator: with the client's name, over {MAX_ID_LENGTH} characters")
    return label


def _parse(body: bytes) -> Any:
    try:
        return json.loads(body, strict=False)
    except json.JSONDecodeError as error:
        raise HTTPException(400, f"the body is not JSON: {error}") from None
    except (ValueError, RecursionError):
        problem = "the body is not UTF-8, nests too deeply, or holds an endless number"
        raise HTTPException(400, problem) from None


def _each(records: Any, read: Callable[[dict[str, Any]], T]) -> list[T]:
    many = isinstance(records, list)
    if many and len(records) > MOST_RECORDS:
        raise HTTPException(413, f"a request takes at most {MOST_RECORDS:,} records")
    batch = []
    for index, fields in enumerate(records if many else [records]):
        try:
            if not isinstance(fields, dict):
                raise Unreadable("a record is a JSON object")
            batch.append(read(fields))
        except (Unreadable, ValidationError) as error:
            reason = describe(error) if isinstance(error, ValidationError) else str(error)
            raise HTTPException(422, f"record {index}: {reason}" if many else reason) from None
    return batch
