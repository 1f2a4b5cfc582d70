"""Health, readiness and metrics. They need no token, and so name nothing private."""

import time
from collections.abc import Mapping

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from streamer.errors import Forbidden, Unavailable
from streamer.metrics.requests import ServerCounters
from streamer.web.callers import admit, bearer
from streamer.web.context import Context

router = APIRouter()


@router.get("/healthz")
async def health(context: Context) -> Response:
    return _probed("failed" if context.scorer.broken else None)


@router.get("/readyz")
def readiness(context: Context) -> Response:
    """Kafka is not asked: most requests are served without it."""
    try:
        context.store.head()
    except Unavailable:
        return _probed("the store cannot serve")
    return _probed(context.scorer.why_unready())


@router.get("/metrics")
async def metrics(request: Request, context: Context) -> Response:
    """This port may be open to the world, so quality and communities take a token."""
    counters, given = context.scorer.counters, bearer(request)
    if given and (await admit(request, given, "")).communities:
        raise Forbidden("this takes a token that is not limited to communities, or none")
    shown = await to_thread.run_sync(
        generate_latest, counters.registry if given else counters.public
    )
    return Response(shown, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _probed(problem: str | None) -> Response:
    return PlainTextResponse(f"{problem or 'ok'}\n", 503 if problem else 200)


def with_request_counts(app: ASGIApp, counters: ServerCounters, apis: Mapping[str, str]) -> ASGIApp:
    """`apis` has a name for each path that is counted."""

    async def counted(scope: Scope, receive: Receive, send: Send) -> None:
        api, started = apis.get(scope["path"]), time.monotonic()

        async def send_counted(message: Message) -> None:
            if api and message["type"] == "http.response.start":
                counters.answered(api, message["status"], time.monotonic() - started)
            await send(message)

        await app(scope, receive, send_counted if api else send)

    return counted
