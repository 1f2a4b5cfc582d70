"""Wrote `events.jsonl`: `python write_events.py < EVENTS`, with Streamer 0.1 on the path.

Each line of EVENTS has a `preset` and an `event`. Those that 0.1 judged get what it read.
"""

import json
import sys
from contextlib import suppress

from streamer.errors import Unreadable
from streamer.intake.reader import Reader
from streamer.settings import InputSettings

for case in map(json.loads, sys.stdin):
    reader = Reader(InputSettings(preset=case["preset"]))
    with suppress(Unreadable):
        if read := reader.message(json.dumps(case["event"]).encode()):
            message = {"id": read.id, "text": read.document.text, "channel": read.channel}
            print(json.dumps({"preset": case["preset"], "event": case["event"], "read": message}))
