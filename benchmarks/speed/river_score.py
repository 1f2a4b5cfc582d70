"""The job of `streamer score`, written with river: message lines in, and verdict lines out.

Its arguments are a pickled pipeline and a file of messages.
"""

import os
import pickle
import sys
from pathlib import Path

import orjson

model = pickle.loads(Path(sys.argv[1]).read_bytes())
with Path(sys.argv[2]).open("rb") as lines, os.fdopen(sys.stdout.fileno(), "wb") as out:
    for line in lines:
        message = orjson.loads(line)
        score = model.predict_proba_one(message["text"])[True]
        verdict = {
            "id": message["id"],
            "label": "abuse" if score > 0.5 else "normal",
            "score": score,
        }
        out.write(orjson.dumps(verdict, option=orjson.OPT_APPEND_NEWLINE))
