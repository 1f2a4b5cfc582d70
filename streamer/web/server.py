"""Run the review page and the API on a background thread."""

import asyncio
import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

import uvicorn
from starlette.types import ASGIApp

from streamer.errors import UsageError
from streamer.kafka.outbox import ConfirmingOutbox
from streamer.settings import Settings, WebSettings
from streamer.store.review import tokens
from streamer.store.store import Store
from streamer.store.watchdog import watching_for_frozen_peers
from streamer.web.app import create_app
from streamer.web.context import WebContext
from streamer.web.protocols import moderations, perspective
from streamer.web.protocols.spamd_server import serve_spamd
from streamer.web.scorer import Scorer

log = logging.getLogger("streamer.web")

_GRACE_SECONDS = 10


class Review(NamedTuple):
    url: str
    first_token: str | None  # only if the store has never had a moderator's token
    spamd: str | None  # where that listens, if it does
    deletes_messages: bool  # Otherwise only workers do.


@contextmanager
def serve_review(settings: Settings) -> Iterator[Review]:
    """Needs no broker. The model loads in the background, and requests wait for it."""
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(settings.web))
        store = stack.enter_context(Store(settings))
        stack.enter_context(watching_for_frozen_peers(store.db, as_worker=False))
        store.announce()
        task = store.head().generation.task
        (store.policy() or settings.policy).check_against(task)
        for protocol in (perspective, moderations):
            protocol.check_settings(settings, task)
        _warn_of_unknown_names(store, settings.web)
        outbox = stack.enter_context(closing(ConfirmingOutbox(settings.kafka)))
        scorer = stack.enter_context(closing(Scorer(store, settings)))
        context = WebContext(settings, store, scorer, outbox)
        loop = stack.enter_context(_running(create_app(context), listener))
        url, spamd = _url(listener), stack.enter_context(serve_spamd(context, loop))
        deletes = scorer.deletes_messages()
        # The token is shown only once, so it is made after every step that could fail.
        yield Review(url, tokens.create_first(store, time.time()), spamd, deletes)


def _warn_of_unknown_names(store: Store, web: WebSettings) -> None:
    known = {token.name.casefold() for token in tokens.every(store) if not token.revoked_at}
    if unknown := [name for name in web.rate_limits if name.casefold() not in known]:
        log.warning("web.rate_limits: no token is named %s", " or ".join(unknown))


def _listen(web: WebSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in web.host else socket.AF_INET
    try:
        listener = socket.create_server((web.host, web.port), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).split(" (while")[0]
        raise UsageError(
            f"cannot listen on {web.host}:{web.port} ({cause}): choose another --port or --host"
        ) from None
    # Send small answers at once. asyncio sets this only on sockets that it makes itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def _running(app: ASGIApp, listener: socket.socket) -> Iterator[asyncio.AbstractEventLoop]:
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,  # It would record Perspective's keys, and what moderators search for.
        server_header=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
    thread.start()
    try:
        while not server.started:
            thread.join(0.01)
            if not thread.is_alive():
                raise RuntimeError("the web server did not start")
        yield server.servers[0].get_loop()
    finally:
        server.should_exit = True
        thread.join()
