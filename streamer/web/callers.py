"""Who is calling an API, what they sent, and what their token lets them do."""

import json
import math
import time
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from streamer.errors import Forbidden, Unreadable
from streamer.events import MAX_ID_LENGTH, Feedback
from streamer.store.review import search, tokens
from streamer.store.review.tokens import Token
from streamer.web.context import Context, WebContext
from streamer.web.guard import read_body
from streamer.web.rate_limit import RateLimit

MOST_RECORDS = 1000

_bearer = HTTPBearer(auto_error=False, description="A token from `streamer tokens create`")


async def _secret(given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> str:
    return given.credentials if given else ""


Bearer = Annotated[str, Depends(_secret)]


def admit(request: Request, context: WebContext, secret: str, how: str) -> Token:
    """`how` tells a caller with no secret how to send one."""
    if not (secret and (token := tokens.of_secret(context.store, secret))):
        problem = "the token is unknown or revoked" if secret else how
        raise HTTPException(401, problem, {"WWW-Authenticate": 'Bearer realm="streamer"'})
    request.state.is_admitted = True
    limit: RateLimit = request.app.state.rate_limit
    if wait := math.ceil(limit.take(token.name, time.monotonic())):
        problem = f"this token is over its rate limit: try again in {wait} s"
        raise HTTPException(429, problem, {"Retry-After": str(wait)})
    return token


def _caller(request: Request, context: Context, given: Bearer) -> Token:
    return admit(request, context, given, "send `Authorization: Bearer TOKEN`")


Caller = Annotated[Token, Depends(_caller)]


async def _body(request: Request, context: Context) -> bytes:
    return await read_body(request, context.settings.input.max_record_bytes)


# FastAPI's own parsing would run before the token is checked, and quote the body in errors. A
# route lists this after its caller, so that a stranger's body is never read.
Body = Annotated[bytes, Depends(_body)]


def parse(body: bytes) -> Any:
    try:
        return json.loads(body, strict=False)
    except json.JSONDecodeError as error:
        raise HTTPException(400, f"the body is not JSON: {error}") from None
    except (ValueError, RecursionError):
        problem = "the body is not UTF-8, nests too deeply, or holds an endless number"
        raise HTTPException(400, problem) from None


def check_count(records: Any) -> None:
    if isinstance(records, list) and len(records) > MOST_RECORDS:
        raise HTTPException(413, f"a request takes at most {MOST_RECORDS:,} records")


def check_scope(
    context: WebContext, caller: Token, ids: list[str], communities: list[str | None]
) -> None:
    if (scope := caller.communities) is None:
        return
    if not set(communities) <= set(scope):
        raise Forbidden(f"with this token, `community` must be one of: {', '.join(scope)}")
    if search.any_outside(context.store, ids, scope):
        raise Forbidden("an id belongs to a message outside this token's communities")


def signed(label: Feedback, caller: Token) -> Feedback:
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
