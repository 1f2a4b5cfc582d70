"""Links on a piece of a word, as in `st[u](https://example.com)pid`, which are there to split it.

Nobody is asked to follow them, so the mere presence of one is not held against a text. Their
hosts' names can count against it, and never for it.
"""

from collections.abc import Sequence

import numpy as np

from streamer.compiled import Floats
from streamer.models.learner import Batch
from streamer.text.document import Document
from streamer.text.features import Featuriser, Normalised
from streamer.text.hosts import hosts_in
from streamer.training.ensemble import Ensemble


def count_hidden_links(
    ensemble: Ensemble,
    featuriser: Featuriser,
    documents: Sequence[Document],
    text: Normalised,
    context: Floats,
    logits: Floats,
) -> list[int]:
    """Raise the learners' log odds, in place, where a text is worse with those names. Returns the
    rows that only those names flag."""
    named = {}
    for row, seen in text.disguised.items():
        if seen.hidden_links:
            names = (host.rpartition(".")[0] for host in hosts_in(" ".join(seen.hidden_links)))
            named[row] = Document(" ".join([seen.text, *names]), *documents[row][1:])
    if not named:
        return []
    rows, (hashes, bounds, _) = np.array(list(named)), featuriser(list(named.values()))
    mix = ensemble.mix
    before = mix(logits)[rows]
    after = mix(ensemble.hashed_logits(Batch(hashes, bounds, context[rows])))
    mix.move(logits, rows, (after - before) * (after > before)[:, :1])
    threshold = -mix.offsets[0]
    return list(rows[(before[:, 0] <= threshold) & (threshold < after[:, 0])].tolist())
