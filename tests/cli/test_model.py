from pathlib import Path

from bootstrap.sample import MESSAGES
from streamer.settings import Settings
from streamer.store.store import Store
from tests.cli.conftest import lines
from tests.store.rig import SPAM


def test_a_change_is_listed_and_reverted_and_stays_so(streamer, seeded, caplog):
    def scores():
        return streamer("score", stdin=lines({"id": "1", "text": SPAM})).json["scores"]

    before = scores()
    Path("streamer.toml").write_text("model.learning_rate = 0.1")
    streamer("bootstrap", "--starter", "spam")
    streamer("labels", "undo", "--seed", "starter", "--yes")
    assert scores() != before
    assert "model.learning_rate: 0.6 -> 0.1" in streamer("model", "history").out
    ran = streamer("model", "revert")
    assert "model.learning_rate: 0.1 -> 0.6" in ran.out and scores() == before
    assert "still sets model.learning_rate:" in ran.err and "earn blocking afresh" in ran.err
    assert streamer("bootstrap", MESSAGES).code == 0 and "ignoring" in caplog.text
    *_, changed, last = streamer("model", "history", "--json").json["history"]
    assert (last["reason"], last["settings"]["learning_rate"]) == ("revert", 0.6)
    again = streamer("model", "revert", changed["entry"], "--json").json
    assert again["changes"] == {"learning_rate": {"before": 0.6, "after": 0.1}}
    assert "In force already" in streamer("model", "revert", changed["entry"]).out


def test_there_must_be_an_entry_to_go_back_to(streamer):
    with Store(Settings()):
        assert "never changed" in streamer("model", "revert").refusal
        assert "no entry 7" in streamer("model", "revert", 7).refusal
