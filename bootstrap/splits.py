"""Splits into training and test rows. Texts that normalise alike always stay on one side."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from bootstrap.examples import seeded_model
from streamer.compiled import Floats
from streamer.models.randomness import uniform
from streamer.settings import ModelSettings
from streamer.store.keys import digest
from streamer.task import Task
from streamer.text.features import Featuriser
from streamer.training.example import Example
from streamer.training.model import Model

HELD_OUT_SHARE, MOST_TRIAL_ROWS, FOLDS = 0.2, 50_000, 3
_CHUNK = 2000


class Trial(NamedTuple):
    """A model that has learnt `train` and has not seen `test`."""

    model: Model
    train: list[Example]
    test: list[Example]


def trial(
    examples: Sequence[Example],
    task: Task,
    settings: ModelSettings,
    starter: Sequence[Example] = (),
) -> Trial:
    """The model learns any starter rows first. They are never tested on."""
    train, test = split_examples(examples[:MOST_TRIAL_ROWS], HELD_OUT_SHARE)
    return Trial(seeded_model(task, settings, [*starter, *train]), train, test)


def split_examples(
    examples: Sequence[Example], test_share: float, seed: int = 0
) -> tuple[list[Example], list[Example]]:
    is_test = _draws(examples, seed) < test_share
    return list(compress(examples, ~is_test)), list(compress(examples, is_test))


def folds_of(examples: Sequence[Example], seed: int) -> np.ndarray:
    """The number of each example's fold, for cross-validation."""
    return (_draws(examples, seed) * FOLDS).astype(int)


def normalised_texts(examples: Sequence[Example], settings: ModelSettings) -> list[str]:
    featurise, texts = Featuriser(settings), [example.document.text for example in examples]
    chunks = (texts[start : start + _CHUNK] for start in range(0, len(texts), _CHUNK))
    return [text for chunk in chunks for text in featurise.normalised(chunk)]


def _draws(examples: Sequence[Example], seed: int) -> Floats:
    """A number in [0, 1) for each example, equal for texts that normalise alike."""
    keys = [digest(seed, text) for text in normalised_texts(examples, ModelSettings())]
    return uniform(np.array(keys, np.uint64), 1, purpose=3)[:, 0]
