"""A review server with a seeded store, and the people and programs that use it."""

import json
import threading
import time
from contextlib import ExitStack, contextmanager

import httpx
import pytest
from selectolax.lexbor import LexborHTMLParser

from bootstrap.sample import MESSAGES
from streamer.kafka.clients import ensure_topics
from streamer.service.worker import Worker
from streamer.settings import ModelSettings, Settings
from streamer.store.keys import digest
from streamer.store.labels.seeds import add_seeds
from streamer.store.review import tokens
from streamer.store.store import Store
from streamer.store.tables import metadata
from streamer.task import DEFAULT_TASK, Task
from streamer.text.document import Document
from streamer.training.example import Example
from streamer.web.context import Unconfirmed, WebContext
from streamer.web.server import serve_review
from tests.support.kafka_helpers import read_json

SAMPLE = [json.loads(line) for line in MESSAGES.read_text(encoding="utf-8").splitlines()]
SPAM = "WINNER! Claim your FREE prize now at http://prize.example"
OTHER_SPAM = "Cheap pills, no prescription, 90% off today only! Order at http://pills.example"
HAM = "I mixed up the pedals again, thanks for the help with the thread"
NO_AUDITS = {"audit_flagged": 0, "audit_other": 0}
ALL_AUDITS = {"audit_flagged": 1, "audit_other": 1}
# Tasks, each with how it labels the sample.
TAGS = (
    Task(kind="multilabel", classes=("insult", "spam", "threat")),
    lambda row: {"spam": row["label"] == "spam"},
)
ABUSE = (
    Task(kind="binary", classes=("ham", "abuse"), normal="ham"),
    lambda row: row["label"].replace("spam", "abuse"),
)
_TOPICS = [f"questions about topic {n}" for n in range(30)]
MANY_CLASSES = (
    Task(kind="multiclass", classes=(*_TOPICS, "ham", "spam"), normal="ham"),
    lambda row: row["label"],
)
MANY_TAGS = Task(kind="multilabel", classes=(*_TOPICS, "spam")), TAGS[1]


def seed(store, task=DEFAULT_TASK, relabel=lambda row: row["label"]):
    seeds = [
        (None, Example(digest(row["text"]), Document(row["text"]), relabel(row), seed=True))
        for row in SAMPLE
    ]
    add_seeds(store, seeds, task, ModelSettings(hash_bits=18), time.time())


def everything_stored(store):
    """But for the roster, in which a server says now and then that it is running."""
    tables = (table for name, table in metadata.tables.items() if name != "workers")
    return {table.name: store.db.rows(table.select()) for table in tables}


class Rig(ExitStack):
    def __init__(self, state, kafka, topics):
        super().__init__()
        self._given = {"state": state, "kafka": kafka, "topics": topics}

    def start(self, task=DEFAULT_TASK, relabel=lambda row: row["label"], broker=True, **settings):
        ports = {"web": {"port": 0}, "metrics": {"port": 0}}
        self.settings = Settings(**self._given | ports | {"policy": NO_AUDITS} | settings)
        self.store = self.enter_context(Store(self.settings))
        if task and not self.store.head().position:
            seed(self.store, task, relabel)
        if broker:
            ensure_topics(self.settings.kafka, [self.settings.topics.feedback])
        served = self.enter_context(serve_review(self.settings))
        self.url, self.first_token, self.spamd, self.deletes_messages = served
        if not self.first_token:  # This store has been served before.
            tokens.revoke(self.store, "forum", time.time())
        self.api = self.client(self.token("forum", "client"))
        return self

    def start_worker(self):
        self.enter_context(_working(self.settings))

    def token(self, name, role="moderator", communities=None):
        return tokens.create(self.store, name, role, time.time(), communities)

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        made = httpx.Client(
            base_url=self.url, headers=headers, timeout=120, follow_redirects=True, trust_env=False
        )
        return self.enter_context(made)

    def moderator(self, name, role="moderator", communities=None):
        return Moderator(self.client(), self.token(name, role, communities))

    def score(self, **texts):
        batch = [{"id": id, "text": text} for id, text in texts.items()]
        return self.api.post("/v1/score", json=batch).raise_for_status().json()

    def feedback(self):
        sent = read_json(self.settings.kafka, self.settings.topics.feedback)
        return sorted(sent, key=lambda label: label["timestamp"])


class Moderator:
    """A browser without scripts."""

    def __init__(self, http, token):
        self.http = http
        self._see(http.post("/sign-in", data={"token": token}))

    def open(self, path="/", **query):
        return self._see(self.http.get(path, params=query or None))

    def submit(self, action, /, to=None, **chosen):
        inputs = self.page.css(f'form[action="{action}"] :is([type=hidden], [checked])')
        fields = {}
        for each in inputs:
            fields.setdefault(each.attributes["name"], []).append(each.attributes["value"])
        return self._see(self.http.post(to or action, data=fields | chosen))

    def text(self, selector="main"):
        return " ".join(" ".join(node.text() for node in self.page.css(selector)).split())

    def _see(self, response):
        self.response, self.page = response, LexborHTMLParser(response.text)
        return self


@contextmanager
def lose_confirmations():
    """The page's labels reach the broker, and its answers do not reach the page."""
    send = WebContext.send

    def unconfirmed(context, batch):
        send(context, batch)
        raise Unconfirmed("no confirmation")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(WebContext, "send", unconfirmed)
        yield


@contextmanager
def _working(settings):
    stop = threading.Event()
    thread = threading.Thread(target=Worker(settings, stop).run)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
