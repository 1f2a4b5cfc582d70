"""The events are invented, in the shapes that each platform sends."""

import json

import jmespath
import pytest

from streamer.errors import UsageError
from streamer.intake.mapping import Path
from streamer.intake.presets import PLATFORMS
from streamer.intake.reader import Incoming, Reader
from streamer.settings import InputSettings
from streamer.text.document import Document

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


MATRIX_EDIT = {
    "body": "* new",
    "m.new_content": {"msgtype": "m.text", "body": "new"},
    "m.relates_to": {"rel_type": "m.replace", "event_id": "$1"},
}
SLACK_EDIT = {"type": "message", "user": "U1", "text": "new", "ts": f"{WHEN}.000000"}
POSTS_AND_EDITS = {
    "discord": (
        discord("MESSAGE_CREATE", content="old", embeds=[]),
        discord("MESSAGE_UPDATE", content="new", edited_timestamp=ISO),
        ("11", "33", "22"),
    ),
    "slack": (
        slack(user="U1", text="old"),
        {"payload": slack(subtype="message_changed", message=SLACK_EDIT, ts="1767323099.000001")},
        (f"C1:{WHEN}.000000", "U1", "C1"),
    ),
    "telegram": (
        telegram("message", text="old"),
        telegram("edited_message", caption="new", edit_date=WHEN + 9),
        ("-100:5", "7", "-100"),
    ),
    "matrix": (
        matrix("$1", {"msgtype": "m.text", "body": "old"}),
        matrix("$2", MATRIX_EDIT),
        ("@a:x:$1", "@a:x", "!r:x"),
    ),
    "discourse": (discourse(raw="old"), discourse(raw="new", version=2), ("9", "4", "3")),
    "debezium": (
        debezium("c", {"id": 1, "body": "old", "user_id": 2, "channel_id": 3}),
        {"schema": {}, "payload": debezium("u", {"id": 1, "body": "new", "user_id": 2})},
        ("1", "2", "3"),
    ),
}


@pytest.mark.parametrize("preset", POSTS_AND_EDITS)
def test_an_edit_has_the_id_of_its_post(preset):
    post, edit, (identifier, author, channel) = POSTS_AND_EDITS[preset]
    old, new = read(preset, post), read(preset, edit)
    when = None if preset == "matrix" else WHEN  # The sender's server could forge it.
    community = old.document.community
    assert old == Incoming(identifier, Document("old", "", community), author, channel, when)
    assert new[:3] == (identifier, Document("new", "", community), author)


@pytest.mark.parametrize(
    ("preset", "event"),
    [
        ("discord", discord("MESSAGE_DELETE")),
        ("discord", discord("MESSAGE_UPDATE", embeds=[{"type": "link"}])),
        ("discord", discord("MESSAGE_CREATE", type=7, content="")),
        ("discord", {"op": 11, "t": None, "d": None}),
        ("slack", slack(subtype="message_deleted")),
        ("slack", slack(subtype="channel_join", text="joined")),
        ("slack", slack(subtype="message_changed", message={"subtype": "tombstone"})),
        ("slack", slack(type="reaction_added")),
        ("telegram", telegram("message", new_chat_members=[{"id": 7}])),
        ("telegram", {"callback_query": {"message": {"message_id": 5, "text": "menu"}}}),
        ("matrix", matrix("$3", {}, "m.room.redaction")),
        ("matrix", matrix("$3", {})),
        ("discourse", discourse(raw="gone", deleted_at=ISO)),
        ("discourse", discourse(raw="", post_type=3)),
        ("discourse", {"like": discourse(raw="liked")}),
        ("debezium", debezium("d", None)),
        ("debezium", debezium("u", {"id": 1, "body": "__debezium_unavailable_value"})),
    ],
)
def test_what_is_no_message_is_skipped(preset, event):
    assert read(preset, event) is None


@pytest.mark.parametrize(
    ("preset", "event", "text"),
    [
        ("discord", discord("MESSAGE_CREATE", content=""), ""),
        (
            "discord",
            discord("MESSAGE_CREATE", content="", embeds=[{"type": "rich", "title": "win"}]),
            "win",
        ),
        (
            "discord",
            discord(
                "MESSAGE_CREATE", content="", message_snapshots=[{"message": {"content": "win"}}]
            ),
            "win",
        ),
        ("slack", slack(subtype="file_share", text=""), ""),
        ("telegram", telegram("message", text="go", entities=[{"url": "x.test"}]), "go\nx.test"),
        ("matrix", matrix("$1", {"body": "shown", "m.new_content": {"body": "decoy"}}), "shown"),
        ("discourse", discourse(raw="body", post_number=1), "Title\nbody"),
    ],
)
def test_the_text_is_what_people_are_shown(preset, event, text):
    assert read(preset, event).document.text == text


def test_private_messages_are_skipped_unless_the_setting_asks():
    public, private = (
        discourse(raw="hello", topic_archetype=kind) for kind in ("regular", "private_message")
    )
    assert read("discourse", public).document.text == "hello"
    assert read("discourse", private) is None
    assert read("discourse", private, only="raw") is None
    assert read("discourse", private, private_messages=True) == read("discourse", public)


def test_a_forged_matrix_edit_does_not_touch_the_original():
    assert read("matrix", matrix("$2", MATRIX_EDIT, sender="@b:x")).id == "@b:x:$1"


@pytest.mark.parametrize("path", ["after.note", "payload.after.note"])
def test_paths_and_the_key_complete_a_preset(path):
    event = {"schema": {}, "payload": debezium("r", {"pk": 8, "note": "hi"})}
    assert read("debezium", event, b'{"pk":8}', paths={"text": path})[:2] == ("8", Document("hi"))


@pytest.mark.parametrize(
    ("preset", "message"),
    [
        ("discord", discord("MESSAGE_CREATE", content="hi", guild_id="G")["d"]),
        ("slack", slack(text="hi", user="U1", team="T1")["event"]),
        ("telegram", telegram("message", caption="hi")["message"]),
    ],
)
def test_the_reused_interpreter_agrees_with_the_librarys_public_search(preset, message):
    platform = PLATFORMS[preset]
    for expression in (platform.only, *platform.paths.values()):
        found = Path("setting", expression).find(message)
        assert found is not None
        assert found == jmespath.search(expression, message)


def test_a_fallback_keeps_the_empty_text_that_the_library_would_lose():
    assert jmespath.search("body || caption", {"body": ""}) is None
    assert Path("setting", "body || caption").find({"body": ""}) == ""
    assert Path("setting", "body || caption").find({"body": "", "caption": "hi"}) == "hi"


def test_an_unknown_function_is_never_blamed_on_a_record():
    with pytest.raises(UsageError, match=r"input\.only.*nope"):
        read(None, {"id": "1", "text": "hi"}, only="text && nope(text)")
