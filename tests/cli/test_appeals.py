import json
import shutil
import stat
from pathlib import Path

import pytest

import streamer as library
from tests.store.rig import SPAM, VERSION_1


@pytest.fixture
def judged(seeded):
    with library.open(seeded, policy={"audit_flagged": 1}) as opened:
        return opened.score({"id": "m1", "text": f"{SPAM}\n\x1b[2J", "author": "u7"})


def test_explain_tells_of_a_stored_message_and_its_labels(streamer, judged):
    shown = streamer("explain", "--id", "m1").out
    assert f"Model {judged['model_version']} said spam" in shown and "unanswered audit" in shown
    assert "\x1b" not in shown
    streamer("feedback", stdin='{"id": "m1", "label": "ham", "moderator": "mod-3"}')
    assert "mod-3" in streamer("explain", "--id", "m1").out
    found = json.loads(streamer("explain", "--id", "m1", "--json").out)
    assert (found["messages"][0]["verdict"], found["labels"][0]["source"]) == (judged, "audit")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--id", "m2"], "nothing is stored"), ([], "give a text"), (["hi", "--id", "m1"], "alone")],
)
def test_explain_says_what_it_lacks(streamer, seeded, arguments, cause):
    ran = streamer("explain", *arguments)
    assert ran.code == 2 and cause in ran.err


def test_an_export_is_private_and_replaces_no_file(streamer, judged):
    streamer("export", "--author", "u7", "u7.jsonl")
    written = Path("u7.jsonl")
    assert stat.S_IMODE(written.stat().st_mode) == 0o600
    assert written.read_text() == streamer("export", "--author", "u7").out
    assert json.loads(written.read_text().splitlines()[1])["verdict"] == judged
    assert "exists already" in streamer("export", "--author", "u8", "u7.jsonl").err
    nobody = streamer("export", "--author", "u8", "u8.jsonl")
    assert (nobody.code, Path("u8.jsonl").exists()) == (0, False) and "holds nothing" in nobody.err


@pytest.mark.parametrize(
    "command", [["export", "--author", "u7"], ["backtest", "model.loss=hinge"]]
)
def test_a_command_that_changes_nothing_does_not_upgrade_the_store(streamer, command):
    released = VERSION_1 / "streamer.db"
    Path("streamer-state").mkdir()
    copy = Path(shutil.copy(released, "streamer-state"))
    ran = streamer(*command)
    assert ran.code == 2 and "an older Streamer's" in ran.err
    assert copy.read_bytes() == released.read_bytes()
