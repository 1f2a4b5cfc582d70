"""Each page's `streamer` and `curl` commands, in its order, on files made from the sample.

tests/demo runs the demo, tests/service the backups, and tests/stack the compose file's commands.
"""

import csv
import gzip
import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import openpyxl
import pytest
from typer.main import get_command
from typer.testing import CliRunner

from bootstrap.sample import MESSAGES, campaign
from streamer.cli.main import app
from tests.docs.pages import PAGES, blocks
from tests.support.kafka_fixtures import missing
from tests.support.kafka_helpers import unique, wait_until
from tests.support.kafka_server import free_port


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    lines = [line.strip().removeprefix("uv run ") for line in lines]
    return [line for line in lines if re.match(r"(TOKEN=\$\()?streamer |curl ", line)]


def write_files():
    lines = MESSAGES.read_text().splitlines()[:120]
    rows = [(row["text"], row["label"]) for row in map(json.loads, lines)]
    for name in ("labelled.csv", "comments.csv"):
        with Path(name).open("w", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *rows])
    book = openpyxl.Workbook()
    for text, label in [("Post", "Decision"), *rows]:
        book.active.append([text, {"ham": "keep", "spam": "remove"}.get(label, label)])
    book.save("export.xlsx")
    for name, label, pack in (
        ("Inbox.mbox", "ham", bytes),
        ("Junk.mbox.gz", "spam", gzip.compress),
    ):
        mails = (f"From x\nSubject: post\n\n{text}\n\n" for text, said in rows if said == label)
        Path(name).write_bytes(pack("".join(mails).encode()))
    Path("phishing.txt").write_text("one.example\ntwo.example\n")
    Path("threats.txt").write_text("\n".join(campaign(12)))


def streamer(*arguments, input="y\n"):
    done = CliRunner().invoke(app, arguments, input, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def serve(stack, arguments, ready):
    log = Path(f"{arguments[0]}.log")
    output = stack.enter_context(log.open("w"))
    server = subprocess.Popen(
        [sys.executable, "-m", "streamer", *arguments], stdout=output, stderr=output
    )

    @stack.callback
    def stop():
        server.terminate()
        assert server.wait(60) == 0, log.read_text()

    wait_until(lambda: ready in log.read_text() or server.poll() is not None)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_the_commands_run(page, broker, topics, monkeypatch, request):
    port, token = str(free_port()), ""
    own = {"KAFKA__SERVERS": broker.servers, "KAFKA__GROUP": unique("group"), "WEB__PORT": port}
    for name, value in (own | {"TOPICS": topics.model_dump_json(), "METRICS__PORT": "0"}).items():
        monkeypatch.setenv(f"STREAMER_{name}", value)
    if broker.embedded:
        monkeypatch.setenv("STREAMER_KAFKA__CLIENT", "confluent")
    write_files()
    if not any(
        re.match(r"streamer bootstrap (\w+\.csv|--starter)", line) for line in commands(page)
    ):
        streamer("bootstrap", "labelled.csv")
        label = {"id": "m1", "text": "hello", "label": "spam", "moderator": "mod-3", "author": "u7"}
        streamer("feedback", input=json.dumps(label))
    with ExitStack() as stack:
        if page == "api.md":
            serve(stack, ["run"], "assigned partitions")
            serve(stack, ["review"], "http://")
        for line in commands(page):
            line = line.replace("localhost:9092", broker.servers).replace(":8080", f":{port}")
            line = re.sub(r"^TOKEN=\$\((.*)\)", r"\1", line).replace("$TOKEN", token)
            if "unitary/toxic-bert" in line:
                line = line.replace("unitary/toxic-bert", request.getfixturevalue("tiny_model"))
            program, *arguments = shlex.split(line, comments=True)
            if program == "curl":
                if not shutil.which("curl"):
                    missing("there is no `curl` on the PATH")
                curl = ["curl", "--fail-with-body", "--noproxy", "*", *arguments]
                said = subprocess.run(curl, capture_output=True, check=True).stdout
                assert json.loads(said).keys() & {
                    "score",
                    "accepted",
                    "messages",
                    "attributeScores",
                }
            elif arguments[0] == "demo":
                get_command(app).commands["demo"].make_context("demo", arguments[1:])
            elif arguments[0] in ("run", "review"):
                serve(stack, arguments, "assigned" if arguments[0] == "run" else "http://")
            else:
                token = streamer(*arguments).strip()
