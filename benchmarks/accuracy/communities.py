"""Communities with different norms, and raids. Both are made up, on real chat."""

import random
import tempfile
from pathlib import Path

from benchmarks import corpora, raids
from benchmarks.accuracy.runs import f1_and_false_positives, play
from bootstrap.corpus import Row
from streamer.settings import Settings
from streamer.text.document import Document

LINES = 12_000
# For each community, which of `dota`'s classes it holds to be bad.
NORMS = {
    "two opposed": ["EI", ""],
    "four that differ": ["EI", "E", "I", "EIA"],
    "forty alike": ["EI"] * 40,
}


def f1_with(norms, pooled=False, seed=0):
    """Each line falls to a random community. F1 and false positives are of the second half."""
    chance, rows = random.Random(seed), []
    for line in corpora.lines("dota")[:LINES]:
        number = chance.randrange(len(norms))
        document = Document(line["text"], "", None if pooled else f"community {number}")
        truth = "abuse" if line["label"] in norms[number] else "normal"
        rows.append(Row(None, document, truth, None, ""))
    labels = [verdict["label"] for verdict in play(rows).verdicts]
    return f1_and_false_positives(rows[LINES // 2 :], labels[LINES // 2 :])


def communities():
    yield "norms", "draw", "pooled F1", "false positives", "with communities", "false positives"
    for name, norms in NORMS.items():
        for seed in range(5):
            yield name, seed, *f1_with(norms, True, seed), *f1_with(norms, False, seed)


def raids_in_chat():
    yield "raids", "messages in each", "letters", "on arrival", "in the end", "real lines", "items"
    for count, size, letters in (
        (0, 0, (30, 200)),
        (30, 100, (30, 200)),
        (30, 100, (30, 45)),
        (30, 50, (30, 200)),
        (30, 20, (30, 200)),
    ):
        with tempfile.TemporaryDirectory() as folder:
            messages = raids.chat_with_raids(3, count, size, letters)
            result = raids.play(messages, Settings(state=Path(folder)))
        yield count, size, "{}-{}".format(*letters), *result
