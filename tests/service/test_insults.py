"""The main job on a real corpus."""

import json
import shutil

import pytest
from sklearn.metrics import f1_score, precision_score, recall_score, roc_auc_score

from streamer.settings import ModelSettings
from tests.service.rig import Rig
from tests.support.kafka_helpers import unique

SEED_ROWS, STEP, WINDOW = 1000, 400, 1000


def seed(rig, lines, tmp_path):
    (tmp_path / "seed.jsonl").write_bytes(b"\n".join(lines))
    rig.command("bootstrap", "seed.jsonl", "--normal", "not_insult", "--tune-seconds", "0")
    rig.create_topics()


def auc_and_f1(verdicts, truth):
    true = [truth[verdict["id"]] == "insult" for verdict in verdicts]
    said = [verdict["label"] == "insult" for verdict in verdicts]
    return roc_auc_score(true, [verdict["score"] for verdict in verdicts]), f1_score(true, said)


def test_labels_improve_the_verdicts_and_the_metrics_are_true(corpora, real_broker, rig, tmp_path):
    lines = (corpora / "insults" / "stream.jsonl").read_bytes().splitlines()
    rows = [json.loads(line) for line in lines[SEED_ROWS:]]
    truth = {row["id"]: row["label"] for row in rows}
    rig.change(model=ModelSettings())
    seed(rig, lines[:SEED_ROWS], tmp_path)
    shutil.copytree(rig.settings.state, tmp_path / "control")
    worker = rig.start()
    for start in range(0, len(rows), STEP):
        part = rows[start : start + STEP]
        labels = [{"id": row["id"], "label": row["label"]} for row in part]
        rig.label(labels[::3])
        rig.drain()
        rig.send([{"id": row["id"], "text": row["text"]} for row in part])
        rig.drain()
        rig.label(labels[1::3] + labels[2::3] + labels[::5])
    rig.settle()
    rig.assert_nothing_is_lost()
    assert worker.metric("feedback_total", outcome="waiting") >= len(rows) / 3
    assert worker.metric("feedback_total", outcome="repeated") >= len(rows) / 5
    assert worker.metric("feedback_total", outcome="learnt") == len(rows)

    verdicts = rig.verdicts()
    published = {verdict["id"]: verdict["label"] for verdict in verdicts}
    window = [row.message_id for row in rig.feedback_rows() if row.effective][-WINDOW:]
    true, said = [truth[id] for id in window], [published[id] for id in window]
    assert worker.metric("window_labels", basis="labelled") == WINDOW
    for name, measure in (("precision", precision_score), ("recall", recall_score)):
        for label in ("insult", "not_insult"):
            scraped = worker.metric(name, model="ensemble", label=label, basis="labelled")
            assert scraped == pytest.approx(measure(true, said, pos_label=label), abs=1e-12)
    rig.stop()

    topics = {"feedback": unique("silent"), "verdicts": unique("control")}
    settings = rig.changed(state=tmp_path / "control", topics=topics, kafka={"group": unique("g")})
    with Rig(settings) as control:
        control.create_topics()
        control.start()
        control.drain()
        unlabelled = control.verdicts()
    assert len(unlabelled) == len(rows)
    (auc, f1), (control_auc, control_f1) = (
        auc_and_f1(verdicts, truth),
        auc_and_f1(unlabelled, truth),
    )
    print(auc, f1, control_auc, control_f1)
    assert auc > control_auc
    assert f1 > control_f1
