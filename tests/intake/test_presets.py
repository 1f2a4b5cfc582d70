"""What all presets have in common."""

import json
import time
from contextlib import suppress

import jmespath
import pytest

from streamer.errors import Unreadable, UsageError
from streamer.intake.mapping import Path
from streamer.intake.reader import Incoming, Reader
from streamer.settings import InputSettings
from streamer.text.document import Document
from tests.intake.events import (
    ISO,
    WHEN,
    debezium,
    discord,
    discourse,
    matrix,
    read,
    slack,
    telegram,
    text_of,
)
from tests.intake.shapes import SHAPES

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
    "path", ["message.chat.id", "[message.caption, message.*.id][]", "not_null(a, message.date)"]
)
def test_the_reused_interpreter_agrees_with_the_librarys_public_search(path):
    event = telegram("message", caption="hi")
    assert Path("setting", path).find(event) == jmespath.search(path, event)


def test_a_fallback_keeps_the_empty_text_that_the_library_would_lose():
    assert jmespath.search("body || caption", {"body": ""}) is None
    assert Path("setting", "body || caption").find({"body": ""}) == ""
    assert Path("setting", "body || caption").find({"body": "", "caption": "hi"}) == "hi"


def test_an_unknown_function_is_never_blamed_on_a_record():
    with pytest.raises(UsageError, match=r"input\.only.*nope"):
        read(None, {"id": "1", "text": "hi"}, only="text && nope(text)")


@pytest.mark.parametrize(("preset", "event", "text"), SHAPES.values(), ids=SHAPES)
def test_each_shape_is_read(preset, event, text):
    assert text_of(preset, event) == text


def damaged(node, wrong):
    """Copies with one value replaced, each with the value that it lost."""
    places = node if type(node) is dict else range(len(node)) if type(node) is list else ()
    for place in places:
        for inner, lost in [(wrong, node[place]), *damaged(node[place], wrong)]:
            copy = node.copy()
            copy[place] = inner
            yield copy, lost


@pytest.mark.parametrize("wrong", [None, True, -7, 1.5, "", "\ud83d\0", [], [[None]], {"a": {}}])
def test_a_malformed_field_never_stops_the_reader(wrong):
    for preset, event, _ in SHAPES.values():
        for copy, _ in damaged(event, wrong):
            try:
                text = text_of(preset, copy) or ""
            except Unreadable as refusal:
                assert preset == "debezium" or "id" in str(refusal)
            else:
                assert b"\0" not in text.encode()


@pytest.mark.parametrize("wrong", [None, True, 1.5, [[None]], {"a": {}}])
@pytest.mark.parametrize("preset", ["discord", "slack", "telegram", "matrix"])
def test_a_malformed_field_loses_no_other_text(preset, wrong):
    for event, text in (shape[1:] for shape in SHAPES.values() if shape[0] == preset):
        markers = {word for word in (text or "").split() if word[0] == "w" and word[1:].isdigit()}
        for copy, lost in damaged(event, wrong):
            if lost == "m.file" or "m.replace" in str(lost):
                continue  # No client would show the file's name, or the edit.
            with suppress(Unreadable):
                if (left := text_of(preset, copy)) is not None:
                    assert all(word in left or word in str(lost) for word in markers), copy


def html(markup):
    return matrix("$1", {"body": "hi", "formatted_body": markup})


MANY = 30_000
HOSTILE = {
    "nested quotes": ("matrix", html("<blockquote>" * MANY)),
    "nested blocks": ("matrix", html("<div><b>" * MANY)),
    "open tags": ("matrix", html("<a " * MANY)),
    "open values": ("matrix", html("<a b='" * MANY)),
    "open comments": ("matrix", html("<!--" * MANY)),
    "spaces": ("matrix", html("<a b" + " " * 9 * MANY + "c>")),
    "long entity": ("matrix", html("&#" + "1" * MANY)),
    "reply": ("matrix", html("<mx-reply>In reply to" * MANY)),
    "mentions": ("matrix", matrix("$1", {"body": "[a](https://matrix.to/#/@" * MANY})),
    "versions": ("matrix", matrix("$1", {"m.text": [{"body": f"a {n}"} for n in range(MANY)]})),
    "asides": ("discourse", discourse(cooked='<aside a><div class="title">' * MANY)),
    "brackets": ("slack", slack(text="<a:|" * MANY + ">", attachments=[{}] * MANY)),
    "dots": ("slack", slack(text="a" + "." * 9 * MANY, blocks=[{"text": "b"}])),
    "entities": (
        "telegram",
        telegram(
            "message",
            text="a" * MANY,
            entities=[{"type": "blockquote", "offset": n, "length": MANY} for n in range(MANY)],
        ),
    ),
}


@pytest.mark.parametrize(("preset", "event"), HOSTILE.values(), ids=HOSTILE)
def test_hostile_markup_takes_linear_time(preset, event):
    start = time.process_time()
    read(preset, event)
    assert time.process_time() - start < 3


@pytest.mark.parametrize(
    ("preset", "wrap", "event"),
    [
        ("discord", "components", lambda deep: discord(None, content="", components=deep)),
        ("slack", "elements", lambda deep: slack(blocks=deep)),
        ("telegram", "blocks", lambda deep: telegram("message", rich_message=deep)),
        ("matrix", "m.text", lambda deep: matrix("$1", deep)),
    ],
)
def test_the_deepest_nesting_that_json_may_have_is_read(preset, wrap, event):
    deep = dict.fromkeys(["content", "text", "body"], "deep")
    for _ in range(95):
        deep = {wrap: deep}
    assert "deep" in text_of(preset, event(deep))


def test_a_missing_content_intent_is_reported_once(caplog):
    reader = Reader(InputSettings(preset="discord"))
    wordless = {"attachments": [{"filename": "a.png"}]}, {"flags": 128}, {"activity": {"type": 1}}
    for fields in (*wordless, {"message_snapshots": [{"message": wordless[0]}]}):
        reader.message(json.dumps(discord("MESSAGE_CREATE", content="", **fields)).encode())
    assert caplog.messages == []
    empty = json.dumps(discord("MESSAGE_CREATE", content="", embeds=[], attachments=[])).encode()
    assert [reader.message(empty).document.text for _ in range(3)] == [""] * 3
    assert ["Message Content intent" in message for message in caplog.messages] == [True]


def test_paths_override_only_their_own_fields():
    event = telegram("business_message", text="hi", business_connection_id="b", note="other")
    paths = {"text": "note", "channel": "business_message.from.id", "community": "channel"}
    message = read("telegram", event, paths=paths)
    assert message[:4] == ("b:-100:5", Document("other", "", "7"), "7", "7")
    own_id = read("telegram", event, paths={"id": "update_id"})
    assert (own_id.id, own_id.former_id) == ("1", None)
    assert read("telegram", event, only="from.id == `8`") is None


@pytest.mark.parametrize(
    ("fields", "id", "former"),
    [
        ({}, "-100:5", None),
        ({"business_connection_id": "b"}, "b:-100:5", "-100:5"),
        ({"guest_query_id": "g"}, "g:-100:5", "-100:5"),
        ({"message_id": 0, "ephemeral_message_id": 3}, "-100:0:3", "-100:0"),
    ],
)
def test_telegram_messages_that_share_a_number_have_ids_of_their_own(fields, id, former):
    message = read("telegram", telegram("message", text="hi", **fields))
    assert (message.id, message.former_id) == (id, former)


def test_chat_is_apart_from_posts_and_private_chat_needs_the_setting():
    def chat(kind, **fields):
        message = {"id": 9, "message": "hi", "user": {"id": 4}, "created_at": ISO} | fields
        channel = {"id": 3, "chatable_type": kind, "chatable_id": 2}
        return {"chat_message": {"message": message, "channel": channel}}

    expected = Incoming("chat:9", Document("hi", "", "2"), "4", "chat:3", WHEN)
    assert read("discourse", chat("Category")) == expected
    assert read("discourse", chat("Category", deleted_at=ISO)) is None
    assert read("discourse", chat("DirectMessage")) is None
    assert read("discourse", chat("DirectMessage"), private_messages=True).document == Document(
        "hi"
    )
