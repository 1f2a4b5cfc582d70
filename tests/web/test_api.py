import json
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from selectolax.lexbor import LexborHTMLParser

import streamer
from streamer.events import Feedback, Message
from streamer.settings import KafkaSettings
from streamer.store import roster
from streamer.store.review import search, tokens
from streamer.web.schemas import published
from streamer.web.sessions import cookie_name
from tests.support.kafka_fixtures import missing
from tests.support.kafka_helpers import wait_until
from tests.support.verdicts import checked
from tests.web.rig import ABUSE, HAM, SPAM, TAGS

MESSAGE = {"id": "m1", "text": SPAM}


def test_a_scored_message_is_remembered_and_its_label_is_learnt(rig):
    rig.start().start_worker()
    first = rig.api.post("/v1/score", json={"id": 7, "text": SPAM}).json()
    assert (checked(first)["id"], first["label"]) == ("7", "spam")
    sent = rig.api.post("/v1/feedback", json={"id": 7, "label": "HAM", "moderator": "moderator"})
    assert (sent.status_code, sent.json()) == (202, {"accepted": 1})
    (row,) = wait_until(lambda: search.history(rig.store)[0])
    assert (row.text, row.truth, row.moderator) == (SPAM, b'"ham"', "api:forum:moderator")
    again, edit = rig.api.post(
        "/v1/score", json=[{"id": 7, "text": SPAM}, {"id": 7, "text": HAM}]
    ).json()
    assert (again, edit["revision"]) == (first, 2)


def test_a_machines_label_stays_marked_and_yields_to_a_persons(rig):
    rig.start().start_worker()
    said = {"id": "a", "text": SPAM}
    labels = [said | {"label": "ham"}, said | {"label": "spam", "automatic": True}]
    rig.api.post("/v1/feedback", json=labels).raise_for_status()
    wait_until(lambda: len(search.history(rig.store)[0]) == 2)
    rows = search.history(rig.store)[0]
    assert [(row.automatic, row.status) for row in rows] == [(True, "no effect"), (False, "stands")]


def test_a_list_of_labels_keeps_its_order_and_a_moderator_keeps_their_name(rig):
    rig.start()
    labels = [{"id": "a", "label": label, "moderator": "two"} for label in ("spam", None, "spam")]
    rig.client(rig.token("one")).post("/v1/feedback", json=labels).raise_for_status()
    sent = rig.feedback()
    assert [(f["label"], f["moderator"]) for f in sent] == [(f["label"], "one") for f in labels]
    assert len({label["timestamp"] for label in sent}) == 3


def test_bad_requests_name_their_cause_and_change_nothing(rig):
    rig.start(input={"max_record_bytes": 200_000})
    good = {"id": "a", "label": "spam"}
    cases = [
        ("score", b"{", 400, "not JSON"),
        ("score", b'"\xff"', 400, "not UTF-8"),
        ("score", b"[" * 100_000, 400, "nests too deeply"),
        ("score", [MESSAGE, {"id": "m2"}], 422, "record 1: a message needs `text`"),
        ("score", [MESSAGE, 3], 422, "record 1: a record is a JSON object"),
        ("score", {"id": "m", "email_base64": "%"}, 422, "not base64"),
        ("score", [MESSAGE] * 1001, 413, "1,000 records"),
        ("score", b" " * 200_001, 413, "200,000 bytes"),
        ("score", iter([b" " * 150_000] * 2), 413, "200,000 bytes"),
        ("feedback", [good, {"id": "b", "label": "eggs"}], 422, "the labels are: ham, spam"),
        ("feedback", {"id": "b", "labels": ["spam"]}, 422, "takes one `label`"),
        ("feedback", good | {"timestamp": "soon"}, 422, "timestamp"),
        ("feedback", good | {"moderator": "x" * 1000}, 422, "moderator"),
    ]
    for path, body, status, cause in cases:
        content = json.dumps(body) if isinstance(body, list | dict) else body
        answer = rig.api.post(f"/v1/{path}", content=content)
        assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), cause
        assert SPAM not in answer.text
    assert rig.feedback() == search.by_id(rig.store, "m1").messages == []


def test_a_file_saved_with_a_byte_order_mark_scores_like_a_clean_one(rig):
    rig.start()
    body = json.dumps({"id": "b", "text": SPAM}, indent=1).replace("\n", "\r\n").encode("utf-8-sig")
    assert rig.api.post("/v1/score", content=body).json()["score"] == rig.score(a=SPAM)[0]["score"]
    assert rig.score() == []


def test_nothing_private_is_served_without_the_right_token(rig):
    rig.start().score(m1=SPAM)
    secret = rig.token("bot", "client")
    stranger, client = rig.client(), rig.client(secret)
    assert client.post("/sign-in", data={"token": secret}).status_code == 403
    assert stranger.post("/sign-in", data={"token": "guess"}).status_code == 401
    client.cookies.set(cookie_name(rig.store), secret)
    for caller in (stranger, client):
        for path in ("/", "/find?q=prize", "/messages/1", "/history", "/quality", "/try"):
            assert caller.get(path).url.path == "/sign-in"
        for path in ("/label", "/skip", "/unskip", "/undo", "/messages/1", "/try"):
            assert caller.post(path, data={"seq": 1, "label": "ham"}).status_code == 401
    assert client.post("/v1/score", json=MESSAGE).status_code == 200
    tokens.revoke(rig.store, "bot", 0)
    for caller in (stranger, client, rig.moderator("one").http):
        for path in ("/v1/score", "/v1/feedback"):
            assert caller.post(path, json=MESSAGE).status_code == 401
    assert stranger.get("/healthz").text == "ok\n"


@pytest.mark.parametrize("client", ["kafka-python", "confluent"])
def test_without_a_broker_it_scores_and_refuses_labels_plainly(rig, client):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        kafka = KafkaSettings(
            servers=f"127.0.0.1:{deaf.getsockname()[1]}", client=client, request_timeout=1
        )
        assert rig.start(broker=False, kafka=kafka).score(a=SPAM)[0]["label"] == "spam"
        answer = rig.api.post("/v1/feedback", json={"id": "a", "label": "spam"})
        assert answer.status_code == 503 and "not confirmed" in answer.json()["detail"]
        one = rig.moderator("one").submit("/label", label="spam")
        assert one.response.status_code == 503 and "not confirmed" in one.text("[role=alert]")
        assert one.text(".lead") == one.open().text(".lead") == SPAM
        assert not one.text(".last")


def test_an_open_library_handle_is_not_taken_for_a_worker(rig):
    one = rig.start().moderator("one")
    with streamer.open(rig.settings.state) as opened:
        opened.score(SPAM)
        assert any(holder.name.startswith("library-") for holder in roster.holders(rig.store))
        assert "No worker is running" in one.open().text()


@pytest.mark.parametrize("task", [ABUSE, TAGS], ids=["two", "multilabel"])
def test_the_examples_on_the_docs_page_run_and_every_reference_resolves(rig, task):
    if not shutil.which("curl"):
        missing("there is no `curl` on the PATH")
    stranger, token = rig.start(*task).client(), rig.token("one")
    page = LexborHTMLParser(stranger.get("/docs").text)
    assert [name.text() for name in page.css("#labels p:first-of-type code")] == [*task[0].classes]
    answers = []
    for example in page.css(".request"):
        command = shlex.split(example.text().replace("\\\n", "").replace("$TOKEN", token))
        ran = subprocess.run(
            [*command, "--fail", "--noproxy", "*"], capture_output=True, check=True
        )
        answers.append(json.loads(ran.stdout))
    shown = [json.loads(example.text()) for example in page.css(".request + pre")]
    assert (len(answers), [*map(set, shown)]) == (6, [*map(set, answers[:3])])
    assert shown[2]["messages"][0].keys() == answers[2]["messages"][0].keys()
    spec = stranger.get("/openapi.json").json()
    assert set(spec["paths"]) == {"/v1/score", "/v1/feedback", "/v1/explain"}
    named = {part.split('"')[0] for part in json.dumps(spec).split("#/components/schemas/")[1:]}
    assert named == set(spec["components"]["schemas"])


def test_the_published_schemas_match_the_models():
    folder = Path(__file__).parents[2] / "docs" / "schemas"
    stored = {file.name: file.read_text(encoding="utf-8") for file in folder.iterdir()}
    assert stored == published(), "run: python -m streamer.web.schemas docs/schemas"


@pytest.mark.parametrize(("file", "record"), [("message", Message), ("feedback", Feedback)])
def test_the_schemas_allow_the_numbers_that_the_models_read(file, record):
    fields = {"id": 7, "author": 8, "channel": 9, "timestamp": 1.8e9}
    assert record(**fields, text="hi", label="ham").id == "7"
    properties = json.loads(published()[f"{file}.json"])["properties"]
    for field, value in fields.items():
        assert {"type": "integer" if type(value) is int else "number"} in properties[field]["anyOf"]
