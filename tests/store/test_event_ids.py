"""The id under which a platform's event is stored, and its redelivery after an upgrade."""

import json
from unittest.mock import MagicMock, Mock

import pytest

from streamer.intake.reader import Reader
from streamer.kafka.driver import Record
from streamer.service.pipeline import Pipeline
from streamer.service.scoring import ScoringService
from streamer.settings import InputSettings
from streamer.store import erasing, schema
from streamer.store.messages.identity import with_final_ids
from tests.intake.events import matrix, read, sample, slack, telegram
from tests.store.rig import DAY, VERSION_1, fixed_judge, vm_steps

RELEASED = list(map(json.loads, (VERSION_1 / "events.jsonl").read_text().splitlines()))
TARGET, STRAY = "@a:x:$1", "@a:x:$2"


def serve(rig, *batch, sent=None):
    """Each message's id and revision, and whether it was new."""
    rig.now += 1
    scoring, times = ScoringService(rig.store, rig.settings.policy), [sent or rig.now] * len(batch)
    judged, stored = scoring.serve(fixed_judge(), batch, times, rig.now)
    verdicts = list(map(json.loads, stored.verdicts))
    assert [v["id"] for v in judged.verdicts] == [v["id"] for v in verdicts]
    return [(v["id"], v["revision"], at in stored.fresh) for at, v in enumerate(verdicts)]


def store_as_released(rig, *messages):
    """Leaves them as the upgrade leaves what 0.1 stored. Returns when they were sent."""
    rig.serve(messages)
    with rig.store.db.write() as connection:
        connection.execute(schema.messages.update().values(sent_at=None))
        connection.execute(schema.revisions.update().values(origin_unknown=True))
    return rig.now - 0.5


def post(room="!r:x"):
    return read("matrix", matrix("$1", {"body": "old"}) | {"room_id": room})


def edit(room, text="new", id="$2"):
    relation = {"rel_type": "m.replace", "event_id": "$1"}
    content = {"body": f"* {text}", "m.new_content": {"body": text}, "m.relates_to": relation}
    return read("matrix", matrix(id, content) | {"room_id": room})


def business(connection, text):
    return read("telegram", telegram("message", text=text, business_connection_id=connection))


@pytest.mark.parametrize("preset", sorted({case["preset"] for case in RELEASED}))
def test_what_the_release_stored_is_recognised(rig, preset):
    for case in (case for case in RELEASED if case["preset"] == preset):
        sent, message = store_as_released(rig, case["read"]), read(preset, case["event"])
        for _ in range(2):
            assert serve(rig, message, sent=sent) == [(case["read"]["id"], 1, False)], case
        rig.now += 8 * DAY
        rig.store.expire_messages(rig.now)


def test_each_of_the_releases_revisions_is_told_apart(rig):
    texts = "a &amp; b", "a &amp; b!", "a &lt; b"
    id = read("slack", slack()).id
    sent = store_as_released(rig, *({"id": id, "text": text} for text in texts))
    again = [read("slack", slack(text=text)) for text in (*reversed(texts), "a &amp; c")]
    assert [number for _, number, _ in serve(rig, *again, sent=sent)] == [3, 2, 1, 4]


def test_only_the_very_message_keeps_its_former_id(rig):
    sent = store_as_released(rig, {"id": "-100:5", "text": "hi", "channel": -100})
    assert serve(rig, business("b", "hi there")) == [("b:-100:5", 1, True)]
    assert serve(rig, business("c", "other"), business("a", "hi"), sent=sent) == [
        ("c:-100:5", 1, True),
        ("-100:5", 1, False),
    ]


def test_a_former_id_that_belongs_to_a_newer_message_is_not_taken(rig):
    serve(rig, read("telegram", telegram("message", text="hi")))
    assert serve(rig, business("a", "hi")) == [("a:-100:5", 1, True)]


def test_what_was_erased_under_its_former_id_does_not_come_back(rig):
    sent = store_as_released(rig, {"id": "-100:5", "text": "hi", "channel": -100})
    erasing.erase(rig.store, "-100:5", None, rig.now)
    serve(rig, business("a", "hi"), sent=sent)
    assert rig.count(schema.messages) == 0


def test_a_preview_sets_apart_an_edit_from_another_room(rig):
    batch = [read("matrix", sample("matrix", line)) for line in (1, 7)]
    judged = ScoringService(rig.store, rig.settings.policy).preview(fixed_judge(), batch)
    ids = [verdict["id"].removeprefix("@a:example.org:") for verdict in judged.verdicts]
    assert ids == ["$control", "$edit-other-room"]


def test_a_verdict_is_published_under_the_id_that_was_used(rig):
    settings = rig.settings.model_copy(update={"input": InputSettings(preset="matrix")})
    outbox, retry = Mock(**{"deliver.return_value": {}}), Mock(call=lambda step: step())
    values = [json.dumps(sample("matrix", line)).encode() for line in (1, 7)]
    records = [Record("messages", 0, n, rig.now, None, value) for n, value in enumerate(values)]
    pipeline = Pipeline(settings, rig.store, Mock(), outbox, MagicMock(), retry)
    pipeline.handle_messages(fixed_judge(), records)
    _, (key, verdict) = outbox.deliver.call_args.args[1]
    assert key.decode() == json.loads(verdict)["id"] == "@a:example.org:$edit-other-room"


@pytest.mark.parametrize("text", ["new", "old"])
def test_an_edit_changes_only_a_message_in_its_own_room(rig, text):
    serve(rig, post())
    assert serve(rig, edit("!other:x", text)) == [(STRAY, 1, True)]
    assert serve(rig, edit("!r:x", id="$3")) == [(TARGET, 2, True)]
    assert serve(rig, edit("!other:x", text), edit("!other:x", id="$4")) == [
        (STRAY, 1, False),
        ("@a:x:$4", 1, True),
    ]


def test_a_label_still_knows_the_room_of_an_expired_message(rig):
    serve(rig, post())
    rig.label(TARGET, "spam")
    rig.store.expire_messages(rig.now + 8 * DAY)
    assert serve(rig, edit("!other:x", "old")) == [(STRAY, 1, True)]


def test_a_stray_edit_that_comes_before_its_target_does_not_claim_it(rig):
    assert serve(rig, edit("!other:x")) == [(TARGET, 1, True)]
    serve(rig, post())
    assert serve(
        rig, edit("!r:x", "newer", "$3"), edit("!other:x"), edit("!other:x", "x", "$4")
    ) == [
        (TARGET, 3, True),
        (TARGET, 1, False),
        ("@a:x:$4", 1, True),
    ]


def test_a_stray_edit_that_the_release_stored_is_recognised_and_claims_nothing(rig):
    stored = [("old", "!r:x"), ("new", "!other:x")]
    sent = store_as_released(rig, *({"id": TARGET, "text": t, "channel": c} for t, c in stored))
    assert serve(rig, edit("!other:x"), sent=sent) == [(TARGET, 2, False)]
    assert serve(rig, edit("!other:x", "x", "$4")) == [("@a:x:$4", 1, True)]


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_the_work_does_not_grow_with_the_store(rig):
    def work(*batch):
        steps.clear()
        with_final_ids(rig.store, batch, [rig.now] * len(batch))
        return len(steps)

    steps, costs = vm_steps(rig.store), []
    for first in (0, 300):
        serve(
            rig, post(), *(edit("!r:x", f"text {n}", f"$e{n}") for n in range(first, first + 300))
        )
        rig.serve([{"id": n, "text": "hi"} for n in range(first, first + 300)])
        costs.append(work(edit("!other:x")))
    assert costs[1] <= 1.1 * costs[0]
    assert work(post()) == 0


def test_a_mail_that_the_release_stored_under_its_whole_message_id_is_recognised(rig):
    header = "<1@example.org> (added by relay.example)"
    raw = f"From: a@example.org\nMessage-ID: {header}\nSubject: hi\n\nsee you at lunch"
    message = Reader(InputSettings(format="email")).message(raw.encode())
    sent = store_as_released(rig, {"id": header, "email": raw})
    assert message.id == "<1@example.org>"
    assert serve(rig, message, sent=sent) == [(header, 1, False)]
