"""What `status` tells of the model, kept in the state folder so that it need not be loaded."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import orjson

from streamer.compiled import SOURCE_DIGEST
from streamer.store.generations import Generation
from streamer.store.store import Store

if TYPE_CHECKING:
    from streamer.service.replayer import LogReplayer

_FILE = "model-summary.json"


class ModelSummary(NamedTuple):
    generation: Generation
    position: int
    ready: bool
    reference_rows: int
    drifts: list[float]


def summarise(replayer: LogReplayer) -> ModelSummary:
    model = replayer.model
    facts = bool(model.ready), len(model.mix.reference.scores), list(map(float, model.drifts))
    return ModelSummary(replayer.generation, replayer.position, *facts)


def save(store: Store, state: Path, replayer: LogReplayer, next_by: float = 0.0) -> None:
    """A process that follows the log gives the time by which it will save another. Until then this
    one is used even if more labels come."""
    if replayer.is_stand_in or replayer.is_outdated:
        return
    generation, position, *facts = summarise(replayer)
    record = [_stamp(store, generation, position), next_by, position, *facts]
    draft = state / f"{_FILE}.{os.urandom(4).hex()}"
    with suppress(OSError):
        try:
            draft.touch(mode=0o600)
            draft.write_bytes(orjson.dumps(record))
            draft.replace(state / _FILE)
        finally:
            draft.unlink(missing_ok=True)


def load(store: Store, state: Path, now: float) -> ModelSummary | None:
    """None if it is missing, damaged, behind the log, or from other code or another log."""
    head = store.head()
    with suppress(OSError, ValueError, TypeError):
        stamp, next_by, position, *facts = orjson.loads((state / _FILE).read_bytes())
        is_current = position == head.position or now < next_by
        if is_current and stamp == _stamp(store, head.generation, int(position)):
            return ModelSummary(head.generation, position, *facts)
    return None


def _stamp(store: Store, generation: Generation, position: int) -> str:
    return f"{SOURCE_DIGEST} {generation.token} {store.log_stamp(position)}"
