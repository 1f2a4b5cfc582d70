"""Many clients at once through each door of the review server, beside its health check."""

import asyncio
import itertools
import re
import secrets
import statistics
import time
from functools import partial

import orjson
import psutil

from benchmarks import corpora
from benchmarks.speed.protocols import review_server

CLIENTS, ROUNDS, REQUESTS = 20, 7, 1000
_LENGTH = re.compile(rb"content-length: (\d+)")


def concurrency():
    with review_server() as server:
        doors, process = _doors(server), psutil.Process(server.pid)
        cpu, rates, waits = ({name: [] for name in doors} for _ in range(3))
        for is_timed, (name, door) in itertools.product([False] + [True] * ROUNDS, doors.items()):
            used, started = sum(process.cpu_times()[:2]), time.perf_counter()
            waited = asyncio.run(_load(*door))
            if is_timed:
                cpu[name].append((sum(process.cpu_times()[:2]) - used) / REQUESTS)
                rates[name].append(REQUESTS / (time.perf_counter() - started))
                waits[name] += waited
    yield "Request", "Server's CPU µs", "÷ `/healthz`", "Requests a second", "Median ms", "p99"
    for name in doors:
        ratios = (own / health for own, health in zip(cpu[name], cpu["`/healthz`"], strict=True))
        marks = statistics.quantiles(waits[name], n=100)
        yield (
            name,
            f"{1e6 * statistics.median(cpu[name]):.0f}",
            f"{statistics.median(ratios):.1f}",
            f"{statistics.median(rates[name]):,.0f}",
            *(f"{1000 * marks[at]:.1f}" for at in (49, 98)),
        )


def _doors(server):
    """For each: its client, and its requests. A number makes each text new."""
    lines = itertools.cycle(line["text"] for line in corpora.lines("told_br", "train"))
    texts = (f"{text} {number}" for number, text in enumerate(lines))
    mails = itertools.cycle([mail for mail in corpora.raw_mails() if len(mail) < 10_000])
    http = partial(_http_client, server.web)

    def posts(path, body_for):
        start = f"POST {path} HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {server.token}\r\n"
        bodies = (orjson.dumps(body_for(text)) for text in texts)
        return http, (_with_body(start.encode(), body) for body in bodies)

    def message(text):
        return {"id": secrets.token_hex(8), "text": text, "author": f"u{secrets.randbelow(10_000)}"}

    def comment(text):
        return {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}}

    return {
        "`/healthz`": (http, itertools.repeat(b"GET /healthz HTTP/1.1\r\nHost: here\r\n\r\n")),
        "`/v1/score`": posts("/v1/score", message),
        "`analyze`": posts("/v1alpha1/comments:analyze", comment),
        "`/v1/moderations`": posts("/v1/moderations", lambda text: {"input": text}),
        "spamd's `CHECK`": (
            partial(_spamd_client, server.spamd),
            (_with_body(b"CHECK SPAMC/1.5\r\n", mail) for mail in mails),
        ),
    }


def _with_body(start, body):
    return b"%bContent-length: %d\r\n\r\n%b" % (start, len(body), body)


async def _load(client, requests):
    """Each client sends its next request once it has its answer. Returns how long each took."""
    shared, waits = iter(list(itertools.islice(requests, REQUESTS))), []
    await asyncio.gather(*(client(shared, waits) for _ in range(CLIENTS)))
    return waits


async def _http_client(port, requests, waits):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    for request in requests:
        started = time.perf_counter()
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(_LENGTH.search(head)[1]))
        waits.append(time.perf_counter() - started)
        assert head.startswith(b"HTTP/1.1 200"), body
    writer.close()


async def _spamd_client(port, requests, waits):
    """The protocol takes a connection for each mail."""
    for request in requests:
        started = time.perf_counter()
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(request)
        assert b" 0 EX_OK" in await reader.read()
        waits.append(time.perf_counter() - started)
        writer.close()
