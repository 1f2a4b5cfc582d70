import json
import random
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bootstrap.sample import MESSAGES
from streamer.cli.main import app

ROWS = [json.loads(line) for line in MESSAGES.read_text(encoding="utf-8").splitlines()][:200]
TEXTS, LABELS = [row["text"] for row in ROWS], [row["label"] for row in ROWS]
IS_SPAM = [label == "spam" for label in LABELS]
SPAM = "WINNER! Claim your FREE prize now at http://prize.example"
HAM = "I mixed up the pedals again, thanks for the help"
SMALL = {"hash_bits": 14}

# Spam with a link is a class of its own.
GRADES = [
    "link" if spam and "http" in text else "spam" if spam else "ham"
    for text, spam in zip(TEXTS, IS_SPAM, strict=True)
]
TAGS = [{"ham": [], "spam": ["spam"], "link": ["link", "spam"]}[grade] for grade in GRADES]
_authors = random.Random(0)
WITH_AUTHORS = [
    {"text": text, "author": f"{label}-{_authors.randrange(5)}"}
    for text, label in zip(TEXTS, LABELS, strict=True)
]


def write_lines(name, records):
    Path(name).write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return name


def write_labelled(messages, labels):
    field = "labels" if isinstance(labels[0], list) else "label"
    pairs = zip(messages, labels, strict=True)
    return write_lines("rows.jsonl", (message | {field: label} for message, label in pairs))


@pytest.fixture
def command():
    """Runs a `streamer` command with the small table, and returns what it printed."""

    def run(*arguments):
        small = {"STREAMER_MODEL": json.dumps(SMALL)}
        done = CliRunner().invoke(app, arguments, env=small, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    return run
