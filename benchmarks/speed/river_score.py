"""The job of `streamer score`, written with river: message lines in, and verdict lines out.

Its arguments are a pickled pipeline and a file of messages.
"""

import json
import pickle
import sys
from pathlib import Path

model = pickle.loads(Path(sys.argv[1]).read_bytes())
with Path(sys.argv[2]).open() as lines:
    for line in lines:
        message = json.loads(line)
        score = model.predict_proba_one(message["text"])[True]
        label = "abuse" if score > 0.5 else "normal"
        sys.stdout.write(json.dumps({"id": message["id"], "label": label, "score": score}) + "\n")
