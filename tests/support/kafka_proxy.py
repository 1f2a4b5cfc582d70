"""A proxy on loopback that can hold back a broker's answers, and keeps what the clients sent."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress


class Proxy:
    def __init__(self):
        self._server = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._server.getsockname()[1]}"
        self.target = None
        self.delay = 0  # seconds, for each answer
        self.sent = []

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._server.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        host, port = self.target.split(":")
        with client, suppress(OSError), socket.create_connection((host, port)) as broker:
            threading.Thread(target=self._answer, args=[broker, client], daemon=True).start()
            for frame in _frames(client):
                self.sent.append(frame)
                broker.sendall(frame)
            broker.shutdown(socket.SHUT_RDWR)

    def _answer(self, broker, client):
        """As a distant broker would: the delays of answers that are on their way overlap."""

        def send(frame, due):
            time.sleep(max(0, due - time.monotonic()))
            client.sendall(frame)

        with ThreadPoolExecutor(1) as in_order:
            for frame in _frames(broker):
                in_order.submit(send, frame, time.monotonic() + self.delay)
        with suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)


def _frames(connection):
    with suppress(OSError), connection.makefile("rb") as stream:
        while size := stream.read(4):
            yield size + stream.read(int.from_bytes(size))
