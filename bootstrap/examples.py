"""Corpus rows as examples that a model can learn."""

from collections import Counter
from collections.abc import Sequence

from bootstrap.corpus import Row
from streamer.errors import UsageError
from streamer.models.heads import Heads
from streamer.settings import ModelSettings
from streamer.store.keys import digest
from streamer.store.labels.chain import pack_truth
from streamer.task import Task
from streamer.training.example import Example
from streamer.training.model import Model
from streamer.training.planner import READY_LABELS


def keyed_rows(rows: Sequence[Row]) -> list[tuple[int, Row]]:
    """Each row with its key, sorted by key. That is a shuffle in which no file's order matters.

    A row's key hashes its text and which copy of that text it is, so that a file can be read
    again, renamed or with labels mended, and add nothing twice. The store also knows a mail by its
    raw bytes: see `streamer.store.labels.seed_origins`.
    """
    copies: Counter[int] = Counter()
    keyed = []
    for row in sorted(rows, key=lambda r: (pack_truth(r.truth), r.author or "", r.id or "")):
        text = digest("seed", row.document.text, row.document.traits)
        keyed.append((digest(text, copies[text]) if text in copies else text, row))
        copies[text] += 1
    return sorted(keyed, key=lambda pair: pair[0])


def seed_examples(rows: Sequence[Row]) -> list[tuple[str | None, Example]]:
    """Each row's id and example, as the store takes them."""
    return [(row.id, as_example(key, row)) for key, row in keyed_rows(rows)]


def examples_of(rows: Sequence[Row]) -> list[Example]:
    return [as_example(key, row) for key, row in keyed_rows(rows)]


def as_example(key: int, row: Row) -> Example:
    return Example(
        key,
        row.document,
        row.truth,
        author=row.author,
        seed=True,
        automatic=row.automatic,
        channel=row.channel,
    )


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
