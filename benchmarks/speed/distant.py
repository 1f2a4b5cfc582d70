"""A proxy on loopback that makes PostgreSQL seem far away. It runs as a process of its own."""

import asyncio
import subprocess
import sys
from contextlib import contextmanager, suppress

from sqlalchemy import make_url

from tests.support.kafka_helpers import wait_until
from tests.support.kafka_server import free_port
from tests.support.postgres import listens


@contextmanager
def delayed(database_url, seconds):
    """Yields the URL by which each round trip takes that much longer."""
    url, port = make_url(database_url), free_port()
    command = [sys.executable, "-m", __name__, *map(str, (port, url.port, seconds))]
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: listens(port))
            yield url.set(port=port).render_as_string()
        finally:
            process.terminate()


async def _relay(reader, writer, seconds):
    later = asyncio.get_running_loop().call_later
    with suppress(OSError):
        while data := await reader.read(1 << 16):
            later(seconds, writer.write, data) if seconds else writer.write(data)
            await writer.drain()
    later(seconds, writer.close)


async def _serve(port, target, seconds):
    async def connected(from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", target)
        await asyncio.gather(
            _relay(from_client, to_server, 0), _relay(from_server, to_client, seconds)
        )

    await (await asyncio.start_server(connected, "127.0.0.1", port)).serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])))
