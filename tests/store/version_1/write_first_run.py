"""Wrote `first_run.db`: `python write_first_run.py FILE [POSTGRES_URL]`, in a copy of Streamer 0.1.

It needs `tests/store/first_run.py` there too, with its import of `add_seeds` from `store.seeds`.
"""

import sqlite3
import sys
import tempfile
from contextlib import closing

from streamer.store.decisions import Change, Decision, Word

from streamer.settings import Settings
from streamer.store import decisions, queue
from tests.store.first_run import first_run
from tests.store.lasting import stored
from tests.store.rig import SPAM, Rig

Rig.reader = property(lambda rig: rig._reader, lambda rig, new: setattr(rig, "_reader", new))

with tempfile.TemporaryDirectory() as state:
    rig = Rig(Settings(state=state, store=sys.argv[2] if sys.argv[2:] else None))
    with rig.store as store:
        first_run(rig)
        rig.serve([{"id": id, "text": f"{SPAM} {id}"} for id in ("skipped", "sent", "undone")])
        skipped, sent, undone = stored(store, ["skipped", "sent", "undone"])
        queue.hold(store, "one", [skipped.seq], rig.now)
        queue.skip(store, "one", [skipped.seq], rig.now)
        for name, message in (("two", sent), ("three", undone)):
            label = Word("ham", True, name, rig.now, False)
            decision = Decision(rig.now, [Change(message, label, Word(), True)])
            decisions.record(store, name, decision)
        retraction = Change(undone, Word(None, True, "three", rig.now + 1, False), label, True)
        decisions.record_undo(store, "three", decision, Decision(rig.now + 1, [retraction]))
    if store.db.file:
        with closing(sqlite3.connect(store.db.file)) as database:
            database.executescript("PRAGMA page_size = 512")
            database.execute("VACUUM INTO ?", [sys.argv[1]])
