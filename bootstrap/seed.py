"""What `streamer bootstrap` works out before it touches the store."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from bootstrap.examples import seeded_model, split
from streamer.errors import UsageError
from streamer.models.heads import Heads
from streamer.settings import ModelSettings
from streamer.task import Task
from streamer.training.example import Example
from streamer.training.model import Model
from streamer.training.planner import READY_LABELS

HELD_OUT_SHARE, MOST_TRIAL_ROWS = 0.2, 50_000


class Trial(NamedTuple):
    """A model that has learnt `train` and has not seen `test`."""

    model: Model
    train: list[Example]
    test: list[Example]


def check_enough(examples: Sequence[Example], task: Task, holder: str = "the files have") -> None:
    heads = Heads(task)
    pools = Counter(heads.pool(row.truth, row.key) for row in examples if row.truth is not None)
    if sum(count >= READY_LABELS for count in pools.values()) < 2:
        names = [task.normal or "no label", *task.classes]
        found = ", ".join(f"{count} {names[pool]!r}" for pool, count in pools.most_common(5))
        raise UsageError(
            f"too few rows: a model needs at least {READY_LABELS} in each of two classes, "
            f"and {holder} {found or 'none'}"
        )


def trial(examples: Sequence[Example], task: Task, settings: ModelSettings) -> Trial:
    train, test = split(examples[:MOST_TRIAL_ROWS], HELD_OUT_SHARE)
    return Trial(seeded_model(task, settings, train), train, test)
