"""Labels that arrive before the edits which they are about."""

import json

from tests.service.rig import CAMPAIGN, one_client


@one_client
def test_labels_land_on_the_edits_that_were_still_on_the_topic(seeded, tmp_path):
    ids = [f"m{n}" for n in range(20)]
    seeded.start()
    seeded.send([{"id": id, "text": "See you all at the allotment"} for id in ids])
    seeded.drain()
    seeded.stop()
    seeded.send([{"id": id, "text": text} for id, text in zip(ids, CAMPAIGN, strict=False)])
    labels = tmp_path / "labels.jsonl"
    labels.write_text("\n".join(json.dumps({"id": id, "label": "spam"}) for id in ids))
    assert seeded.command("feedback", str(labels))["learnt"] == len(ids)
    seeded.start()
    seeded.drain()
    rows = seeded.feedback_rows()
    assert [(row.text, row.status) for row in rows] == [(text, "stands") for text in CAMPAIGN[:20]]
