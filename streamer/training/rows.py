"""A labelled message as the model holds on to it: hashed, with no text."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from streamer.compiled import Floats, Ints
from streamer.models.heads import Answers
from streamer.models.learner import CONTEXT, Batch, Targets
from streamer.models.state import State
from streamer.text.document import Vector

_SCALARS = ("key", "fingerprint", "pool", "number", "weight", "audited", "is_starter")
HASH_BYTES = 4


@dataclass(slots=True, eq=False)
class TrainingRow:
    key: int
    fingerprint: int  # equal for texts that normalise alike
    pool: int  # the replay pool of its class
    number: int  # how many labels came before it
    # Its arrays are held as bytes, which are cut and joined several times as fast, and are smaller.
    hashes: bytes
    context: bytes
    answers: Answers
    vector: Vector | None = None  # kept only until it is learnt: the second opinion has no replay
    weight: float = 1.0  # in the reference set; 0 while it awaits its audit's answer
    audited: bool = False
    is_starter: bool = False
    logits_before: bytes | None = None  # by learner and head, from just before it was learnt

    @property
    def is_learnt(self) -> bool:
        return self.logits_before is not None


def batch_of(rows: Sequence[TrainingRow]) -> Batch:
    hashes = [row.hashes for row in rows]
    ends = np.fromiter(accumulate(map(len, hashes), initial=0), np.int64, len(rows) + 1)
    context = _joined([row.context for row in rows], np.float64).reshape(-1, len(CONTEXT))
    vectors = [row.vector for row in rows]
    return Batch(_joined(hashes, np.uint32), ends // HASH_BYTES, context, {}, vectors)


def features_by_row(batch: Batch) -> tuple[list[bytes], list[bytes]]:
    """Each row's `hashes`, and each one's `context`."""
    return _cut(batch.hashes, batch.bounds), by_row(batch.context)


def by_row(array: Floats) -> list[bytes]:
    whole = array.tobytes()
    size = len(whole) // max(1, len(array))
    return [whole[start : start + size] for start in range(0, len(whole), size or 1)]


def logits_before(rows: Sequence[TrainingRow]) -> Floats:
    """By row, learner and head. All the rows must have been learnt."""
    logits = _joined([row.logits_before for row in rows], np.float64)
    return logits.reshape(len(rows), -1, len(rows[0].answers))


def targets_of(rows: Sequence[TrainingRow]) -> Targets:
    """As new labels, and not replays."""
    answers = answers_of(rows)
    return Targets(answers, np.zeros(len(rows), bool))


def answers_of(rows: Sequence[TrainingRow]) -> Answers:
    return _joined([row.answers for row in rows], np.int8).reshape(len(rows), -1)


def dump_rows(rows: Sequence[TrainingRow]) -> State:
    """By column, since a snapshot would be slow with several arrays for each row."""
    if not rows:
        return {"scalars": []}
    batch, learnt = batch_of(rows), [row for row in rows if row.is_learnt]
    return {
        "scalars": [{name: getattr(row, name) for name in _SCALARS} for row in rows],
        "hashes": batch.hashes,
        "bounds": batch.bounds,
        "context": batch.context,
        "answers": answers_of(rows),
        "is_learnt": [row.is_learnt for row in rows],
        "logits_before": logits_before(learnt) if learnt else np.zeros(0),
        "has_vector": [row.vector is not None for row in rows],
        "vectors": np.array([row.vector for row in rows if row.vector is not None]),
    }


def restore_rows(state: State) -> list[TrainingRow]:
    if not state["scalars"]:
        return []
    rows, logits, vectors = [], iter(by_row(state["logits_before"])), iter(state["vectors"])
    hashes, context = _cut(state["hashes"], state["bounds"]), by_row(state["context"])
    for at, scalars in enumerate(state["scalars"]):
        row = TrainingRow(
            hashes=hashes[at],
            context=context[at],
            answers=state["answers"][at],
            logits_before=next(logits) if state["is_learnt"][at] else None,
            vector=next(vectors) if state["has_vector"][at] else None,
            **scalars,
        )
        rows.append(row)
    return rows


def _cut(hashes: np.ndarray, bounds: Ints) -> list[bytes]:
    whole = hashes.tobytes()
    return [whole[start:end] for start, end in pairwise((bounds * HASH_BYTES).tolist())]


def _joined(parts: list[Any], kind: type) -> np.ndarray:
    """Of bytes or arrays."""
    return np.frombuffer(bytearray().join(parts), kind)
