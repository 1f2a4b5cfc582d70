"""Invented events, in the shapes that each platform sends."""

import json
from pathlib import Path

from streamer.intake.reader import Reader
from streamer.settings import InputSettings

INPUTS = Path(__file__).parents[1] / "inputs" / "events"
SPAM = "WINNER! Claim your free prize now, click here to get your cash reward"
URL = "https://prize.example/claim"
WHEN = 1767323045
ISO = "2026-01-02T03:04:05.000000+00:00"


def read(preset, event, key=None, **settings):
    return Reader(InputSettings(preset=preset, **settings)).message(json.dumps(event).encode(), key)


def discord(kind, **fields):
    message = {"id": "11", "type": 0, "channel_id": "22", "author": {"id": "33"}, "timestamp": ISO}
    return {"op": 0, "s": 4, "t": kind, "d": message | fields}


def slack(**fields):
    event = {"type": "message", "channel": "C1", "ts": f"{WHEN}.000000"}
    return {"type": "event_callback", "team_id": "T1", "event": event | fields}


def telegram(kind, **fields):
    message = {"message_id": 5, "chat": {"id": -100}, "from": {"id": 7}, "date": WHEN}
    return {"update_id": 1, kind: message | fields}


def matrix(event_id, content, kind="m.room.message", sender="@a:x"):
    return {
        "type": kind, "event_id": event_id, "room_id": "!r:x", "sender": sender,
        "origin_server_ts": WHEN * 1000, "content": content,
    }  # fmt: skip


def discourse(**fields):
    post = {"id": 9, "post_type": 1, "post_number": 2, "topic_id": 3, "topic_title": "Title"}
    return {"post": post | {"user_id": 4, "created_at": ISO, "deleted_at": None} | fields}


def debezium(op, after):
    return {"op": op, "before": None, "after": after, "source": {"ts_ms": WHEN * 1000}}


def sample(name, line):
    return json.loads((INPUTS / f"{name}.jsonl").read_text().splitlines()[line - 1])


def text_of(preset, event, **settings):
    """None if the event is skipped."""
    message = read(preset, event, **settings)
    return message and message.document.text
