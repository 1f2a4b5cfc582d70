"""The right results for tests/inputs/ that need a model, through the commands and the library."""

import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import streamer
from benchmarks.corpora import NORMAL, path
from streamer.cli.main import app

INPUTS = Path(__file__).with_name("inputs")
CASES = list(map(json.loads, (INPUTS / "texts.jsonl").read_text().splitlines()))
SPAM = "WINNER! Claim your free prize now, click here to get your cash reward"
TAUGHT_LINK = "https://zorvex-pay.example/a"
BLOCK_AT_ONCE = {"STREAMER_POLICY__BLOCK_THRESHOLD": "0.5"}


def run(*arguments, **env):
    done = CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


@pytest.fixture(scope="module")
def seeded_once(corpora, tmp_path_factory):
    states = {}

    def state(corpus, *flags):
        if (corpus, flags) not in states:
            states[corpus, flags] = folder = tmp_path_factory.mktemp("seeded") / "state"
            run("bootstrap", path(corpus), "--normal", NORMAL[corpus], "--state", folder, *flags)
        return states[corpus, flags]

    return state


@pytest.fixture
def seeded(seeded_once, tmp_path):
    """A state folder of the test's own."""
    return lambda *seed: shutil.copytree(seeded_once(*seed), tmp_path / "state")


def cases(right):
    chosen = [case for case in CASES if case["right"].startswith(right)]
    return pytest.mark.parametrize("case", chosen, ids=lambda c: f"{c['seed'][:7]}: {c['kind']}")


def scored(state, preset, name=None, **env):
    file = INPUTS / "events" / f"{name or preset}.jsonl"
    lines = run("score", file, "--state", state, STREAMER_INPUT__PRESET=preset, **env)
    return list(map(json.loads, lines.splitlines()))


def test_every_text_is_among_the_cases_below():
    starts = "flagged", "allow, once", "allow where", "same words as aptalsın"
    assert len(CASES) == 23 and all(case["right"].startswith(starts) for case in CASES)


@cases("flagged")
def test_a_disguised_text_is_flagged(case, seeded):
    corpus, _, labels = case["seed"].partition(" + ")
    with streamer.open(seeded(corpus)) as opened:
        for number in range(15 if labels else 0):
            opened.feedback({"id": number, "text": f"{number} {TAUGHT_LINK}", "label": "spam"})
        verdict = opened.score(case["text"])
        assert verdict["label"] != NORMAL[corpus] and verdict["action"] == "review"
        if labels:
            plain = opened.score(f"see you at six {TAUGHT_LINK}")["score"]
            assert verdict["score"] > plain - 0.05


@cases("allow, once")
def test_pasted_code_is_allowed(case, seeded):
    with streamer.open(seeded(case["seed"], "--starter", "spam")) as opened:
        assert opened.score(case["text"])["action"] == "allow"


@cases("allow where")
def test_a_report_is_allowed_where_what_it_quotes_is_stored(case, seeded, monkeypatch):
    monkeypatch.setenv(*next(iter(BLOCK_AT_ONCE.items())))
    with streamer.open(seeded(case["seed"])) as opened:
        assert opened.score({"text": case["text"], "author": "b"})["action"] == "review"
        abuse = {"text": "Shut up you stupid idiot!", "author": "a"}
        assert opened.score(abuse)["action"] == "block"
        assert opened.score({"text": case["text"], "author": "c"})["action"] == "allow"


@cases("same words")
def test_turkish_capitals_are_the_same_words(case, seeded):
    with streamer.open(seeded("sms")) as opened:
        capitals, small = opened.explain([case["text"], "aptalsın"])
    assert (capitals["normalised"], capitals["weights"] == {}) == (small["normalised"], True)


@pytest.mark.parametrize(
    ("preset", "spam", "count"),
    [
        ("discord", [1, 2, 3, 4, 5], 6),
        ("slack", [1, 2, 3, 4, 5], 7),
        ("telegram", [1, 2, 3, 4, 5, 6, 7, 9, 11], 11),
        ("matrix", [1, 2, 5, 6], 7),
        ("discourse", [1, 3], 3),
        ("debezium", [1, 2, 3, 4], 4),
    ],
)
def test_spam_in_any_field_is_flagged(seeded, preset, spam, count):
    verdicts = scored(seeded("sms"), preset)
    assert len({verdict["id"] for verdict in verdicts}) == len(verdicts) == count
    assert [verdicts[line - 1]["label"] for line in spam] == ["spam"] * len(spam)


def test_a_slack_links_label_is_read(seeded):
    *_, winner, hello = scored(seeded("sms"), "slack")
    assert winner["score"] > hello["score"]


def test_labels_on_discord_events_leave_an_image_alone(seeded):
    state = seeded("sms")
    before = scored(state, "discord")[5]
    with streamer.open(state) as opened:
        opened.feedback(
            [{"id": n, "text": text, "label": "spam"} for n, text in enumerate([SPAM, ""] * 9)]
        )
    after = scored(state, "discord")[5]
    assert after["action"] == "allow" and after["score"] < before["score"] + 0.1


@pytest.mark.parametrize(("preset", "place"), [("matrix", 2), ("discourse", 1)])
def test_a_reply_is_never_blocked_and_is_allowed_once_its_quote_is_stored(seeded, preset, place):
    state = seeded("sms")
    verdicts = scored(state, preset, **BLOCK_AT_ONCE)
    assert (verdicts[0]["action"], verdicts[place]["action"]) == ("block", "review")
    with streamer.open(state) as opened:
        opened.score({"text": SPAM, "author": "b", "community": verdicts[0].get("community")})
    verdicts = scored(state, preset, **BLOCK_AT_ONCE)
    assert verdicts[place]["action"] == "allow"
    if preset == "matrix":
        assert verdicts[place]["score"] == verdicts[3]["score"]
