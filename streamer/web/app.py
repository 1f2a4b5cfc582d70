"""The application: its routes, and how each kind of failure is answered."""

from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from anyio import CapacityLimiter
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from streamer.errors import Forbidden, Unavailable, Unreadable
from streamer.store.sqlite_files import StoreReplaced
from streamer.web import (
    api,
    find_page,
    openapi,
    probes,
    quality_page,
    queue_page,
    rules_page,
    sessions,
    try_page,
)
from streamer.web.context import WebContext
from streamer.web.guard import with_safe_headers
from streamer.web.known_tokens import KnownTokens
from streamer.web.protocols import moderations, perspective
from streamer.web.rate_limit import RateLimit
from streamer.web.rendering import page, see_other

_APIS = api, perspective, moderations
_PAGES = openapi, sessions, queue_page, find_page, quality_page, rules_page, try_page


def create_app(context: WebContext) -> ASGIApp:
    app = FastAPI(openapi_url=None)
    app.state.context, app.state.senders = context, CapacityLimiter(api.SENDING_THREADS)
    app.state.rate_limit = RateLimit(context.settings.web)
    app.state.tokens = KnownTokens(context.store)
    for part in (*_APIS, probes, *_PAGES):
        app.include_router(part.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for failure in (HTTPException, RequestValidationError, Unreadable, Unavailable, Forbidden):
        app.add_exception_handler(failure, _explain)
    names = {route.path: route.name for part in _APIS for route in part.router.routes}
    return with_safe_headers(probes.with_request_counts(app, context.scorer.counters, names))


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
    if status == 503 and _must_hide(request, error):
        problem = "The store cannot serve now. Try again."
    if in_json := _in_json(request.url.path, status, problem):
        return JSONResponse(in_json[1], in_json[0], headers)
    if status == 401 and request.method == "GET":
        asked = request.url.path + (f"?{request.url.query}" if request.url.query else "")
        return see_other(f"/sign-in?{urlencode({'next': asked})}")
    if status == 401:
        problem = "You are signed out, so that was not done. Sign in, and do it again."
        return page(request, "sign_in", 401, problem=problem, target="/")
    response = page(request, "problem", status, problem=problem)
    response.headers.update(headers)
    return response


def _must_hide(request: Request, error: Exception) -> bool:
    """The database's address is only for a moderator whose session the store has just confirmed.
    An API's caller may have been admitted from memory."""
    if not hasattr(request.state, "is_admitted"):
        return True
    store_name = request.app.state.context.store.db.name
    names_store = isinstance(error, StoreReplaced) or store_name in str(error)
    return names_store and not hasattr(request.state, "moderator")


def _in_json(path: str, status: int, problem: str) -> tuple[int, dict[str, Any]] | None:
    """The status and the body, as the API's own clients expect them. None for a page."""
    if path == moderations.PATH:
        return moderations.problem(status, problem)
    if path.startswith(perspective.PREFIXES):
        return perspective.problem(status, problem)
    is_own = path.startswith(("/v1/", "/metrics", "/openapi.json"))
    return (status, {"detail": problem}) if is_own else None
