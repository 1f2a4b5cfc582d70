import base64
import json

import pytest

from streamer.errors import Unreadable
from tests.intake.events import debezium, read, text_of

LEFT_OUT = "__debezium_unavailable_value"
BOTH = {"text": "[after.title, after.body]"}
MONGO_IDS = [({"$oid": "ab"}, "ab"), ({"$numberLong": "7"}, "7"), (7, "7"), ("ab", "ab")]


def mongo(op, document, changed=None):
    event = {"op": op, "after": document and json.dumps(document)}
    update = changed and {"updatedFields": json.dumps(changed)}
    return event | {"updateDescription": update, "source": {"connector": "mongodb"}}


@pytest.mark.parametrize(("given", "id"), MONGO_IDS)
def test_a_document_and_its_partial_update_have_one_id(given, id):
    key = json.dumps({"id": json.dumps(given)}).encode()
    created = read("debezium", mongo("c", {"_id": given, "body": "a", "user_id": given}), key)
    updated = read("debezium", mongo("u", None, {"body": "b"}), key)
    assert (created.id, created.author, updated.id, updated.document.text) == (id, id, id, "b")
    assert read("debezium", mongo("u", None, {"likes": 2}), key) is None


@pytest.mark.parametrize("path", ["after.post.note", "payload.after.post.note"])
def test_paths_see_into_a_document(path):
    event = {"schema": {}, "payload": mongo("c", {"_id": 1, "post": {"note": "hi"}})}
    assert text_of("debezium", event, paths={"text": path}) == "hi"


@pytest.mark.parametrize("path", ["note", "after.note"])
@pytest.mark.parametrize("note", ["hi", None])
def test_paths_see_a_flattened_row_under_both_names(path, note):
    assert text_of("debezium", {"id": 1, "note": note, "__op": "c"}, paths={"text": path}) == note


def test_the_key_names_a_row_with_no_lower_case_id():
    event = debezium("c", {"SITE": 1, "ID": 3, "BODY": "hi", "USER_ID": 0})
    message = read("debezium", event, b'{"SITE": 1, "ID": 3}')
    assert (message.id, message.author, read("debezium", event, b"12").id) == ("1:3", "0", "3")


@pytest.mark.parametrize("paths", [{}, BOTH, {"text": "after.body"}])
def test_null_is_skipped_but_a_missing_column_is_a_dead_letter(paths):
    assert read("debezium", debezium("c", {"id": 1, "body": None}), paths=paths) is None
    with pytest.raises(Unreadable, match="needs `text`"):
        read("debezium", debezium("c", {"id": 1, "note": "hi", "user_id": None}), paths=paths)


@pytest.mark.parametrize("paths", [{}, BOTH, {"email_base64": "after.body"}])
@pytest.mark.parametrize(
    "body", [LEFT_OUT, [LEFT_OUT], base64.b64encode(LEFT_OUT.encode()).decode()]
)
def test_an_update_that_leaves_out_its_text_is_skipped(paths, body):
    event = debezium("u", {"id": 1, "title": "Hello", "body": body})
    assert read("debezium", event, paths=paths) is None


def test_a_placeholder_is_found_once_a_path_has_joined_it():
    event = debezium("u", {"id": 1, "title": "Hello", "body": LEFT_OUT})
    assert read("debezium", event, paths={"text": f"join(' ', {BOTH['text']})"}) is None


@pytest.mark.parametrize(
    "event",
    [
        debezium("c", {"id": 1, "title": LEFT_OUT, "body": "spam"}),
        debezium("u", {"id": 1, "body": f"spam {LEFT_OUT}"}),
        debezium("u", {"id": 1, "body": "spam", "other": LEFT_OUT}),
    ],
)
def test_a_placeholder_that_replaces_no_text_hides_none(event):
    assert "spam" in text_of("debezium", event, paths=BOTH)


def test_a_broken_document_is_a_dead_letter():
    with pytest.raises(Unreadable, match="changed document"):
        read("debezium", debezium("c", '{"body": '))
