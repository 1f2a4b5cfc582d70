"""One request at a time through each of the review server's protocols, and SpamAssassin's spamd."""

import getpass
import http.client
import itertools
import os
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

import orjson

from benchmarks import corpora
from benchmarks.speed.bench import STREAMER
from tests.support.kafka_helpers import wait_until
from tests.support.kafka_server import free_port
from tests.support.postgres import listens

ROUNDS, REQUESTS = 7, 40


class Server(NamedTuple):
    pid: int
    web: int
    spamd: int
    token: str


@contextmanager
def review_server():
    """With the starter sets, on SQLite."""
    with ExitStack() as stack:
        state = stack.enter_context(tempfile.TemporaryDirectory())
        web, spamd = free_port(), free_port()
        env = os.environ | {"STREAMER_STATE": state, "STREAMER_SPAMD__TELL": "true"}
        run = partial(subprocess.run, env=env, check=True, capture_output=True, text=True)
        run([*STREAMER, "bootstrap", "--starter", "spam,abuse"])
        token = run([*STREAMER, "tokens", "create", "bench"]).stdout.strip()
        flags = "--no-kafka", "--port", str(web), "--spamd-port", str(spamd)
        process = _start(stack, [*STREAMER, "review", *flags], spamd, env)
        yield Server(process.pid, web, spamd, token)


def protocols():
    with ExitStack() as stack:
        server = stack.enter_context(review_server())
        post = partial(_post, http.client.HTTPConnection("127.0.0.1", server.web), server.token)
        scoring, teaching = _requests(post, server.spamd)
        if program := shutil.which("spamd"):
            port = free_port()
            user = "nobody" if os.geteuid() == 0 else getpass.getuser()
            options = "--local", "--nouser-config", f"--listen=127.0.0.1:{port}", "-u", user
            _start(stack, [program, *options, "--syslog=null"], port)
            scoring["SpamAssassin's `CHECK`, local rules only"] = (
                "mail",
                partial(_ask, port, b"CHECK"),
            )
        inputs = _inputs()
        # Teaching comes last, as it changes the model.
        times = _timed(scoring, inputs) | _timed(teaching, inputs)
        yield "Request", "Small, median ms", "p99", "Large, median ms", "p99"
        for name, sizes in times.items():
            marks = (statistics.quantiles(each, n=100)[at] for each in sizes for at in (49, 98))
            yield name, *(f"{1000 * seconds:.1f}" for seconds in marks)


def _timed(requests, inputs):
    """They take turns, and those of one kind are sent the same inputs."""
    times = {name: ([], []) for name in requests}
    for start, (name, (kind, send)), size in itertools.product(
        range(0, ROUNDS * REQUESTS, REQUESTS), requests.items(), (0, 1)
    ):
        for given in inputs[kind][size][start : start + REQUESTS]:
            started = time.perf_counter()
            send(given)
            times[name][size].append(time.perf_counter() - started)
    return times


def _requests(post, spamd):
    def analyze(text, **more):
        asked = {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}}
        post("/v1alpha1/comments:analyze", asked | more)

    def suggest(text):
        scores = {"TOXICITY": {"summaryScore": {"value": len(text) % 2}}}
        post(
            "/v1alpha1/comments:suggestscore",
            {"comment": {"text": text}, "attributeScores": scores},
        )

    labels = (line["label"].encode() for line in corpora.lines("spamassassin"))
    label_of = dict(zip(corpora.raw_mails(), labels, strict=True))

    def tell(mail):
        _ask(spamd, b"TELL", mail, b"Message-class: %b\r\nSet: local\r\n" % label_of[mail])

    scoring = {
        "`/v1/score`": ("text", lambda text: post("/v1/score", {"text": text})),
        "`analyze`": ("text", analyze),
        "`analyze` with `doNotStore`": ("text", partial(analyze, doNotStore=True)),
        "`/v1/moderations`": ("text", lambda text: post("/v1/moderations", {"input": text})),
        "spamd's `CHECK`": ("mail", partial(_ask, spamd, b"CHECK")),
    }
    return scoring, {"`suggestscore`": ("text", suggest), "spamd's `TELL`": ("mail", tell)}


def _inputs():
    """Small and large ones of each kind. A number makes each text new."""

    def enough(items):
        return list(itertools.islice(itertools.cycle(items), ROUNDS * REQUESTS))

    short = [line["text"] for line in corpora.lines("told_br", "train")]
    long = [" ".join(short[at : at + 200]) for at in range(0, len(short), 200)]
    texts = [[f"{text} {n}" for n, text in enumerate(enough(each))] for each in (short, long)]
    mails = corpora.raw_mails()
    by_size = [m for m in mails if len(m) < 10_000], [m for m in mails if len(m) > 30_000]
    return {"text": texts, "mail": list(map(enough, by_size))}


def _post(connection, token, path, body):
    connection.request("POST", path, orjson.dumps(body), {"Authorization": f"Bearer {token}"})
    answer = connection.getresponse()
    said = answer.read()
    assert answer.status == 200, said
    connection.close()


def _ask(port, command, mail, headers=b""):
    start = b"%b SPAMC/1.5\r\n%bContent-length: %d\r\n\r\n" % (command, headers, len(mail))
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(start + mail)
        connection.shutdown(socket.SHUT_WR)
        assert b" 0 EX_OK" in connection.makefile("rb").read()


def _start(stack, command, port, env=None):
    process = subprocess.Popen(
        command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    stack.callback(process.wait)
    stack.callback(process.terminate)
    wait_until(lambda: listens(port))
    return process
