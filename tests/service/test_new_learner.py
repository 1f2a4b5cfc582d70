"""A new model is one file, tests/learning/shouting.py, and one line in the registry."""

import pytest

from streamer.models.registry import LEARNERS
from tests.service.rig import one_client


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    monkeypatch.setitem(LEARNERS, "shouting", "tests.learning.shouting:Shouting")


@one_client
def test_it_appears_in_verdicts_metrics_and_snapshots(seeded, caplog):
    def own_score():
        (verdict,) = seeded.ask(["EAT IT HOT"])
        return verdict["models"]["shouting"]

    worker, untaught = seeded.start(), own_score()
    messages = [
        {"id": f"loud{letter}", "text": f"BUY {letter}{letter} NOW"} for letter in "ABCDEFGHIJ"
    ]
    messages += [{"id": f"calm{n}", "text": f"see you at {n}"} for n in range(10)]
    seeded.send(messages)
    seeded.label(
        [{"id": m["id"], "label": "spam" if "BUY" in m["text"] else "ham"} for m in messages]
    )
    seeded.settle()
    taught = own_score()
    assert taught > max(untaught, 0.9)
    figure = {"model": "shouting", "label": "ham", "basis": "labelled"}
    assert worker.metric("recall", **figure) == 1

    seeded.stop()
    caplog.clear()
    seeded.start()
    assert own_score() == taught
    assert "serving model" in caplog.text and "building generation" not in caplog.text
