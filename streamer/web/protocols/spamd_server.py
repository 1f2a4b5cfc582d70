"""Listen for spamd's clients. The protocol has no credential, so only this machine can connect."""

import socket
import socketserver
import threading
import time
from asyncio import AbstractEventLoop
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from streamer.errors import Forbidden, Unavailable, Unreadable, UsageError
from streamer.text.mail import parse_mail
from streamer.web.context import WebContext
from streamer.web.protocols import spamd
from streamer.web.protocols.spamd_wire import BadRequest, Status, read_request, refusal

_STATUSES = {
    BadRequest: Status.EX_PROTOCOL,
    Unreadable: Status.EX_DATAERR,
    Forbidden: Status.EX_NOPERM,
}


class _Handler(socketserver.StreamRequestHandler):
    timeout = 10  # seconds of silence, after which a client is dropped

    def __init__(self, context: WebContext, loop: AbstractEventLoop, *connection: Any) -> None:
        self._context, self._loop = context, loop
        super().__init__(*connection)

    def handle(self) -> None:
        with suppress(ConnectionError, TimeoutError):
            started = time.monotonic()
            status, answer = self._answer()
            if answer:
                counters = self._context.scorer.counters
                counters.answered("spamd", status.name, time.monotonic() - started)
                self.wfile.write(answer)
            if status:
                self._discard_the_rest()

    def _answer(self) -> tuple[Status, bytes]:
        try:
            request = read_request(self.rfile, self._context.settings.input.max_record_bytes)
            answer = spamd.answer(self._context, self._loop, request) if request else b""
            return Status.EX_OK, answer
        except Unavailable:
            # The cause would name the database to a client that has shown no credential.
            status, reason = Status.EX_TEMPFAIL, "the model or the store cannot serve now"
        except (BadRequest, Unreadable, Forbidden) as problem:
            status, reason = _STATUSES[type(problem)], str(problem)
        return status, refusal(status, reason)

    def _discard_the_rest(self) -> None:
        """To close with bytes unread would reset the connection, and lose the client the reason."""
        self.connection.shutdown(socket.SHUT_WR)
        deadline = time.monotonic() + self.timeout
        while self.rfile.read1() and time.monotonic() < deadline:
            pass


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    request_queue_size = socket.SOMAXCONN


class _UnixServer(_Server):
    address_family = socket.AF_UNIX

    def server_bind(self) -> None:
        """Nobody can connect before it listens, and by then its mode is set."""
        path = Path(str(self.server_address))
        if path.is_socket():
            with socket.socket(socket.AF_UNIX) as probe:
                try:
                    probe.connect(str(path))
                except ConnectionRefusedError:  # A server that was killed has left it.
                    path.unlink()
        super().server_bind()
        path.chmod(0o660)


@contextmanager
def serve_spamd(context: WebContext, loop: AbstractEventLoop) -> Iterator[str | None]:
    """Yields where it listens, or None if the settings do not ask for it."""
    path, port = context.settings.spamd.socket, context.settings.spamd.port
    if path is None and port is None:
        yield None
        return
    # So that the first client does not wait for kernels to compile.
    parse_mail(b"Received: a\n\nb")
    address: Any = str(path) if path else ("127.0.0.1", port)
    try:
        server = (_UnixServer if path else _Server)(address, partial(_Handler, context, loop))
    except OSError as error:
        cause = error.strerror or error
        raise UsageError(f"cannot serve spamd on {path or f'port {port}'}: {cause}") from None
    with ExitStack() as stack, server:
        if path:
            stack.callback(path.absolute().unlink, missing_ok=True)
        threading.Thread(target=server.serve_forever, name="spamd", daemon=True).start()
        try:
            yield str(path or f"127.0.0.1:{server.socket.getsockname()[1]}")
        finally:
            server.shutdown()
