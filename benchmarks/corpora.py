"""The public corpora, from the folder that TEST_CORPORA names."""

import base64
import json
import os
import sys
from functools import cache
from pathlib import Path

from bootstrap.corpus import Row, read_corpus
from streamer.task import Task
from streamer.text.document import Document

NORMAL = {
    "insults": "not_insult",
    "spamassassin": "ham",
    "sms": "ham",
    "youtube": "ham",
    "enron1": "ham",
    "dota": "O",
    "cold": "safe",
    "offenseval": "not-offensive",
}
# Every stream is measured as normal against the rest.
TWO_CLASSES = Task(kind="binary", classes=("normal", "abuse"), normal="normal")


def path(name: str, part: str = "stream") -> Path:
    if "TEST_CORPORA" not in os.environ:
        sys.exit("TEST_CORPORA must name the folder of corpora")
    return Path(os.environ["TEST_CORPORA"], name, f"{part}.jsonl")


def lines(name: str, part: str = "stream") -> list[dict]:
    return [json.loads(line) for line in path(name, part).read_bytes().splitlines()]


def raw_mails() -> list[bytes]:
    return [base64.b64decode(line["email_base64"]) for line in lines("spamassassin")]


@cache
def as_two_classes(name: str) -> list[Row]:
    """The training file of a multi-label or ordinal corpus, whose normal label is `none` or []."""
    rows = []
    for line in lines(name, "train"):
        truth = "normal" if line.get("labels", line.get("label")) in ([], "none") else "abuse"
        rows.append(Row(None, Document(line["text"]), truth, None, ""))
    return rows


@cache
def stream(name: str) -> list[Row]:
    rows = read_corpus([str(path(name))]).rows
    return [row._replace(truth="normal" if row.truth == NORMAL[name] else "abuse") for row in rows]


@cache
def other_file(name: str, part: str, normal: str) -> list[Row]:
    """A file that is no stream of NORMAL's. Each row's `where` is its kind, if it has one."""
    rows = []
    for line in lines(name, part):
        truth = "normal" if line["label"] == normal else "abuse"
        rows.append(Row(None, Document(line["text"]), truth, None, line.get("kind", "")))
    return rows
