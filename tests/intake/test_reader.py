import base64
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamer.errors import Unreadable, UsageError
from streamer.events import Feedback, Message
from streamer.intake.presets import PLATFORMS
from streamer.intake.reader import Incoming, Reader, document_of, incoming
from streamer.settings import InputSettings
from streamer.text.document import Document
from streamer.text.mail import parse_mail

MAIL = "From: Ana <Ana@example.org>\nMessage-ID: <1@example.org>\nSubject: Hi\n\ncafé"
WHEN = 1767323045
FRAME = b"\0\0\0\0\x07"


def reader(**settings):
    return Reader(InputSettings(**settings))


def read(key=None, settings=None, **fields):
    return reader(**settings or {}).message(json.dumps(fields).encode(), key)


def feedback(**fields):
    return reader().feedback(json.dumps({"id": "m"} | fields).encode())


@pytest.mark.parametrize("prefix", [b"", b"\xef\xbb\xbf", FRAME])
def test_the_contract_message(prefix):
    value = b'{"id":"m","text":"hi","author":7,"channel":"c","timestamp":"2026-01-02T03:04:05Z"}'
    assert reader().message(prefix + value) == Incoming("m", Document("hi"), "7", "c", WHEN)


@pytest.mark.parametrize("number", [0, -5, 2**53 + 1, 2**64 - 1, 2**64 + 1, 10**40 + 1])
def test_numeric_ids_stay_exact(number):
    assert read(id=number, text="").id == feedback(id=number, label="x")[0].id == str(number)
    assert read(id="m", text="", author=number).author == str(number)


@pytest.mark.parametrize(
    "timestamp",
    ["2026-01-02T04:04:05+01:00", "2026-01-02 03:04:05", str(WHEN)]
    + [WHEN * 1000**power for power in range(4)],
)
def test_timestamps(timestamp):
    assert read(id="m", text="", timestamp=timestamp).timestamp == WHEN
    assert feedback(label="x", timestamp=timestamp)[0].timestamp.timestamp() == WHEN


@pytest.mark.parametrize(
    ("digits", "meant"),
    [("20270101", "2027-01-01"), ("202701010304", "2027-01-01T03:04"),
     ("20270101030405", "2027-01-01T03:04:05"), ("2027010103", "2034-03-26T18:21:43")],
)  # fmt: skip
def test_a_date_in_digits_alone_is_no_epoch_number(digits, meant):
    stamps = [feedback(label="x", timestamp=text)[0].timestamp for text in (digits, meant)]
    assert stamps[0] == stamps[1]


@pytest.mark.parametrize(
    "timestamp", ["20271301", "soon", True, -1, 10**400, [], "0001-01-01T00:00+09:00"]
)
def test_a_bad_timestamp_refuses_a_label_but_not_a_message(timestamp):
    assert read(id="m", text="hi", timestamp=timestamp) == Incoming("m", Document("hi"))
    with pytest.raises(Unreadable, match="timestamp"):
        feedback(label="x", timestamp=timestamp)


def test_odd_optional_fields_do_not_cost_a_verdict():
    message = read(id="m", text="hi", channel="c" * 5000, author={"id": 1})
    assert message == Incoming("m", Document("hi"), None, "c" * 1000)


def test_what_a_database_refuses_is_replaced_and_ids_stay_distinct():
    assert read(id="m", text="fr\0ee \ud83d").document.text == "free \ufffd"
    ids = ["m", "m\0", "m\ud83d", "m\ud83e"]
    messages = [read(id=identifier, text="").id for identifier in ids]
    assert len(set(messages)) == 4
    assert messages == [feedback(id=identifier, label="x")[0].id for identifier in ids]


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"secret words", "not JSON"),
        (b'["secret"]', "not an object"),
        (b'{"id":"m","text":"secret\xff"}', "not UTF-8"),
        (FRAME + b"\x0csecret", "Avro or Protobuf"),
        (b'{"text":"secret"}', "no `id`"),
        (b'{"id":1.5,"text":"secret"}', "whole number"),
        (b'{"id":true,"text":"secret"}', "whole number"),
        (b'{"id":"","text":"secret"}', "id: "),
        (b'{"id":"%s","text":""}' % (b"secret" * 200), "1000"),
        (b'{"id":"m","body":"secret"}', "needs `text`"),
        (b'{"id":"m","text":{"secret":1}}', "text: "),
        (b'{"id":"m","email_base64":"secret: words"}', "not base64"),
        (b'{"id":"m","text":"secret","x":' + b"[" * 100 + b"]" * 100 + b"}", "nests"),
    ],
    ids=range(13),
)
def test_a_refusal_names_the_cause_and_quotes_nothing(value, reason):
    with pytest.raises(Unreadable, match=reason) as refusal:
        reader().message(value)
    assert "secret" not in str(refusal.value)


def test_brackets_in_text_are_not_nesting():
    assert read(id="m", text='\\"[' * 500).document.text == '\\"[' * 500


@pytest.mark.parametrize(
    ("key", "identifier"),
    [
        (b"k1", "k1"),
        (b'"k1"', "k1"),
        (FRAME + b'{"room":2,"id":5}', "2:5"),
        (b'{"schema":{},"payload":{"id":5}}', "5"),
    ],
)
def test_the_key_stands_in_for_a_missing_id(key, identifier):
    assert read(key, text="").id == identifier
    assert reader().feedback(b'{"label":"x"}', key)[0].id == identifier
    assert read(key, id="own", text="").id == "own"


def test_a_binary_key_is_refused_only_where_it_is_needed():
    assert read(b"\0\0\0\x05", id="m", text="").id == "m"
    with pytest.raises(Unreadable, match="binary"):
        read(b"\0\0\0\x05", text="")


def test_email_reads_the_same_however_it_comes():
    expected = Incoming("m", parse_mail(MAIL.encode()).document, "ana@example.org")
    assert read(id="m", email=MAIL) == expected
    assert read(id="m", email_base64=base64.encodebytes(MAIL.encode()).decode()) == expected
    assert reader(format="email").message(MAIL.encode(), b"m") == expected
    label, document = feedback(label="x", email=MAIL)
    assert (document, label.author) == (expected.document, expected.author)
    assert document_of(Feedback(id="m", label="x", email=MAIL)) == expected.document


def test_text_and_email_are_both_read():
    message = read(id="m", text="note", email=MAIL, author="u")
    assert (message.document.text, message.author) == ("note\nHi\ncafé", "u")


def test_an_email_without_a_key_is_named_by_its_header_or_its_bytes():
    message = reader(format="email").message
    assert message(MAIL.encode()).id == "<1@example.org>"
    assert message(b"\none").id == message(b"\none").id != message(b"\ntwo").id


def test_labels():
    assert [feedback(label=label)[0].given for label in (1, 2.0, True, None)] == [
        "1", "2", "true", None,
    ]  # fmt: skip
    assert feedback(labels=[1, False])[0].given == ["1", "false"]
    assert feedback(label="x", learn=None) == (Feedback(id="m", label="x"), None)
    for fields in ({}, {"label": "x", "labels": ["y"]}, {"label": "x", "revision": 0}):
        with pytest.raises(Unreadable):
            feedback(**fields)


def test_a_label_that_is_not_a_number_retracts_nothing():
    with pytest.raises(Unreadable, match="label"):
        feedback(label=float("nan"))


def test_paths_take_fallbacks_composite_ids_and_dotted_keys():
    paths = {"id": "[_key, room, n]", "text": '"a.b".body || caption'}
    settings = {"paths": paths, "only": "kind == 'post'"}
    event = {"kind": "post", "room": "r", "n": 2**70, "author": "u"}
    message = read(b"k", settings, **event, caption="hi")
    assert message == Incoming(f"k:r:{2**70}", Document("hi"), "u")
    assert read(b"k", settings, **event, **{"a.b": {"body": ""}}).document.text == ""
    assert read(b"k", settings, kind="like") is None
    with pytest.raises(Unreadable, match="part of it is missing"):
        read(b"k", settings, kind="post", room="r", caption="hi")


def test_a_path_that_fails_on_a_record_quotes_nothing():
    with pytest.raises(Unreadable, match=r"input\.paths\.text") as refusal:
        read(None, {"paths": {"text": "abs(body)"}}, id="m", body="secret")
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("path", ["", "a.", "a-b", "nope(a)", "join(a)", "length(a, b)"])
def test_a_bad_path_is_refused_at_the_start(path):
    with pytest.raises(UsageError, match=r"input\.paths\.id"):
        reader(paths={"id": path})


READERS = [reader(), reader(format="email"), *(reader(preset=name) for name in PLATFORMS)]
TEXT = st.text(st.characters() | st.sampled_from("\0\ud83d"), max_size=8)
SCALAR = st.none() | st.booleans() | st.integers() | st.floats() | TEXT
NAMES = st.sampled_from(
    [*Feedback.model_fields, "content", "message", "message_id", "chat", "post", "raw", "embeds"]
)
VALUE = st.recursive(
    SCALAR, lambda inner: st.lists(inner) | st.dictionaries(NAMES, inner), max_leaves=4
)
EVENT = st.fixed_dictionaries(
    {"id": TEXT, "text": TEXT, "label": TEXT},
    optional=dict.fromkeys(["author", "channel", "moderator", "timestamp", "email"], SCALAR),
)


def strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, tuple | list | dict | Feedback):
        for inner in value:
            yield from strings_in(inner)


@given(
    st.binary() | (EVENT | st.dictionaries(NAMES, VALUE)).map(lambda e: json.dumps(e).encode()),
    st.none() | st.binary(max_size=8),
)
def test_any_record_is_refused_or_gives_storable_strings(value, key):
    for method in [each.message for each in READERS] + [READERS[0].feedback]:
        try:
            result = method(value, key)
        except Unreadable as refusal:
            result = str(refusal)
        assert all(b"\0" not in text.encode() for text in strings_in(result))


@given(EVENT.filter(lambda event: event["id"]))
def test_the_fast_path_agrees_with_the_model(event):
    try:
        expected = incoming(Message(**event))
    except ValueError:
        with pytest.raises(Unreadable):
            read(**event)
    else:
        assert read(**event) == expected


PAST_THE_LIMITS = r"""
import resource
from streamer.errors import Unreadable
from streamer.intake.reader import Reader
from streamer.settings import InputSettings

json, email = Reader(InputSettings()), Reader(InputSettings(format="email"))
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 250 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
level = b"Content-Type: multipart/mixed; boundary=b%dx\n\n--b%dx\n"
for read, value in [
    (json.message, b" " * 10_000_001),
    (json.feedback, b" " * 10_000_001),
    (json.message, b"[" * 9_000_000),
    (json.feedback, b'{"a":' * 1_900_000),
    (json.message, b'{"text":"","id":"' + b"x" * 9_000_000 + b'"}'),
    (json.message, b'{"text":"","id":' + b"9" * 9_000_000 + b"}"),
    (email.message, b"".join(level % (n, n) for n in range(150_000))),
    (email.message, b"Content-Type: message/rfc822\n\n" * 300_000),
    (email.message, level % (0, 0) + b"\n--b0x\n" * 1_400_000),
]:
    try:
        read(value)
    except Unreadable as refusal:
        print(refusal)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_records_past_the_limits_are_refused_under_a_memory_cap():
    run = subprocess.run([sys.executable, "-c", PAST_THE_LIMITS], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    causes = ["max_record_bytes"] * 2 + ["nests"] * 2 + ["1000", "digits", "nest", "nest", "more"]
    for cause, reason in zip(causes, run.stdout.splitlines(), strict=True):
        assert cause in reason
