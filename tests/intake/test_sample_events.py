"""The table of tests/inputs/README.md, as far as it needs no model. For the edit from another
room, see tests/store/test_event_ids.py."""

import pytest

from tests.intake.events import SPAM, URL, read, sample, text_of

SITE = "https://prize.example"
WITH_SPAM = {
    "discord": [1, 2, 3, 4, 5],
    "slack": [1, 2, 3],
    "telegram": [1, 2, 3, 4, 5, 6, 7, 9],
    "matrix": [1, 2, 5, 6],
    "discourse": [1, 4],
    "debezium": [1, 2, 3, 4],
}


@pytest.mark.parametrize(
    ("preset", "line"), [(preset, line) for preset, lines in WITH_SPAM.items() for line in lines]
)
def test_the_spam_is_read_once(preset, line):
    assert text_of(preset, sample(preset, line)).count(SPAM) == 1


@pytest.mark.parametrize(
    ("preset", "line", "text"),
    [
        ("discord", 6, ""),
        ("slack", 2, f"> {SPAM}\n"),
        ("slack", 4, f"lunch & coffee <3 @U0123ABCD see [claim your free prize]({SITE})"),
        ("slack", 5, " ".join(f"[{w}]({SITE}/x)" for w in ("WINNER", "claim", "free", "prize"))),
        ("slack", 6, "[WINNER](https://prize.example/x)"),
        ("slack", 7, "[hello](https://prize.example/x)"),
        ("telegram", 2, f"> {SPAM}\n\nok"),
        ("telegram", 8, f"ok\n{URL}"),
        ("matrix", 2, f"{SPAM}\n{URL}\nsee you at lunch"),
        ("matrix", 3, f"> {SPAM}\n\nmods, please look"),
        ("matrix", 4, "mods, please look"),
        ("discourse", 2, None),
        ("discourse", 3, f'[quote="b, post:1, topic:4"]\n{SPAM}\n[/quote]\n\nmods, please look'),
        ("debezium", 5, None),
    ],
)
def test_the_text(preset, line, text):
    assert text_of(preset, sample(preset, line)) == text


@pytest.mark.parametrize(
    ("preset", "lines", "ids"),
    [
        ("telegram", [1, 10, 11], ["-100:1", "shop-a:-100:10", "shop-b:-100:10"]),
        ("debezium", [1, 2, 3, 4], ["1", "0123456789abcdef01234567", "3", "4"]),
    ],
)
def test_the_ids(preset, lines, ids):
    assert [read(preset, sample(preset, line)).id for line in lines] == ids


def test_a_private_message_is_read_if_the_setting_asks():
    assert "private note" in text_of("discourse", sample("discourse", 2), private_messages=True)


def test_an_update_without_its_body_is_skipped():
    paths = {"text": "[after.title, after.body]"}
    texts = [text_of("debezium", sample("debezium-title-body", n), paths=paths) for n in (1, 2)]
    assert texts == [f"Hello\n{SPAM}", None]
