"""/metrics and the health probes."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from streamer.errors import UsageError
from streamer.settings import MetricsSettings

# Returns what is wrong, or None.
Probe = Callable[[], str | None]


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        """Do not log every scrape."""


@contextmanager
def serve_metrics(
    settings: MetricsSettings, registry: CollectorRegistry, probes: Mapping[str, Probe]
) -> Iterator[str]:
    """Yields the server's address."""
    metrics = make_wsgi_app(registry)

    def application(environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        if path == "/metrics":
            return list(metrics(environ, respond))
        status, text = "404 Not Found", f"try /metrics, {', '.join(probes)}"
        if path in probes:
            problem = probes[path]()
            status, text = ("503 Service Unavailable", problem) if problem else ("200 OK", "ok")
        respond(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{text}\n".encode()]

    address = settings.host, settings.port
    try:
        server = make_server(*address, application, ThreadingWSGIServer, _QuietHandler)
    except OSError as error:
        raise UsageError(
            f"cannot serve metrics on {settings.host}:{settings.port} ({error.strerror}): "
            "give each worker its own STREAMER_METRICS__PORT"
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
        try:
            yield f"http://{settings.host}:{server.server_port}"
        finally:
            server.shutdown()
