"""Corpus rows as examples, and splits that duplicates never straddle."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from bootstrap.corpus import Row
from streamer.compiled import Floats
from streamer.models.randomness import uniform
from streamer.settings import ModelSettings
from streamer.store.keys import digest
from streamer.store.labels.chain import pack_truth
from streamer.task import Task
from streamer.text.features import Featuriser
from streamer.training.example import Example
from streamer.training.model import Model

_CHUNK = 2000


def seed_examples(rows: Sequence[Row]) -> list[tuple[str | None, Example]]:
    return seeds_and_sources(rows)[0]


def seeds_and_sources(rows: Sequence[Row]) -> tuple[list[tuple[str | None, Example]], list[str]]:
    """Each row's id and example, and its file, shuffled by content: no file's order matters.

    A row's key hashes its text and which copy of that text it is, so that a file can be read
    again, renamed or with labels mended, and add nothing twice. The store also knows a mail by its
    raw bytes: see `streamer.store.labels.seed_origins`.
    """
    texts = [digest("seed", row.document.text, row.document.traits) for row in rows]
    copies = Counter(texts)
    repeated: dict[int, list[Row]] = defaultdict(list)
    keyed = []
    for text, row in zip(texts, rows, strict=True):
        if copies[text] == 1:
            keyed.append((text, row))
        else:
            repeated[text].append(row)
    for text, twins in repeated.items():
        twins.sort(key=lambda row: (pack_truth(row.truth), row.author or "", row.id or ""))
        keyed += [(digest(text, nth) if nth else text, row) for nth, row in enumerate(twins)]
    keyed.sort(key=lambda pair: pair[0])
    return [(row.id, _example(key, row)) for key, row in keyed], [row.source for _, row in keyed]


def _example(key: int, row: Row) -> Example:
    return Example(
        key,
        row.document,
        row.truth,
        author=row.author,
        seed=True,
        automatic=row.automatic,
        channel=row.channel,
    )


def split_draws(examples: Sequence[Example], seed: int = 0) -> Floats:
    """A number in [0, 1) for each example, equal for texts that normalise alike."""
    featurise, keys = Featuriser(ModelSettings()), []
    for start in range(0, len(examples), _CHUNK):
        texts = [example.document.text for example in examples[start : start + _CHUNK]]
        keys += [digest(seed, text) for text in featurise.normalised(texts)]
    return uniform(np.array(keys, np.uint64), 1, purpose=3)[:, 0]


def split(
    examples: Sequence[Example], test_share: float, seed: int = 0
) -> tuple[list[Example], list[Example]]:
    train: list[Example] = []
    test: list[Example] = []
    for example, draw in zip(examples, split_draws(examples, seed), strict=True):
        (test if draw < test_share else train).append(example)
    return train, test


def seeded_model(task: Task, settings: ModelSettings, examples: Sequence[Example]) -> Model:
    """The model that a store with just these seeds would serve."""
    model = Model(task, settings)
    model.learn(examples)
    model.settle()
    return model
