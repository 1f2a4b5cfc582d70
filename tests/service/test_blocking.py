"""Blocking is earned from end to end, with default settings, on real corpora."""

import json

import pytest

from streamer.settings import ModelSettings, PolicySettings

SEED_ROWS, STEP = 1000, 150


@pytest.mark.parametrize(
    ("name", "most"), [("sms", 400), pytest.param("enron1", 900, marks=pytest.mark.slow)]
)
def test_answering_every_audit_earns_blocking(corpora, real_broker, rig, tmp_path, name, most):
    lines = (corpora / name / "stream.jsonl").read_bytes().splitlines()
    rows = [json.loads(line) for line in lines[SEED_ROWS:]]
    truth = {row["id"]: row["label"] for row in rows}
    rig.change(model=ModelSettings(), policy=PolicySettings())
    (tmp_path / "seed.jsonl").write_bytes(b"\n".join(lines[:SEED_ROWS]))
    rig.command("bootstrap", "seed.jsonl")
    rig.create_topics()
    worker, answered, answers_to_earn = rig.start(), set(), None
    for start in range(0, len(rows), STEP):
        rig.send([{"id": row["id"], "text": row["text"]} for row in rows[start : start + STEP]])
        rig.drain()
        asked = {verdict["id"] for verdict in rig.verdicts() if verdict["audit"]} - answered
        rig.label([{"id": id, "label": truth[id], "audit": True} for id in sorted(asked)])
        answered |= asked
        rig.drain()
        if rig.command("status")["blocking"]["threshold"]:
            answers_to_earn = len(answered)
            break
    assert answers_to_earn <= most
    rig.wait(lambda: worker.metric("model_blocking"))
    rig.send([{"id": row["id"], "text": row["text"]} for row in rows[start + STEP :]])
    rig.drain()
    blocked = [truth[verdict["id"]] for verdict in rig.verdicts() if verdict["action"] == "block"]
    print(name, answers_to_earn, len(blocked), blocked.count("ham"))
    assert len(blocked) > 50 and blocked.count("spam") >= 0.95 * len(blocked)
