"""Who is calling an API, what they sent, and what their token lets them do."""

import json
import math
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from anyio import to_thread
from fastapi import HTTPException, Request

from streamer.errors import Forbidden, Unreadable
from streamer.events import MAX_ID_LENGTH, Feedback
from streamer.store.review import search
from streamer.store.review.tokens import Token
from streamer.web.context import WebContext, context_of
from streamer.web.guard import read_body
from streamer.web.known_tokens import KnownTokens
from streamer.web.rate_limit import RateLimit

MOST_RECORDS, _SHORT_BYTES = 1000, 4096
T = TypeVar("T")


def bearer(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


async def admit(request: Request, secret: str, how: str) -> Token:
    """`how` tells a caller with no secret how to send one."""
    known: KnownTokens = request.app.state.tokens
    if not (secret and (token := await known.of_secret(secret))):
        problem = "the token is unknown or revoked" if secret else how
        raise HTTPException(401, problem, {"WWW-Authenticate": 'Bearer realm="streamer"'})
    request.state.is_admitted = True
    limit: RateLimit = request.app.state.rate_limit
    if wait := math.ceil(limit.take(token.name, time.monotonic())):
        problem = f"this token is over its rate limit: try again in {wait} s"
        raise HTTPException(429, problem, {"Retry-After": str(wait)})
    return token


async def caller_of(request: Request) -> Token:
    return await admit(request, bearer(request), "send `Authorization: Bearer TOKEN`")


async def received(
    request: Request, admitted: Callable[[Request], Awaitable[Token]] = caller_of
) -> tuple[WebContext, Token, bytes]:
    """The token is checked first, so that a stranger's body is never read.

    Routes call this themselves. FastAPI's own parsing would run before the token is checked, and
    quote the body in errors, and its dependencies cost more than scoring a message does.
    """
    context, caller = await context_of(request), await admitted(request)
    return context, caller, await read_body(request, context.settings.input.max_record_bytes)


async def off_the_loop_if_long(read: Callable[[bytes], T], body: bytes) -> T:
    """A long body would hold up every other request. A short one is read in less time than it
    takes to reach a thread."""
    return read(body) if len(body) <= _SHORT_BYTES else await to_thread.run_sync(read, body)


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
