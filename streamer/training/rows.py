"""A labelled message as the model holds on to it: hashed, with no text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamer.compiled import Codes, Floats
from streamer.models.heads import Answers
from streamer.models.learner import Batch, Targets
from streamer.models.state import State
from streamer.text.document import Vector

_SCALARS = ("key", "fingerprint", "pool", "number", "weight", "audited", "is_starter")


@dataclass(slots=True, eq=False)
class TrainingRow:
    key: int
    fingerprint: int  # equal for texts that normalise alike
    pool: int  # the replay pool of its class
    number: int  # how many labels came before it
    hashes: Codes
    context: Floats
    answers: Answers
    vector: Vector | None = None  # kept only until it is learnt: the second opinion has no replay
    weight: float = 1.0  # in the reference set; 0 while it awaits its audit's answer
    audited: bool = False
    is_starter: bool = False
    logits_before: Floats | None = None  # by learner and head, from just before it was learnt

    @property
    def is_learnt(self) -> bool:
        return self.logits_before is not None


def batch_of(rows: Sequence[TrainingRow]) -> Batch:
    hashes = [row.hashes for row in rows]
    bounds = np.fromiter((0, *map(len, hashes)), np.int64, len(rows) + 1).cumsum()
    context, vectors = stacked([row.context for row in rows]), [row.vector for row in rows]
    return Batch(_concatenated(hashes), bounds, context, vectors=vectors)


def targets_of(rows: Sequence[TrainingRow]) -> Targets:
    """As new labels, and not replays."""
    answers = stacked([row.answers for row in rows])
    return Targets(answers, np.zeros(len(rows), bool))


def dump_rows(rows: Sequence[TrainingRow]) -> State:
    """By column, since a snapshot would be slow with several arrays for each row."""
    if not rows:
        return {"scalars": []}
    batch = batch_of(rows)
    return {
        "scalars": [{name: getattr(row, name) for name in _SCALARS} for row in rows],
        "hashes": batch.hashes,
        "bounds": batch.bounds,
        "context": batch.context,
        "answers": targets_of(rows).answers,
        "is_learnt": [row.is_learnt for row in rows],
        "logits_before": np.array([row.logits_before for row in rows if row.is_learnt]),
        "has_vector": [row.vector is not None for row in rows],
        "vectors": np.array([row.vector for row in rows if row.vector is not None]),
    }


def restore_rows(state: State) -> list[TrainingRow]:
    rows, logits_before = [], iter(state.get("logits_before", ()))
    vectors = iter(state.get("vectors", ()))
    for at, scalars in enumerate(state["scalars"]):
        start, end = state["bounds"][at : at + 2]
        row = TrainingRow(
            hashes=state["hashes"][start:end].copy(),
            context=state["context"][at],
            answers=state["answers"][at],
            logits_before=next(logits_before) if state["is_learnt"][at] else None,
            vector=next(vectors) if state["has_vector"][at] else None,
            **scalars,
        )
        rows.append(row)
    return rows


def stacked(arrays: list[np.ndarray]) -> np.ndarray:
    return _concatenated(arrays).reshape(len(arrays), *arrays[0].shape)


def _concatenated(arrays: list[np.ndarray]) -> np.ndarray:
    """`np.concatenate`, in a third of its time for many short arrays."""
    return np.frombuffer(bytearray().join(arrays), arrays[0].dtype)  # type: ignore[arg-type]
