"""The application: its routes, and how each kind of failure is answered."""

from pathlib import Path
from urllib.parse import urlencode

from anyio import CapacityLimiter
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from streamer.errors import Forbidden, Unavailable, Unreadable
from streamer.web import (
    api,
    find_page,
    openapi,
    quality_page,
    queue_page,
    rules_page,
    sessions,
    try_page,
)
from streamer.web.context import Context, WebContext
from streamer.web.guard import with_safe_headers
from streamer.web.rendering import page, see_other


def create_app(context: WebContext) -> ASGIApp:
    app = FastAPI(openapi_url=None)
    app.state.context, app.state.senders = context, CapacityLimiter(api.SENDING_THREADS)
    for part in (api, openapi, sessions, queue_page, find_page, quality_page, rules_page, try_page):
        app.include_router(part.router)
    app.get("/healthz")(_health)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for failure in (HTTPException, RequestValidationError, Unreadable, Unavailable, Forbidden):
        app.add_exception_handler(failure, _explain)
    return with_safe_headers(app)


async def _health(context: Context) -> Response:
    return (
        PlainTextResponse("failed\n", 503) if context.scorer.broken else PlainTextResponse("ok\n")
    )


def _explain(request: Request, error: Exception) -> Response:
    status, problem, headers = 422, str(error), {}
    if isinstance(error, HTTPException):
        status, problem, headers = error.status_code, error.detail, dict(error.headers or {})
    elif isinstance(error, RequestValidationError):
        problem = "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
    elif isinstance(error, Forbidden):
        status, problem = 403, str(error) or "That is outside your token's communities."
    elif isinstance(error, Unavailable):
        status, headers = 503, {"Retry-After": "5"}
    if request.url.path.startswith("/v1/"):
        return JSONResponse({"detail": problem}, status, headers)
    if status == 401 and request.method == "GET":
        asked = request.url.path + (f"?{request.url.query}" if request.url.query else "")
        return see_other(f"/sign-in?{urlencode({'next': asked})}")
    if status == 401:
        problem = "You are signed out, so that was not done. Sign in, and do it again."
        return page(request, "sign_in", 401, problem=problem, target="/")
    if status == 503 and not hasattr(request.state, "moderator"):
        problem = "The store cannot serve now. Try again."  # Hide the database's address.
    response = page(request, "problem", status, problem=problem)
    response.headers.update(headers)
    return response
