"""Makes the store that later versions must open: `python -m tests.store.lasting`.

Run it once for each schema version, and never again when that version has been released. Its rows
are synthetic and model-labelled, and its tokens open nothing else.
"""

import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from sqlalchemy import select

from streamer.api.labels import describe_label
from streamer.settings import Settings
from streamer.store import erasing, roster, schema
from streamer.store.labels import outcomes
from streamer.store.messages.stored import unpack_signals
from streamer.store.review import claims, decisions, outbox, search, tokens
from streamer.store.review.decisions import Change, Decision, HumanLabel
from streamer.verdict import decode_served
from tests.store.rig import DAY, HAM, OTHER_HAM, OTHER_SPAM, SAMPLE, SPAM, START, Rig
from tests.support.label_log import logged

EMAIL = "From: shop@example.org\nSubject: Prize\nContent-Type: text/html\n\n<b>Claim it</b> now"
IDS = ["edited", "mail", "audited", "corrected", "undone", "retracted", "counted", "held", "sent"]
FILLERS = [f"filler-{n}" for n in range(250)]  # enough for the key index's first sweep
LISTED = "position id label status source moderator timestamp author text traits".split()  # noqa: SIM905


def fill(rig):
    """Returns the secrets, which the store does not hold."""
    store = rig.store
    rig.seed(SAMPLE[:60])
    rig.send("edited", HAM, author="u1", channel="general")
    rig.send("edited", SPAM, author="u1", channel="general")
    rig.serve([{"id": "mail", "email": EMAIL}])
    rig.send("audited", "Grüße aus Köln 🙂 你好", audit=True)
    burst = zip(IDS[3:], (HAM, OTHER_HAM, SPAM, HAM, SPAM, OTHER_SPAM), strict=True)
    rig.serve([{"id": id, "text": text, "author": "u2"} for id, text in burst])
    rig.send("erased", "Please forget this.", author="gone")
    rig.serve([{"id": id, "text": "ok"} for id in FILLERS])
    rig.label("edited", "spam", moderator="mod-1")
    rig.label("edited", "spam", moderator="mod-2")
    rig.label("mail", "spam")
    rig.label("audited", "ham", moderator="mod-1", audit=True)
    rig.label("undone", "spam", moderator="mod-3")
    rig.label("retracted", "spam", moderator="mod-1")
    rig.label("retracted", None, moderator="mod-1")
    rig.label("counted", "ham", learn=False)
    rig.label("erased", "ham")
    rig.label("waiting", "spam", moderator="mod-2")
    rig.label("undone-early", "spam", moderator="mod-3")
    rig.undo(moderator="mod-3")
    erasing.erase(store, None, "gone", rig.now)
    store.add_class("scam", rig.now)
    rig.label("own-text", "scam", text="Wire me the fee first.", author="u3")
    rig.label("corrected", "spam", moderator="mod-1")
    rig.label("corrected", "ham", moderator="mod-2")
    roster.report(store, roster.Holder("worker", "worker.example", "place-0", 1, rig.now))
    held, sent = (stored(store, [id])[0] for id in ("held", "sent"))
    claims.claim(store.db, "mod-1", [held.seq], rig.now)
    change = Change(sent, HumanLabel("spam", True, "mod-2", rig.now, False), HumanLabel(), True)
    outbox.record(store.db, decision := Decision("mod-2", rig.now, [change]))
    outbox.confirm(store.db, decision)
    secrets = {
        name: tokens.create(store, name, role, rig.now + n)
        for n, (name, role) in enumerate(
            [("mod-1", "moderator"), ("forum", "client"), ("mod-3", "moderator")]
        )
    }
    tokens.revoke(store, "mod-3", rig.now + 5)
    return secrets | {"session": tokens.open_session(store, secrets["mod-1"], rig.now)}


def stored(store, ids):
    return [message for id in ids for message in reversed(search.by_id(store, id).messages)]


def contents(store):
    """The store as the product reads it, in terms that do not depend on the schema."""
    head = store.head()
    moderators = outcomes.moderators(store)
    with store.db.read() as connection:
        reasons = select(schema.generations.c.reason).order_by(schema.generations.c.number)
        reasons = connection.scalars(reasons).all()
    holders = roster.holders(store)
    found = {
        "task": [head.generation.task.model_dump()],
        "model": [head.generation.settings.hash_bits, head.position, head.stale_since],
        "generations": reasons,
        "labels": [
            [
                *(describe_label(row)[field] for field in LISTED),
                row.served and tuple(decode_served(row.served))[:5],
                unpack_signals(row.signals)[:4],
            ]
            for row in logged(store)
        ],
        "messages": [
            [
                m.id,
                m.revision,
                *m.document[:2],
                m.author,
                m.channel,
                m.queued,
                json.loads(m.verdict),
            ]
            for m in stored(store, [*IDS, "erased"])
        ],
        "fillers": [len(stored(store, FILLERS))],
        "waiting": sorted(s.value.decode() for s in store.overdue_labels(START + 8 * DAY).values()),
        "traffic": store.traffic_since(0)[:3],
        "moderators": moderators,
        "workers": [[h.name, h.host, h.place, h.generation, h.seen_at] for h in holders],
        "tokens": [token[:4] for token in tokens.every(store)],
        "in_hand": claims.claimed_by(store.db, "mod-1"),
        "to_undo": [
            [c.message.id, c.label[:5]]
            for c in decisions.next_to_undo(store.db, "mod-2", START).changes
        ],
    }
    return json.loads(json.dumps(found))


def write(folder):
    with tempfile.TemporaryDirectory() as state:
        rig = Rig(Settings(state=state, store=None))
        with rig.store, patch("streamer.store.messages.message_index.SWEEP_PERIOD", 512):
            secrets, expected = fill(rig), contents(rig.store)
        (folder / "streamer.db").unlink(missing_ok=True)
        with closing(sqlite3.connect(rig.store.db.file)) as database:
            database.execute("VACUUM INTO ?", [str(folder / "streamer.db")])
    sections = (
        f'"{name}": [\n  ' + ",\n  ".join(json.dumps(row, ensure_ascii=False) for row in rows) + "]"
        for name, rows in {"secrets": secrets.items(), **expected}.items()
    )
    (folder / "expected.json").write_text("{" + ",\n".join(sections) + "}\n", encoding="utf-8")


if __name__ == "__main__":
    target = Path(__file__).with_name(f"version_{schema.VERSION}")
    target.mkdir(exist_ok=True)
    write(target)
