"""The interface that every model implements, and the batches that it is given.

A task is put to a learner as a few yes-or-no questions, called heads: see `heads`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.compiled import Codes, Floats, Ints
from streamer.models.heads import Answers
from streamer.models.state import Saved
from streamer.settings import ModelSettings
from streamer.text.document import Vector
from streamer.text.normalise import STYLE

SENDER_SIGNALS = ("flagged_labels", "normal_labels", "recent_messages", "recent_repeats", "newness")
CONTEXT = (*STYLE, *SENDER_SIGNALS)

Float32s = NDArray[np.float32]


@dataclass(slots=True)
class Batch:
    """Some messages. Row i has the distinct hashed features `hashes[bounds[i]:bounds[i + 1]]`."""

    hashes: Codes
    bounds: Ints
    context: Floats  # a column for each name in CONTEXT
    # By learner. Those that a learner `requires` run first, and leave their log odds here.
    logits: dict[str, Floats] = field(default_factory=dict)
    vectors: Sequence[Vector | None] = ()  # for the second opinion
    # Left by Naive Bayes: the log-count ratio of each feature, by place in `hashes` and head.
    count_ratios: Float32s = field(init=False)


class Targets(NamedTuple):
    """The labels of a batch."""

    answers: Answers  # by row and head: 1, 0 or UNKNOWN
    is_replay: NDArray[np.bool_]  # the row was learnt before: a learner that counts must skip it
    # A hint, which a learner may ignore. By row and head: the log odds that the row should get
    # past, for its verdict to agree with a moderator's label. NaN for other rows, and None if there
    # are only others.
    goals: Floats | None = None


class Learner(Saved, ABC):
    """Workers must agree to the last bit. So a learner uses no clock and no unseeded randomness,
    and gives the same results however the rows are cut into batches.

    For snapshots, it names its attributes in `saved`, or has its own `dump` and `restore`.
    """

    requires: ClassVar[tuple[str, ...]] = ()  # the learners whose results it reads from a batch
    saturates: ClassVar[bool] = False  # whether its log odds stop growing, as a tree's leaves do

    @abstractmethod
    def __init__(self, heads: int, settings: ModelSettings) -> None: ...

    @abstractmethod
    def logits(self, batch: Batch) -> Floats:
        """The log odds of yes, by row and head."""

    @abstractmethod
    def learn(self, batch: Batch, targets: Targets) -> Floats:
        """Learn the rows in order. Returns each row's log odds from just before it was learnt."""

    def evidence(self, batch: Batch) -> Floats | None:
        """For each row, a sum over its features that grows with the first head's log odds. A long
        text's worst window is found from these. None if the learner has no such sum."""
        return None

    def refresh(self) -> None:
        """Called every so many labels, for work that costs too much to do at each."""

    def unlearn(self, batch: Batch, targets: Targets) -> None:
        """The label on this one row was taken back. Any `goals` are its log odds from before it was
        learnt. The next rebuild forgets the label in any case."""

    def fade(self) -> None:
        """After drift, or after a starter set: let new labels count for more than the old."""
