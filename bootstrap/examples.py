"""A model seeded with examples, and whether they are enough for one."""

from collections import Counter
from collections.abc import Sequence

from streamer.errors import UsageError
from streamer.models.heads import Heads
from streamer.settings import ModelSettings
from streamer.task import Task
from streamer.training.example import Example
from streamer.training.model import Model
from streamer.training.planner import READY_LABELS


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


def seeded_model(task: Task, settings: ModelSettings, examples: Sequence[Example]) -> Model:
    """The model that a store with just these seeds would serve."""
    model = Model(task, settings)
    model.learn(examples)
    model.settle()
    return model
