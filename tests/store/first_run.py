"""Mails and events that are stored before their reader changes. Streamer 0.1 can run this too."""

import json

from streamer.intake.reader import Reader
from streamer.settings import InputSettings
from streamer.store.labels.seed_rows import Row, seed_examples
from streamer.store.labels.seeds import add_seeds
from streamer.task import DEFAULT_TASK
from streamer.text.mail import parse_mail
from tests.store.rig import SAMPLE, SMALL, SPAM, START

EVENT = {"id": "event", "content": "Vote here", "poll": SPAM, "channel_id": "general"}
STAMP = START + 0.5


def mail(subject, body=SPAM, sender="shop@example.org"):
    return f"From: {sender}\nSubject: {subject}\n\n{body}\n"


SEED_MAILS = [(mail(row["id"], row["text"]), row["label"]) for row in SAMPLE[:20]]
SEED_MAILS += SEED_MAILS[:1]


def seed_mails(rig, mails=SEED_MAILS, **source):
    rows = [Row(None, parse_mail(raw.encode()).document, label, None, "") for raw, label in mails]
    return add_seeds(rig.store, seed_examples(rows), DEFAULT_TASK, SMALL, rig.now, **source)


def send_mail(rig, id, sent=None):
    return rig.serve([{"id": id, "email": mail(id), "channel": "inbox"}], sent=sent)


def send_event(rig, event=EVENT, sent=None):
    plain, rig.reader = rig.reader, Reader(InputSettings(preset="discord"))
    stored = rig.serve([event], sent=sent)
    rig.reader = plain
    return stored


def own_mail_label(rig):
    """The same record each time: a label that brings its mail."""
    record = rig.record("own", "spam", email=mail("own"), moderator="one")
    return record._replace(offset=1000, timestamp=STAMP)


def first_run(rig):
    seed_mails(rig)
    for id in ("mail", "labelled"):
        send_mail(rig, id, STAMP)
    send_event(rig, sent=STAMP)
    rig.label("labelled", "spam")
    rig.deliver(own_mail_label(rig))


def revision(stored):
    return json.loads(stored.verdicts[0])["revision"]
