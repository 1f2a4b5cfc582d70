"""A scoring service that lasts from batch to batch, as a worker's does."""

import json
from itertools import count

from streamer.api.rules import written_rule
from streamer.service.scoring import ScoringService
from streamer.settings import PolicySettings
from streamer.store.rules.editing import Editing
from tests.store.rig import fixed_judge

QUIET = {"audit_flagged": 0, "audit_other": 0, "review_budget": 0}
LINE = "the old moderators have left, so we are all meeting over at the Copper Kettle"
_ids = count()


class Worker:
    def __init__(self, rig, **policy):
        self.rig, self.scoring = rig, ScoringService(rig.store, PolicySettings(**QUIET | policy))

    def serve(self, *messages):
        self.rig.now += 1
        records = [{"text": m} if isinstance(m, str) else m for m in messages]
        records = [json.dumps({"id": f"auto {next(_ids)}"} | record).encode() for record in records]
        batch, now = list(map(self.rig.reader.message, records)), self.rig.now
        _, stored = self.scoring.serve(fixed_judge(), batch, [now] * len(batch), now)
        return list(map(json.loads, stored.verdicts))

    def actions(self, *messages):
        return [verdict["action"] for verdict in self.serve(*messages)]


def add_rule(store, kind, entry, action="block", **more):
    return Editing(store.db, "admin").add(written_rule(kind, [entry], action, **more))[0]


def raid(size, text=LINE, first=0, **fields):
    return [
        {"id": f"r{n}", "text": text, "author": f"raider {n}", **fields}
        for n in range(first, first + size)
    ]
