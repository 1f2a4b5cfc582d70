"""The rows that every model is trained and tested on."""

from collections.abc import Sequence
from typing import NamedTuple

from bootstrap.examples import split
from bootstrap.seed import check_enough
from bootstrap.summary import normalised_texts
from streamer.errors import UsageError
from streamer.settings import ModelSettings
from streamer.task import Task
from streamer.training.example import Example

MOST_HELD_OUT = 20_000


class Split(NamedTuple):
    task: Task
    train: list[Example]
    test: list[Example]
    duplicates: int = 0  # rows of a test file whose text the training files hold too


def random_split(task: Task, examples: Sequence[Example], test_share: float, seed: int) -> Split:
    train, test = split(examples, test_share, seed)
    if not test:
        raise UsageError("the split leaves no row to test on: raise --test-share")
    check_enough(train, task, "the training share has")
    return Split(task, train, test[:MOST_HELD_OUT])


def given_split(task: Task, train: list[Example], test: list[Example]) -> Split:
    """Drops training rows whose text is in the test rows, since memorising them would pay."""
    train_texts, test_texts = (normalised_texts(rows, ModelSettings()) for rows in (train, test))
    shared = set(train_texts) & set(test_texts)
    kept = [row for row, text in zip(train, train_texts, strict=True) if text not in shared]
    check_enough(kept, task, "without the texts of the test file, the files have")
    return Split(task, kept, test, sum(text in shared for text in test_texts))
